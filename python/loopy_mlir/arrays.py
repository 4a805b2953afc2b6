"""Looks at the arrays of NumPy and of other libraries in one way, and makes new ones."""

from __future__ import annotations

import functools
import sys
from contextlib import suppress
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import dlpack
from .errors import ArgumentError
from .layouts import Layout, Shape, dense_strides
from .signature import ITEM_SIZES

#: Types that move elements of each size bit for bit.
RAW_TYPES = {1: "u1", 2: "u2", 4: "u4", 8: "u8", 16: "c16"}


@dataclass
class View:
    """An array's memory, which `owner` keeps alive."""

    owner: object
    address: int
    dtype: str
    shape: Shape
    byte_strides: Shape
    is_writable: bool
    #: `cpu`, `cuda` or `hip`, and the device's number if it is known.
    memory: str = "cpu"
    device: int | None = None
    #: A stream that may still be working on it.
    stream: int | None = None
    is_swapped: bool = False

    def element_strides(self) -> Shape | None:
        """None if a kernel cannot read the elements where they lie."""
        size = ITEM_SIZES[self.dtype]
        alignment = size // 2 if self.dtype.startswith("complex") else size
        if self.is_swapped or self.address % alignment or any(stride % size for stride in self.byte_strides):
            return None
        return tuple(stride // size for stride in self.byte_strides)

    def span(self) -> tuple[int, int]:
        first, end = Layout(self.shape, self.byte_strides, self.address).span
        return first, end and end + ITEM_SIZES[self.dtype] - 1

    def overlaps_itself(self) -> bool:
        return _may_repeat(self.shape, self.byte_strides, ITEM_SIZES[self.dtype])

    def as_raw_array(self) -> NDArray[Any]:
        """The host memory, as a NumPy array whose elements can be copied."""
        dtype = np.dtype(RAW_TYPES[ITEM_SIZES[self.dtype]] if self.dtype != "complex64" else "c8")
        interface = {"version": 3, "data": (self.address, not self.is_writable), "shape": self.shape,
                     "strides": self.byte_strides, "typestr": (dtype.newbyteorder() if self.is_swapped else dtype).str}
        return np.asarray(SimpleNamespace(__array_interface__=interface, owner=self.owner))


@functools.lru_cache(256)
def _may_repeat(shape: Shape, byte_strides: Shape, item_size: int) -> bool:
    return Layout((*shape, item_size), (*byte_strides, 1)).may_repeat


@functools.cache
def _name_of(dtype: np.dtype[Any]) -> str:
    return dtype.name


def is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) or hasattr(value, "__dlpack__") or hasattr(value, "__cuda_array_interface__")


def view_of(name: str, value: Any, target: str, stream: int) -> View:
    """The kernel is for `target`, and is going to run on `stream`."""
    if isinstance(value, np.ndarray):
        return View(value, value.ctypes.data, _name_of(value.dtype), value.shape, value.strides,
                    value.flags.writeable, is_swapped=not value.dtype.isnative)
    try:
        if hasattr(value, "__dlpack__"):
            return _view_by_dlpack(value, stream)
        return _view_by_interface(value, "hip" if target == "hip" else "cuda")
    except (BufferError, RuntimeError) as error:
        raise ArgumentError(f"cannot use the memory of '{name}': {error}") from error


def _byte_strides(shape: Shape, strides: Shape | None, dtype: str) -> Shape:
    # CuPy divides a negative stride as an unsigned number for DLPack, so the product must wrap around as in C.
    return tuple((stride * ITEM_SIZES.get(dtype, 1) + 2**63) % 2**64 - 2**63
                 for stride in strides or dense_strides(shape))


def _view_by_dlpack(value: Any, stream: int) -> View:
    device_type, device = value.__dlpack_device__()
    memory = dlpack.DEVICE_TYPES.get(int(device_type))
    if memory is None:
        raise BufferError(f"it is on a device of DLPack's type {int(device_type)}")
    if getattr(value, "is_neg", bool)():
        raise BufferError("its negation is pending; call resolve_neg()")
    # DLPack's number for the default stream is 1 with CUDA, and 0 with HIP.
    tensor = dlpack.borrow(value, None if memory == "cpu" else stream or int(memory == "cuda"))
    return View(tensor.capsule, tensor.address, tensor.dtype, tensor.shape,
                _byte_strides(tensor.shape, tensor.strides, tensor.dtype), tensor.is_writable, memory,
                None if memory == "cpu" else int(device))


def _view_by_interface(value: Any, memory: str) -> View:
    interface = value.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise BufferError("it has a mask")
    dtype, shape = np.dtype(interface["typestr"]), tuple(interface["shape"])
    address, is_read_only = interface["data"]
    strides = tuple(interface.get("strides") or _byte_strides(shape, None, dtype.name))
    return View(value, address or 0, dtype.name, shape, strides, not is_read_only, memory,
                stream=interface.get("stream"), is_swapped=not dtype.isnative)


def _packages_of(value: object) -> set[str]:
    return {base.__module__.partition(".")[0] for base in type(value).__mro__}


def library_of(value: object) -> str:
    """`torch` or `cupy` for the arrays that outputs can be modelled on, and else an empty string."""
    return next(iter(_packages_of(value) & {"torch", "cupy"}), "")


def is_immutable(value: Any) -> bool:
    """Before version 1, DLPack cannot say so. The array's other interfaces can."""
    if isinstance(value, np.ndarray) or library_of(value):
        return False
    if _packages_of(value) & {"jax", "jaxlib", "tensorflow"}:
        return True
    with suppress(TypeError, BufferError):
        return memoryview(value).readonly
    return any(getattr(value, interface, {}).get("data", (0, False))[1]
               for interface in ("__cuda_array_interface__", "__array_interface__"))


def check_unmasked(name: str, value: Any) -> None:
    """A kernel would take what lies under a mask for data."""
    if isinstance(value, (list, tuple)) or (type(value) is np.ndarray and value.dtype.kind == "O"):
        for item in value.flat if isinstance(value, np.ndarray) else value:
            check_unmasked(name, item)
    elif "numpy.ma" in sys.modules and sys.modules["numpy.ma"].is_masked(value):
        raise ArgumentError(f"'{name}' has masked elements; pass its filled() or its data")


def note_write(value: Any) -> None:
    """Tells autograd that a tensor changes, as PyTorch's own operations do."""
    if not isinstance(value, np.ndarray) and library_of(value) == "torch" and not value.is_inference():
        sys.modules["torch"].autograd.graph.increment_version(value)


def allocate_on_host(dtype: Any, layout: Layout, is_cleared: bool = True) -> NDArray[Any]:
    flat = (np.zeros if is_cleared else np.empty)(max(layout.span[1], 1), dtype)
    return np.ndarray(layout.shape, flat.dtype, flat, layout.offset * flat.itemsize if layout.span[1] else 0,
                      tuple(stride * flat.itemsize for stride in layout.strides))


def allocate(name: str, dtype: str, layout: Layout, is_cleared: bool, like: Any) -> Any:
    """A new array of the library and on the device of `like`, or of NumPy if that is None."""
    if like is None:
        if dtype == "bfloat16" and "ml_dtypes" not in sys.modules:
            raise ArgumentError(f"NumPy has no bfloat16 for '{name}'; import ml_dtypes, or pass PyTorch tensors")
        return allocate_on_host(dtype, layout, is_cleared)
    library = sys.modules[library_of(like)]
    make = library.zeros if is_cleared else library.empty
    count, offset = layout.span[1], layout.offset if layout.span[1] else 0
    if library.__name__ == "torch":
        return make(count, dtype=getattr(library, dtype), device=like.device).as_strided(
            layout.shape, layout.strides, offset)
    with like.device:
        flat = make(count, dtype)
        return library.ndarray(layout.shape, dtype, flat.data + offset * flat.itemsize,
                               _byte_strides(layout.shape, layout.strides, dtype))

"""Reads the capsule that an array's `__dlpack__` gives."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass
from typing import Any

#: `DLDeviceType`: the target whose memory it is. Pinned memory is the host's, and managed memory the device's.
DEVICE_TYPES = {1: "cpu", 2: "cuda", 3: "cpu", 10: "hip", 11: "cpu", 13: "cuda"}
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
_READ_ONLY, _COPIED = 1, 2


class _Tensor(ctypes.Structure):
    _fields_ = (("data", ctypes.c_size_t), ("device_type", ctypes.c_int32), ("device_id", ctypes.c_int32),
                ("ndim", ctypes.c_int32), ("code", ctypes.c_uint8), ("bits", ctypes.c_uint8),
                ("lanes", ctypes.c_uint16), ("shape", ctypes.POINTER(ctypes.c_int64)),
                ("strides", ctypes.POINTER(ctypes.c_int64)), ("byte_offset", ctypes.c_uint64))


class _Versioned(ctypes.Structure):
    _fields_ = (("major", ctypes.c_uint32), ("minor", ctypes.c_uint32), ("context", ctypes.c_void_p),
                ("deleter", ctypes.c_void_p), ("flags", ctypes.c_uint64), ("tensor", _Tensor))


_get_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_get_pointer = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi))


@dataclass
class Borrowed:
    """The capsule is not consumed, so the memory stays valid for as long as the capsule lives."""

    capsule: object
    address: int
    dtype: str
    shape: tuple[int, ...]
    #: In elements. None for C order.
    strides: tuple[int, ...] | None
    is_writable: bool


def borrow(array: Any, stream: int | None) -> Borrowed:
    """The array's library makes `stream` wait for its own work on the array."""
    keywords = {} if stream is None else {"stream": stream}
    try:
        capsule = array.__dlpack__(max_version=(1, 0), **keywords)
    except TypeError:
        capsule = array.__dlpack__(**keywords)
    name = _get_name(capsule)
    flags = 0
    if name == b"dltensor_versioned":
        versioned = _Versioned.from_address(_get_pointer(capsule, name))
        if versioned.major != 1:
            raise BufferError(f"it uses version {versioned.major} of DLPack")
        tensor, flags = versioned.tensor, versioned.flags
    else:
        tensor = _Tensor.from_address(_get_pointer(capsule, b"dltensor"))
    kind = _KINDS.get(tensor.code, f"DLPack type {tensor.code} of width ")
    dtype = (kind if kind == "bool" else f"{kind}{tensor.bits}") + (f"x{tensor.lanes}" if tensor.lanes != 1 else "")
    return Borrowed(capsule, tensor.data + tensor.byte_offset, dtype, tuple(tensor.shape[:tensor.ndim]),
                    tuple(tensor.strides[:tensor.ndim]) if tensor.strides else None,
                    not flags & (_READ_ONLY | _COPIED))

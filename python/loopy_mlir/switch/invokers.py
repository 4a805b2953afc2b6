"""Has Python loopy write the function that takes a call's arguments, and ends it with a call of our launcher.

So sizes are found, outputs are made and mistakes are reported exactly as a client is used to.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import loopy as lp
import numpy as np
from loopy.preprocess import make_args_for_offsets_and_strides, make_arrays_for_sep_arrays
from loopy.target.c.c_execution import CExecutionWrapperGenerator
from loopy.types import to_loopy_type

from ..bridge.aggregates import name_parts
from ..bridge.names import numpy_type
from ..errors import UnsupportedError
from ..signature import Argument, Signature
from .launches import Part


def _declare(kernel: Any, signature: Signature) -> Any:
    """The kernel without its body, with its arguments as preprocessing leaves them."""
    dtypes = {argument.name: argument.dtype for argument in signature.arguments}
    dtypes |= {part: dtypes.get(name, "") for name, split in kernel._separation_info().items()
               for part in split.subarray_names.values()}
    for argument in kernel.args:
        if argument.dtype is None and argument.name not in dtypes:
            raise UnsupportedError(f"the type of '{argument.name}' is not known")
    typed = [argument.copy(dtype=to_loopy_type(np.dtype(dtypes[argument.name]))) if argument.dtype is None else argument
             for argument in kernel.args]
    head = kernel.copy(args=typed, instructions=[], linearization=None)
    head = make_args_for_offsets_and_strides(make_arrays_for_sep_arrays(head))
    written = frozenset(argument.name for argument in head.args if argument.is_output)
    object.__setattr__(head, "_cached_written_variables", written)
    return head


class _Binding:
    """Python's expressions for the arguments of our kernel."""

    def __init__(self, head: Any, signature: Signature) -> None:
        self.head, self.signature = head, signature
        self.arrays: list[str] = []
        self.scalars: list[str] = []
        self.parts: dict[str, tuple[Part, ...]] = {}
        numbers = {scalar: value.name + "".join(f"[{field!r}]" for field in part.path)
                   for value in head.args if isinstance(value, lp.ValueArg)
                   for scalar, part in name_parts(head, value.name, numpy_type(value.dtype)).items()}
        for argument in signature.arguments:
            if argument.shape is not None:
                self.arrays.append(self._array(argument))
            elif argument.name in numbers:
                suffixes = (".real", ".imag") if argument.dtype.startswith("complex") else ("",)
                self.scalars += [numbers[argument.name] + suffix for suffix in suffixes]
            else:
                self.scalars.append(self._size(argument.name))

    def _array(self, argument: Argument) -> str:
        declared = self.head.arg_dict.get(argument.name)
        if declared is None or isinstance(declared, lp.ValueArg):
            raise UnsupportedError(f"an executor cannot pass the array '{argument.name}'")
        if not (split := getattr(declared, "_separation_info", None)):
            return argument.name
        axes = sorted(split.sep_axis_indices_set)
        self.parts[argument.name] = tuple(tuple(zip(axes, index, strict=True)) for index in split.subarray_names)
        return "[" + ", ".join(f"({name}, {self.head.arg_dict[name].offset or 0})"
                               for name in split.subarray_names.values()) + "]"

    def _size(self, name: str) -> str:
        """A scalar that only our kernel has."""
        for array in self.signature.arguments:
            if array.shape is None or array.name not in self.head.arg_dict:
                continue
            split = getattr(self.head.arg_dict[array.name], "_separation_info", None)
            if split and array.offset == name:
                return "0"
            value = next(iter(split.subarray_names.values())) if split else array.name
            axes = [axis for axis in range(len(array.shape)) if not split or axis not in split.sep_axis_indices_set]
            for position, axis in enumerate(axes):
                if array.shape[axis] == name:
                    return f"{value}.shape[{position}]"
                if array.strides[axis] == name:
                    return f"{value}.strides[{position}] // {value}.dtype.itemsize"
            if array.offset == name:
                return f"getattr({value}, 'offset', 0) // {value}.dtype.itemsize"
        raise UnsupportedError(f"an executor cannot pass the scalar '{name}'")

    def __str__(self) -> str:
        return f"[{', '.join(self.arrays)}], [{', '.join(self.scalars)}]"


def make_invoker(generator: Any, kernel: Any,
                 signature: Signature) -> tuple[Callable[..., Any], Mapping[str, tuple[Part, ...]]]:
    """Also returns the parts of each array with `sep` axes, in the order in which the launcher gets them."""
    head = _declare(kernel, signature)
    binding = _Binding(head, signature)
    invoke = generator.generate_invocation

    def generate_invocation(code: Any, kernel: Any, arguments: Any, name: str, _: Sequence[str]) -> None:
        if isinstance(generator, CExecutionWrapperGenerator):
            code(f"_lpy_c_kernels.run_here({binding})")
        else:
            invoke(code, kernel, arguments, name, [str(binding)])

    def choose_allocator(code: Any) -> None:
        if not isinstance(generator, CExecutionWrapperGenerator):
            code("if allocator is None: allocator = _lpy_cl_kernels.place.allocator")

    generator.generate_invocation, generator.initialize_system_args = generate_invocation, choose_allocator
    generator.generate_host_code = lambda *_: None
    host = SimpleNamespace(host_programs={kernel.name: SimpleNamespace(name="_lpy_cl_kernels.__class__.enqueue")})
    return generator({kernel.name: head}, kernel.name, host), binding.parts

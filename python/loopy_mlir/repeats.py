"""Repeats a call on PyTorch's device tensors without checking it again, which takes longer than many kernels run."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Mapping
from typing import Any

from . import arrays
from .calls import Call

_MOST_CALLS = 64


class Repeat:
    """What a call has given the library. It keeps no array alive."""

    def __init__(self, call: Call) -> None:
        self.entry, self.memory, self.options, self.scalars = call.entry, call.memory, call.options, call.kept
        self.outputs = [argument.name for argument in call.entry.signature.arguments if argument.is_output]

    def run(self, values: Mapping[str, Any]) -> dict[str, Any]:
        outputs = {name: values[name] for name in self.outputs}
        for tensor in outputs.values():
            arrays.note_write(tensor)
        self.entry.library.call(self.entry.position, self.memory, True, self.options)
        return outputs


class Repeats:
    def __init__(self, stream: int) -> None:
        self.stream = stream
        self.known: dict[Hashable, Repeat] = {}

    def identify(self, values: Mapping[str, Any]) -> Hashable | None:
        """All that the checks of a call depend on, or None if it needs more than checks."""
        if (torch := sys.modules.get("torch")) is None:
            return None
        parts: list[Hashable] = []
        device = None
        for name, value in values.items():
            if type(value) is torch.Tensor and value.is_cuda and value.layout is torch.strided and not value.is_nested:
                device = value.get_device()
                parts.append((name, device, value.data_ptr(), value.dtype, value.shape, value.stride(),
                              value.requires_grad, value.is_conj(), value.is_neg()))
            elif type(value) in (bool, int, float, complex):
                # Equality would confuse 0.0 with -0.0.
                parts.append((name, repr(value)))
            else:
                return None
        # Work on another stream would have to be waited for.
        if device is None or torch.cuda.current_stream(device).cuda_stream != self.stream:
            return None
        return tuple(parts)

    def find(self, key: Hashable | None) -> Repeat | None:
        return self.known.get(key)

    def add(self, key: Hashable, call: Call) -> None:
        if len(self.known) >= _MOST_CALLS:
            self.known.clear()
        self.known[key] = Repeat(call)

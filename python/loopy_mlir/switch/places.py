"""Where a call's arrays lie and its kernel runs."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from ..layouts import Layout
from ..library import ON_DEVICE, Library, Options, pack_options

#: The address or the handle of a buffer, and its bytes.
Memory = tuple[int, int]


class DeclinedError(Exception):
    """This call is left to Python loopy. Nothing has run yet."""


class Session(Protocol):
    """The operations of one call, which take effect in order."""

    #: For `Library.call_packed`.
    options: object

    def locate(self, arrays: Sequence[Any]) -> list[Memory]:
        """The whole buffer of each array. A session is asked once."""

    def allocate(self, size: int) -> Memory:
        """Memory that lasts until the session's work is done."""

    def copy(self, target: Memory, target_start: int, source: Memory, source_start: int, size: int) -> None: ...


class Place(Protocol):
    target: str

    def run(self, library: Library, queue: Any, wait_for: Sequence[Any], work: Callable[[Session], None]) -> Any:
        """Does `work` after the events and the queue's commands, and returns its event."""


class HostSession:
    #: With this flag, the memory in front of an array's first element is not taken for a part of it.
    options = pack_options(Options(), ON_DEVICE)

    def __init__(self) -> None:
        self.kept: list[Any] = []

    def locate(self, arrays: Sequence[Any]) -> list[Memory]:
        """The arrays are NumPy's."""
        return [_locate_on_host(array) for array in arrays]

    def allocate(self, size: int) -> Memory:
        self.kept.append(np.empty(size, np.uint8))
        return self.kept[-1].ctypes.data, size

    def copy(self, target: Memory, target_start: int, source: Memory, source_start: int, size: int) -> None:
        ctypes.memmove(target[0] + target_start, source[0] + source_start, size)


def _locate_on_host(array: Any) -> Memory:
    """From the first element to the end of what it is a view of, since a kernel's offset may reach there."""
    if not isinstance(array, np.ndarray):
        raise DeclinedError(f"an argument is a {type(array).__name__}, not a NumPy array")
    address = array.ctypes.data
    if isinstance(array.base, np.ndarray) and array.base.flags.forc:
        return address, array.base.ctypes.data + array.base.nbytes - address
    return address, array.size and Layout(array.shape, array.strides).span[1] + array.itemsize - 1


class Host:
    target = "cpu"

    def run(self, library: Library, queue: Any, wait_for: Sequence[Any], work: Callable[[Session], None]) -> None:
        work(HostSession())

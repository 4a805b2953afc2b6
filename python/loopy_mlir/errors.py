"""The package's exceptions and warnings."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class LoopyError(Exception):
    """The base of all the package's exceptions."""


class CompileError(LoopyError):
    """A command refused the kernel or its passes. The message is the command's diagnostic."""


class UnsupportedError(CompileError):
    """A Python loopy kernel holds something that has no equivalent."""


class ArgumentError(LoopyError, ValueError):
    """An argument is missing, or does not fit the kernel."""


class BoundsError(ArgumentError, IndexError):
    """The kernel has skipped an access outside an array. The message names the array and the instruction."""


class DeviceError(LoopyError, RuntimeError):
    """The driver or the device failed. `status` is the name of the C API's status, such as `LOOPY_NO_DEVICE`."""

    def __init__(self, message: str, status: str = "") -> None:
        super().__init__(message)
        self.status = status


class CompileWarning(UserWarning):
    """A warning of the compiler."""


class FallbackWarning(UserWarning):
    """After `install`, Python loopy runs a kernel that we cannot."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about the unknown `name`."""
    choices = list(known)
    if nearest := difflib.get_close_matches(name, choices, 1):
        return f"; did you mean '{nearest[0]}'?"
    return f"; there are {', '.join(map(repr, choices))}" if choices else ""

"""Compiles loop kernels with the commands of Loopy MLIR, and calls them on arrays."""

from .errors import (
    ArgumentError,
    BoundsError,
    CompileError,
    CompileWarning,
    DeviceError,
    FallbackWarning,
    LoopyError,
    UnsupportedError,
)
from .kernel import Kernel, compile, load
from .signature import Argument, Signature
from .sources import export
from .statistics import Counts, Row, Statistics, stats
from .switch import Fallback, fallbacks, install, uninstall

__all__ = [
    "Argument",
    "ArgumentError",
    "BoundsError",
    "CompileError",
    "CompileWarning",
    "Counts",
    "DeviceError",
    "Fallback",
    "FallbackWarning",
    "Kernel",
    "LoopyError",
    "Row",
    "Signature",
    "Statistics",
    "UnsupportedError",
    "compile",
    "export",
    "fallbacks",
    "install",
    "load",
    "stats",
    "uninstall",
]

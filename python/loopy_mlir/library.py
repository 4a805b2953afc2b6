"""A compiled library, through its C API."""

from __future__ import annotations

import ctypes
import itertools
import json
import os
import threading
import weakref
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import elf
from .errors import ArgumentError, BoundsError, DeviceError, LoopyError
from .signature import read_signature

FORMAT_VERSION = 1
STATUSES = ("LOOPY_OK", "LOOPY_INVALID_ARGUMENT", "LOOPY_NO_DEVICE", "LOOPY_UNSUPPORTED", "LOOPY_OUT_OF_MEMORY",
            "LOOPY_DRIVER_ERROR", "LOOPY_WRONG_VERSION", "LOOPY_OUT_OF_BOUNDS")
ON_DEVICE, ASYNC = 1, 2


@dataclass(frozen=True)
class Options:
    device: int = -1
    threads: int = 0
    stream: int = 0
    wait: bool = True


class _COptions(ctypes.Structure):
    _fields_ = (("device", ctypes.c_int32), ("threads", ctypes.c_int32), ("flags", ctypes.c_uint32),
                ("stream", ctypes.c_void_p), ("seconds", ctypes.c_void_p))


def pack_options(options: Options, flags: int) -> object:
    return ctypes.byref(_COptions(options.device, options.threads, flags, options.stream))


_libc = ctypes.CDLL(None)
#: It is taken again when the garbage collector closes a library while another is being opened.
_lock = threading.RLock()
#: For each loaded file's handle, how many `Library` objects use it.
_users: Counter[int] = Counter()


def unload(code: ctypes.CDLL) -> None:
    _libc.dlclose(ctypes.c_void_p(code._handle))


def _close(code: ctypes.CDLL, library: ctypes.c_void_p) -> None:
    with _lock:
        _users[code._handle] -= 1
        if not _users[code._handle]:
            code.loopy_close(library)
        unload(code)


class Library:
    """When it is dropped, it frees what it holds on devices."""

    def __init__(self, path: Path, spelling: str) -> None:
        self.path = path
        try:
            with open(path, "rb") as file:
                if elf.is_truncated(file.read(elf.HEADER_BYTES), os.fstat(file.fileno()).st_size):
                    raise LoopyError(f"{path} is truncated")
            self._code = code = ctypes.CDLL(spelling)
            version = code.loopy_format_version()
        except OSError as error:
            raise LoopyError(f"cannot load {path}: {str(error).removeprefix(spelling + ': ')}") from None
        except AttributeError:
            raise LoopyError(f"{path} was not made by loopy-compile") from None
        if version != FORMAT_VERSION:
            raise LoopyError(f"{path} has format version {version}, but this package reads version {FORMAT_VERSION}")
        code.loopy_open.restype = ctypes.c_void_p
        code.loopy_describe.restype = code.loopy_last_error.restype = ctypes.c_char_p
        code.loopy_call.argtypes = (ctypes.c_void_p, ctypes.c_int32, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)
        self._handle = ctypes.c_void_p(code.loopy_open())
        _users[code._handle] += 1
        self._closer = weakref.finalize(self, _close, code, self._handle)
        self._closer.atexit = False
        #: The devices on which calls have been queued.
        self.queued_on: set[int] = set()
        description = json.loads(code.loopy_describe(self._handle))
        self.target: str = description["target"]
        #: Whether a kernel checks accesses as it runs, so that queued work can fail.
        self.has_checks = bool(description.get("faults"))
        self.signatures = [read_signature(kernel) for kernel in description["kernels"]]

    def _check(self, status: int) -> None:
        if status:
            message = self._code.loopy_last_error().decode(errors="replace")
            name = STATUSES[status]
            mistake = {"LOOPY_INVALID_ARGUMENT": ArgumentError, "LOOPY_OUT_OF_BOUNDS": BoundsError}.get(name)
            raise mistake(message) if mistake else DeviceError(message, name)

    def call(self, position: int, memory: Sequence[tuple[int, int]], on_device: bool, options: Options) -> None:
        """`memory` has the address and the bytes of each argument."""
        pairs = (ctypes.c_size_t * (2 * len(memory)))(*itertools.chain.from_iterable(memory))
        flags = (ON_DEVICE if options.wait else ON_DEVICE | ASYNC) if on_device else 0
        if flags & ASYNC:
            # Queued work, or a graph that has captured it, needs the code for who knows how long.
            self._closer.detach()
            self.queued_on.add(options.device)
        self.call_packed(position, pairs, len(memory), pack_options(options, flags))

    def call_packed(self, position: int, pairs: object, count: int, options: object) -> None:
        """`pairs` is an array of `loopy_argument`, and `options` is from `pack_options`."""
        self._check(self._code.loopy_call(self._handle, position, pairs, count, options))

    def adopt_device(self, stream: int) -> int:
        """The number of the device that works in the context of an OpenCL queue."""
        device = ctypes.c_int32()
        self._check(self._code.loopy_adopt_device(self._handle, ctypes.c_void_p(stream), ctypes.byref(device)))
        return device.value

    def synchronize(self, device: int, stream: int) -> None:
        self._check(self._code.loopy_synchronize(self._handle, ctypes.byref(_COptions(device, 0, 0, stream))))


#: For each path, a number for each version of the file that has been loaded.
_versions: dict[Path, dict[tuple[int, int], int]] = {}
#: The latest library stays open, so that the next one finds the device ready.
_latest: list[Library] = []


def open_library(path: str | os.PathLike[str]) -> Library:
    file = Path(path).resolve()
    status = file.stat()
    with _lock:
        versions = _versions.setdefault(file, {})
        number = versions.setdefault((status.st_ino, status.st_mtime_ns), len(versions))
        # For a name that it knows, dlopen returns the old code even if the file has been replaced.
        library = Library(file, f"{file.parent}/{'./' * number}{file.name}")
        _latest[:] = [library]
        return library

"""Keeps the results of commands on disk, by the content of all that decides them."""

from __future__ import annotations

import fcntl
import functools
import hashlib
import os
import platform
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from .commands import Text, find_command, pass_on_warnings, run_command

ENVIRONMENT = ("LOOPY_CC", "CUDA_HOME", "ROCM_PATH")
#: An option whose value is a file that the command reads, or a list of them.
FILE_OPTION = re.compile(r"""(?:^|\s)["']?@(?:"([^"]+)"|'([^']+)'|([^\s"']+))|"""
                         r"""(?:-link|-paths|-plugin)[= ](?:"([^"]+)"|'([^']+)'|([^\s"']+))""")


def cache_folder() -> Path:
    if chosen := os.environ.get("LOOPY_MLIR_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "loopy-mlir", "kernels").absolute()


@functools.cache
def _private_folder() -> tempfile.TemporaryDirectory[str]:
    """It lasts as long as the process."""
    return tempfile.TemporaryDirectory(prefix="loopy-mlir-")


@functools.cache
def _processor() -> str:
    """CPU code is for this machine, and the nodes of a cluster may share a home folder."""
    with suppress(OSError), open("/proc/cpuinfo", errors="replace") as file:
        first = file.read(1 << 14).partition("\n\n")[0]
        return repr(re.findall(r"(?m)^(?:model name|flags|Features|CPU part|cpu|isa)\s*:.*", first))
    return platform.node()


def _files_named(words: Iterable[str], seen: set[str]) -> Iterator[bytes]:
    """The contents of the files that options name, and of those that flag files name in turn."""
    for word in words:
        value = word.removeprefix("@") if word.startswith("@") else word.partition("=")[2] or word
        inner = [name for match in FILE_OPTION.findall(word) for name in match if name]
        for name in [value, *inner, *(part for names in inner for part in names.split(","))]:
            if name in seen or not os.path.isfile(name):
                continue
            seen.add(name)
            with suppress(OSError):
                content = Path(name).read_bytes()
                yield content
                if "@" in word:
                    yield from _files_named([content.decode("utf-8-sig", "surrogateescape")], seen)


def _key(command: Path, text: Text, options: Sequence[str]) -> str:
    build = command.stat()
    settings = (command.name, build.st_size, build.st_mtime_ns, _processor(), text.suffix, text.name, text.options,
                tuple(options), [os.environ.get(name) for name in ENVIRONMENT])
    digest = hashlib.sha256(ascii(settings).encode())
    for content in (text.content, *_files_named(options, set())):
        digest.update(hashlib.sha256(content).digest())
    return digest.hexdigest()[:40]


def _writable_cache() -> Path:
    folder = cache_folder()
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.is_dir() and os.access(folder, os.W_OK):
        return folder
    warnings.warn(f"cannot write to the cache {folder}; set LOOPY_MLIR_CACHE to another folder", stacklevel=2)
    return Path(_private_folder().name)


def _fill(entry: Path, command: Path, text: Text, options: Sequence[str], output: str) -> None:
    """An entry appears whole or not at all. The lock only saves other processes from doing the same work."""
    lock_path = entry.with_suffix(".lock")
    with open(lock_path, "w") as lock, tempfile.TemporaryDirectory(dir=entry.parent, suffix=".part") as scratch:
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            if (entry / output).is_file():
                return
            made = Path(scratch, "entry")
            made.mkdir()
            (made / "warnings").write_text(run_command(command, text, options, made, output)[1], "utf-8")
            with open(made / output, "rb") as result:
                os.fsync(result.fileno())
            if not (entry / output).is_file():
                shutil.rmtree(entry, ignore_errors=True)
            try:
                made.rename(entry)
            except OSError:
                if not (entry / output).is_file():
                    raise
        finally:
            lock_path.unlink(missing_ok=True)


def run_cached(name: str, text: Text, options: Sequence[str], output: str) -> Path:
    """The file called `output` that the command writes for `text`. Its warnings are given each time."""
    command = find_command(name)
    entry = cache_folder() / _key(command, text, options)
    if not os.path.isfile(entry / output):
        entry = _writable_cache() / entry.name
        _fill(entry, command, text, options, output)
    with suppress(FileNotFoundError):
        pass_on_warnings((entry / "warnings").read_text("utf-8"))
    return entry / output

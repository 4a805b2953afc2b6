"""Keeps the results of commands on disk, by the content of all that decides them.

A request's entry lists the other files that the command has read for it. If there are any, the result is in a second
entry, whose name also covers their contents.
"""

from __future__ import annotations

import fcntl
import functools
import hashlib
import os
import platform
import re
import shutil
import tempfile
import time
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from .commands import Command, Text, pass_on_warnings
from .errors import LoopyError

ENVIRONMENT = ("LOOPY_CC", "LOOPY_CFLAGS", "CUDA_HOME", "ROCM_PATH", "CUDA_VISIBLE_DEVICES", "CPATH", "C_INCLUDE_PATH",
               "CPLUS_INCLUDE_PATH", "LIBRARY_PATH")
DEFAULT_MEGABYTES = 512
#: After so long, a draft is one that a killed process left.
DRAFT_SECONDS = 24 * 3600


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


@functools.cache
def _graphics_cards() -> list[str]:
    """So is CUDA code. Where the driver does not name the cards, the machine's name stands for them."""
    with suppress(OSError):
        if cards := list(Path("/proc/driver/nvidia/gpus").glob("*/information")):
            return sorted(card.read_text().partition("\n")[0] for card in cards)
    return [platform.node()] if os.path.exists("/dev/nvidiactl") or os.path.exists("/dev/dxg") else []


def _digest(*settings: object) -> str:
    return hashlib.sha256(ascii(settings).encode()).hexdigest()[:40]


def _build_of(program: str | Path | None) -> object:
    return program and (os.stat(program).st_size, os.stat(program).st_mtime_ns)


def request_key(command: Command, text: Text) -> str:
    environment = command.environment
    helpers = [shutil.which(name, path=environment.get("PATH"))
               for name in (environment.get("LOOPY_CC") or "cc", "ptxas")]
    return _digest(command.name, [_build_of(program) for program in (command.find(), *helpers)], _processor(),
                   "--target=cuda" in command.options and _graphics_cards(), text.suffix, text.name, text.options,
                   hashlib.sha256(text.content).digest(), tuple(command.options),
                   [environment.get(name) for name in ENVIRONMENT])


def _describe(file: Path) -> object:
    with suppress(OSError):
        return file.resolve(), sorted(os.listdir(file)) if file.is_dir() else hashlib.sha256(file.read_bytes()).digest()
    return None


def _read_inputs(entry: Path, command: Command) -> list[Path]:
    return [command.resolve(name) for name in os.fsdecode((entry / "inputs").read_bytes()).split("\n")[:-1]]


def _entry_for(request: Path, inputs: Sequence[Path]) -> Path:
    return request.with_name(_digest(request.name, *map(_describe, inputs))) if inputs else request


def _look_up(request: Path, command: Command, output: str) -> Path | None:
    with suppress(OSError):
        inputs = _read_inputs(request, command)
        entry = _entry_for(request, inputs)
        if (entry / "size").read_text() == str((entry / output).stat().st_size):
            with suppress(OSError):
                os.utime(request)
                os.utime(entry)
            return entry / output
    return None


def _writable_cache() -> Path:
    folder = cache_folder()
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.is_dir() and os.access(folder, os.W_OK):
        return folder
    warnings.warn(f"cannot write to the cache {folder}; set LOOPY_MLIR_CACHE to another folder", stacklevel=2)
    return Path(_private_folder().name)


def _make(request: Path, made: Path, command: Command, text: Text, output: str) -> Path:
    """Runs the command in the new folder `made`, and moves its files to their entry."""
    (made / "inputs").touch()
    start = (made / "inputs").stat().st_mtime_ns
    listing = [f"--list-inputs={made / 'inputs'}"] if command.name == "loopy-compile" else []
    (made / "warnings").write_text(command.run_on(text, made, output, *listing)[1], "utf-8")
    (made / "size").write_text(str((made / output).stat().st_size))
    with open(made / output, "rb") as result:
        os.fsync(result.fileno())
    inputs = _read_inputs(made, command)
    entry = _entry_for(request, inputs)
    # Nobody knows which version of a file was read if it has changed meanwhile. Such a result serves only once.
    if not all(file.exists() and not start < file.stat().st_mtime_ns <= time.time_ns() for file in inputs):
        entry = request.with_name(_digest(made))
    for folder in request, entry:
        folder.mkdir(exist_ok=True)
    # A result counts once its size and its inputs are there.
    for file in sorted(made.iterdir(), key=lambda file: (file.name == "inputs", file.name == "size")):
        file.replace((request if file.name == "inputs" else entry) / file.name)
    return entry / output


def _fill(request: Path, command: Command, text: Text, output: str) -> Path:
    """The lock only saves other processes from doing the same work."""
    lock_path = request.with_suffix(".lock")
    with open(lock_path, "w") as lock, tempfile.TemporaryDirectory(".part", request.name, request.parent) as made:
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            return _look_up(request, command, output) or _make(request, Path(made), command, text, output)
        finally:
            lock_path.unlink(missing_ok=True)


def _size_limit() -> float:
    setting = os.environ.get("LOOPY_MLIR_CACHE_MB") or DEFAULT_MEGABYTES
    try:
        return float(setting) * 2**20
    except ValueError:
        raise LoopyError(f"LOOPY_MLIR_CACHE_MB must be a number, but is '{setting}'") from None


def _evict(folder: Path, spared: Sequence[str]) -> None:
    """Removes the entries that were used longest ago, until the rest fit. It touches nothing that it did not make."""
    entries = []
    for entry in os.scandir(folder):
        with suppress(OSError):
            used = entry.stat().st_mtime
            if re.fullmatch(r"[0-9a-f]{40}", entry.name):
                entries.append((used, sum(file.stat().st_size for file in os.scandir(entry)), entry.name))
            elif re.fullmatch(r"[0-9a-f]{40}\w+\.part", entry.name) and used < time.time() - DRAFT_SECONDS:
                shutil.rmtree(entry)
    excess = sum(size for _, size, _ in entries) - _size_limit()
    for _, size, name in sorted(entries):
        if excess > 0 and name not in spared:
            shutil.rmtree(folder / name, ignore_errors=True)
            excess -= size


def keep(name: str, content: bytes) -> Path:
    """A file of that name and content in the cache."""
    entry = _writable_cache() / _digest(name, hashlib.sha256(content).digest())
    entry.mkdir(exist_ok=True)
    os.utime(entry)
    if not (entry / name).is_file():
        with tempfile.NamedTemporaryFile(dir=entry, delete=False) as draft:
            draft.write(content)
        os.replace(draft.name, entry / name)
    return entry / name


def remember(key: str, content: bytes) -> None:
    """Stores a note under a `request_key` that no command has been run for."""
    entry = _writable_cache() / key
    entry.mkdir(exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=entry, delete=False) as draft:
        draft.write(hashlib.sha256(content).digest() + content)
    os.replace(draft.name, entry / "note")


def recall(key: str) -> bytes | None:
    with suppress(OSError):
        note = (cache_folder() / key / "note").read_bytes()
        if hashlib.sha256(note[32:]).digest() == note[:32]:
            os.utime(cache_folder() / key)
            return note[32:]
    return None


def stands_alone(result: Path) -> bool:
    """Whether a result of `run_cached` depends on no other file."""
    return result.with_name("inputs").is_file()


def reuse(result: Path) -> bool:
    """Whether a result of `run_cached` is still there. It then counts as used, and its warnings are given."""
    with suppress(OSError):
        if result.with_name("size").read_text() == str(result.stat().st_size):
            os.utime(result.parent)
            pass_on_warnings(result.with_name("warnings").read_text("utf-8"))
            return True
    return False


def run_cached(command: Command, text: Text, output: str) -> Path:
    """The file called `output` that the command writes for `text`. Its warnings are given each time."""
    key = request_key(command, text)
    result = _look_up(cache_folder() / key, command, output)
    if result is None:
        folder = _writable_cache()
        result = _fill(folder / key, command, text, output)
        _evict(folder, [key, result.parent.name])
    with suppress(FileNotFoundError):
        pass_on_warnings(result.with_name("warnings").read_text("utf-8"))
    return result

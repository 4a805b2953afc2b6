"""Keeps a kernel from calling the old code of a shared library that it is linked with.

The loader takes a library that the process has by the same name for the one that is needed, even if the file has been
rebuilt since. The kernel is then linked with a copy that has a name of its own.
"""

from __future__ import annotations

import ctypes
import os
from dataclasses import replace
from pathlib import Path

from . import elf
from .cache import keep
from .commands import Command
from .library import unload


def _is_shadowed(file: Path, content: bytes) -> bool:
    try:
        unload(ctypes.CDLL(os.fsdecode(elf.soname(content) or file), os.RTLD_NOLOAD))
    except OSError:
        return False
    # The line of a file that has been replaced ends with "(deleted)".
    return b" " + os.fsencode(file) + b"\n" not in Path("/proc/self/maps").read_bytes()


def with_current_libraries(command: Command) -> Command:
    options = list(command.options)
    for position, (previous, word) in enumerate(zip(["", *options], options, strict=False)):
        option, _, name = ("", "", word) if previous.lstrip("-") == "link" else word.partition("=")
        file = command.resolve(name)
        if (option or previous).lstrip("-") == "link" and ".so" in file.name and file.is_file():
            content = file.read_bytes()
            if _is_shadowed(file.resolve(), content):
                options[position] = word.removesuffix(name) + str(keep(file.name, elf.without_soname(content)))
    return replace(command, options=options)

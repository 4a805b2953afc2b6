"""Finds the commands, and runs them on a kernel's text."""

from __future__ import annotations

import os
import shutil
import subprocess
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .errors import CompileError, CompileWarning, LoopyError


@dataclass(frozen=True)
class Text:
    """The contents of a `.knl` or `.mlir` file, and the name that diagnostics give it."""

    content: bytes
    suffix: str
    name: str = ""
    #: Options that belong to the text, such as the types of its arguments.
    options: tuple[str, ...] = ()


def find_command(name: str) -> Path:
    """Looks in `LOOPY_MLIR_BIN` alone if that is set, and else on the PATH and in the checkout's build."""
    chosen = os.environ.get("LOOPY_MLIR_BIN")
    checkout = Path(__file__).resolve().parents[2] / "build" / "bin"
    found = shutil.which(name, path=chosen) if chosen else shutil.which(name) or shutil.which(name, path=checkout)
    if not found:
        raise LoopyError(f"cannot find the command '{name}' {f'in {chosen}' if chosen else 'on the PATH'}; "
                         "install Loopy MLIR, or set LOOPY_MLIR_BIN to the folder of its commands")
    return Path(found)


def run_command(command: Path, text: Text, options: Sequence[str], folder: Path, output: str) -> tuple[str, str]:
    """Runs `command` on a copy of `text` in `folder`, and returns its standard output and its warnings."""
    source = folder / f"kernel{text.suffix}"
    source.write_bytes(text.content)
    done = subprocess.run([command, source, *text.options, *options, "-o", folder / output],
                          stdin=subprocess.DEVNULL, capture_output=True, check=False)
    messages = done.stderr.replace(os.fsencode(source), os.fsencode(text.name or source.name))
    diagnostic = messages.decode(errors="replace").strip()
    if done.returncode == 1:
        raise CompileError(diagnostic)
    if done.returncode:
        raise CompileError(f"{command.name} ended with status {done.returncode}\n{diagnostic}".strip())
    return done.stdout.decode(errors="replace"), diagnostic


def pass_on_warnings(diagnostic: str) -> None:
    if "warning: " in diagnostic:
        warnings.warn(diagnostic, CompileWarning, stacklevel=2)

"""Finds the commands, and runs them on a kernel's text."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .errors import CompileError, CompileWarning, LoopyError


@dataclass(frozen=True)
class Text:
    """The contents of a `.knl` or `.mlir` file, and the name that diagnostics give it."""

    content: bytes
    #: If it is empty, the commands tell the format from the contents.
    suffix: str
    name: str = ""
    #: Options that belong to the text, such as the types of its arguments.
    options: tuple[str, ...] = ()
    #: The source of the external functions that come with it.
    c_code: str = ""


def _current_folder() -> str | None:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return None


@dataclass(frozen=True)
class Command:
    """A command and its options, with the folder and the environment that it was asked for in. It may run later."""

    name: str
    options: Sequence[str]
    folder: str | None = field(default_factory=_current_folder)
    environment: Mapping[str, str] = field(default_factory=os.environ.copy)

    def find(self) -> Path:
        """Looks in `LOOPY_MLIR_BIN` alone if that is set, and else in the wheel, the PATH and the checkout's build."""
        chosen = self.environment.get("LOOPY_MLIR_BIN")
        package = Path(__file__).resolve().parent
        found = (shutil.which(self.name, path=self.resolve(chosen)) if chosen else
                 shutil.which(self.name, path=package / "bin") or
                 shutil.which(self.name, path=self.environment.get("PATH")) or
                 shutil.which(self.name, path=package.parents[1] / "build" / "bin"))
        if not found:
            raise LoopyError(f"cannot find the command '{self.name}' {f'in {chosen}' if chosen else 'on the PATH'}; "
                             "install Loopy MLIR, or set LOOPY_MLIR_BIN to the folder of its commands")
        return Path(found).absolute()

    def resolve(self, path: str) -> Path:
        return Path(self.folder or "", path)

    def run(self, *more: str | Path) -> tuple[bytes, str]:
        """Returns its standard output and its warnings."""
        folder = self.folder if self.folder and os.path.isdir(self.folder) else None
        with subprocess.Popen([self.find(), *self.options, *more], cwd=folder, env=self.environment,
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            try:
                output, errors = process.communicate()
            finally:
                # Unlike a kill, this lets it end its own children.
                process.terminate()
                process.wait()
        diagnostic = errors.decode(errors="replace").strip()
        if process.returncode == 1:
            raise CompileError(diagnostic)
        if process.returncode:
            raise CompileError(f"{self.name} ended with status {process.returncode}\n{diagnostic}".strip())
        return output, diagnostic

    def run_on(self, text: Text, folder: Path, output: str, *more: str) -> tuple[bytes, str]:
        """Runs it on a copy of `text` in `folder`."""
        source = folder / f"input{text.suffix}"
        source.write_bytes(text.content)
        name = text.name or f"kernel{text.suffix or '.knl'}"
        try:
            printed, diagnostic = self.run(source, *text.options, *more, "-o", folder / output)
        except CompileError as error:
            raise CompileError(str(error).replace(str(source), name)) from None
        return printed, diagnostic.replace(str(source), name)


def split_options(options: str | Sequence[str]) -> list[str]:
    """One string is split as a shell would split it. Each `@FILE` is replaced by the words that it has now."""
    words = []
    for word in shlex.split(options.replace("\\\n", ""), comments=True) if isinstance(options, str) else options:
        if word.startswith("@"):
            listing = Command("loopy-translate", ["--list-flags", "--", word[1:]]).run()[0]
            words += os.fsdecode(listing).split("\0")[:-1]
        else:
            words.append(word)
    return words


def pass_on_warnings(diagnostic: str) -> None:
    if "warning: " in diagnostic:
        warnings.warn(diagnostic, CompileWarning, stacklevel=2)

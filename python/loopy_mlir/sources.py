"""What can be compiled: text, a file, or a kernel of Python loopy."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from .cache import run_cached
from .commands import Text
from .errors import ArgumentError, suggest
from .signature import dtype_name


class Source(Protocol):
    #: The arguments that have no type, and for each whether it is an input.
    open_arguments: Mapping[str, bool]

    def render(self, dtypes: Mapping[str, str]) -> Text:
        """The text in which some of the open arguments have these types."""


class TextSource:
    def __init__(self, text: Text) -> None:
        self.text = text
        self.open_arguments: Mapping[str, bool] = self._find_open_arguments() if text.suffix == ".knl" else {}

    def _find_open_arguments(self) -> dict[str, bool]:
        found: dict[str, bool] = {}
        listing = run_cached("loopy-translate", self.text, ["--list-open-types"], "open-types")
        for _, name, role in map(str.split, listing.read_text().splitlines()):
            found[name] = found.get(name, False) or role == "input"
        return found

    def render(self, dtypes: Mapping[str, str]) -> Text:
        return replace(self.text, options=tuple(f"--arg-types={name}:{dtypes[name]}" for name in sorted(dtypes)))


def _guess_suffix(content: bytes) -> str:
    first = re.search(rb"(?m)^[ \t]*([^#\s].*)", content.removeprefix(b"\xef\xbb\xbf"))
    return ".knl" if not first or first[1].startswith((b"kernel", b"function")) else ".mlir"


def make_source(kernel: object, entrypoint: str | None) -> Source:
    if isinstance(kernel, str) and re.fullmatch(r"[^\n]*\.(knl|mlir)", kernel):
        kernel = Path(kernel)
    if isinstance(kernel, str):
        content = kernel.encode(errors="surrogateescape")
        return TextSource(Text(content, _guess_suffix(content)))
    if isinstance(kernel, os.PathLike):
        path = Path(kernel)
        content = path.read_bytes()
        suffix = path.suffix if path.suffix in (".knl", ".mlir") else _guess_suffix(content)
        return TextSource(Text(content, suffix, str(path)))
    if any(base.__name__ in ("TranslationUnit", "LoopKernel") for base in type(kernel).__mro__):
        from .bridge import UnitSource
        return UnitSource(kernel, entrypoint)
    raise TypeError(f"expected text, a path or a TranslationUnit of Python loopy, not {type(kernel).__name__}")


def check_dtypes(source: Source, dtypes: Mapping[str, Any] | None) -> dict[str, str]:
    for name in dtypes or {}:
        if name not in source.open_arguments:
            raise ArgumentError(f"'{name}' is no argument with an open type{suggest(name, source.open_arguments)}")
    return {name: dtype_name(dtype) for name, dtype in (dtypes or {}).items()}


def split_options(options: str | Sequence[str]) -> list[str]:
    """One string is split as a shell would split it."""
    if isinstance(options, str):
        return shlex.split(options.replace("\\\n", ""), comments=True)
    return list(options)


def export(unit: object, *, entrypoint: str | None = None, dtypes: Mapping[str, Any] | None = None) -> str:
    """The `.knl` text for a `TranslationUnit` or `LoopKernel` of Python loopy."""
    from .bridge import UnitSource
    source = UnitSource(unit, entrypoint)
    return source.render(check_dtypes(source, dtypes)).content.decode()

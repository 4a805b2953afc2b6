"""What can be compiled: text, a file, or a kernel of Python loopy."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from .cache import run_cached
from .commands import Command, Text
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
        self.open_arguments: Mapping[str, bool] = {} if text.suffix == ".mlir" else self._find_open_arguments()

    def _find_open_arguments(self) -> dict[str, bool]:
        found: dict[str, bool] = {}
        listing = run_cached(Command("loopy-translate", ["--list-open-types"]), self.text, "types").read_text()
        if listing.startswith("# MLIR"):
            self.text = replace(self.text, suffix=".mlir")
            return found
        for _, name, role in map(str.split, listing.splitlines()):
            found[name] = found.get(name, False) or role == "input"
        return found

    def render(self, dtypes: Mapping[str, str]) -> Text:
        return replace(self.text, options=tuple(f"--arg-types={name}:{dtypes[name]}" for name in sorted(dtypes)))


def make_source(kernel: object, entrypoint: str | None, is_linked: bool = False) -> Source:
    if isinstance(kernel, str) and re.fullmatch(r"[^\n]*\.(knl|mlir)", kernel):
        kernel = Path(kernel)
    if isinstance(kernel, str):
        return TextSource(Text(kernel.encode(errors="surrogateescape"), ""))
    if isinstance(kernel, os.PathLike):
        path = Path(kernel)
        return TextSource(Text(path.read_bytes(), path.suffix if path.suffix in (".knl", ".mlir") else "", str(path)))
    if any(base.__name__ in ("TranslationUnit", "LoopKernel") for base in type(kernel).__mro__):
        from .bridge import UnitSource
        return UnitSource(kernel, entrypoint, is_linked)
    raise TypeError(f"expected text, a path or a TranslationUnit of Python loopy, not {type(kernel).__name__}")


def check_dtypes(source: Source, dtypes: Mapping[str, Any] | None) -> dict[str, str]:
    for name in dtypes or {}:
        if name not in source.open_arguments:
            raise ArgumentError(f"'{name}' is no argument with an open type{suggest(name, source.open_arguments)}")
    return {name: dtype_name(dtype) for name, dtype in (dtypes or {}).items()}


def export(unit: object, *, entrypoint: str | None = None, dtypes: Mapping[str, Any] | None = None) -> str:
    """The `.knl` text for a `TranslationUnit` or `LoopKernel` of Python loopy."""
    from .bridge import UnitSource
    source = UnitSource(unit, entrypoint)
    return source.render(check_dtypes(source, dtypes)).content.decode()

"""Stands in for `generate_code_v2`, from which clients such as Firedrake take C text."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import loopy as lp
from loopy.codegen import generate_code_v2 as generate_in_python

from ..bridge.c_text import write_c
from ..errors import CompileError, UnsupportedError
from . import note_fallback


class GeneratedCode:
    """Python loopy makes its own result only for a client that asks for more than the text."""

    def __init__(self, unit: Any, text: str) -> None:
        self._unit, self._text = unit, text

    def device_code(self) -> str:
        return self._text

    @functools.cached_property
    def _original(self) -> Any:
        return _fall_back(self._unit, UnsupportedError("only device_code() is made without its code generator"))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._original, name)


def _fall_back(unit: Any, reason: Exception) -> Any:
    result = generate_in_python(unit)
    note_fallback(", ".join(sorted(unit.entrypoints)), reason)
    return result


def _is_plain_c(target: Any) -> bool:
    """A client's own target may spell anything in its own way."""
    builder: Callable[..., Any] = type(target).get_device_ast_builder
    return isinstance(target, lp.CTarget) and builder.__module__ == lp.CTarget.__module__


@functools.wraps(generate_in_python)
def generate_code_v2(t_unit: Any) -> Any:
    if not isinstance(t_unit, lp.TranslationUnit) or not t_unit.entrypoints or not _is_plain_c(t_unit.target):
        return generate_in_python(t_unit)
    try:
        return GeneratedCode(t_unit, write_c(t_unit))
    except CompileError as error:
        reason = error
    return _fall_back(t_unit, reason)

"""The names and types that `.knl` can spell."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from ..errors import UnsupportedError
from ..signature import ITEM_SIZES

_NAME = re.compile(r"(?!(?:and|or|not|if|else|elif|True|False)\Z)[A-Za-z_][A-Za-z0-9_]*")


def is_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def check_name(text: str) -> str:
    if not is_name(text):
        raise UnsupportedError(f"the name '{text}' is reserved, or is no identifier")
    return text


def fresh_name(wanted: str, taken: set[str]) -> str:
    while wanted in taken:
        wanted += "_"
    taken.add(wanted)
    return wanted


def type_name(dtype: Any, of: str) -> str:
    """`dtype` is one of Python loopy's types, or NumPy's."""
    numpy_dtype = getattr(dtype, "dtype", dtype)
    if not hasattr(numpy_dtype, "kind"):
        raise UnsupportedError(f"the opaque type {dtype} of {of} has no equivalent")
    if numpy_dtype.name not in ITEM_SIZES:
        kind = "structure or vector type" if numpy_dtype.fields else "type"
        raise UnsupportedError(f"the {kind} {numpy_dtype} of {of} has no equivalent")
    return str(numpy_dtype.name)


def string_tags(tags: Iterable[Any]) -> list[str]:
    """The tags that the match language can select. Others are the client's own notes, and mean nothing here."""
    values = (tag.value for tag in tags if type(tag).__name__ == "LegacyStringInstructionTag")
    return sorted(filter(is_name, values))

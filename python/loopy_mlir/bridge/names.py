"""The names and types that `.knl` can spell."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from loopy.types import NumpyType, OpaqueType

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


def numpy_type(dtype: Any) -> np.dtype[Any]:
    """One of Python loopy's types. An opaque one is a pointer, whose name in C is kept beside its type."""
    if isinstance(dtype, OpaqueType):
        note: dict[str, Any] = {"metadata": {"opaque": dtype.name}}
        return np.dtype("uint64", **note)
    return np.dtype(getattr(dtype, "numpy_dtype", dtype))


def opaque_name(dtype: np.dtype[Any]) -> str:
    return str(dtype.metadata.get("opaque", "")) if dtype.metadata else ""


def loopy_type(dtype: np.dtype[Any]) -> Any:
    return OpaqueType(opaque_name(dtype)) if opaque_name(dtype) else NumpyType(dtype)


def type_name(dtype: Any, of: str) -> str:
    """`dtype` is one of Python loopy's types, or NumPy's."""
    dtype = numpy_type(dtype)
    if dtype.name not in ITEM_SIZES:
        kind = "structure or vector type" if dtype.fields else "type"
        raise UnsupportedError(f"the {kind} {dtype} of {of} has no equivalent")
    return str(dtype.name)


def string_tags(tags: Iterable[Any]) -> list[str]:
    """The tags that the match language can select. Others are the client's own notes, and mean nothing here."""
    values = (tag.value for tag in tags if type(tag).__name__ == "LegacyStringInstructionTag")
    return sorted(filter(is_name, values))

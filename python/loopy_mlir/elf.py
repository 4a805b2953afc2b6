"""What the package must know of a shared object before the loader sees it."""

from __future__ import annotations

import struct
from collections.abc import Iterator

_MAGIC = b"\x7fELF\2"
_SHT_DYNAMIC, _DT_SONAME, _DT_DEBUG = 6, 14, 21
HEADER_BYTES = 64


def _section_table(header: bytes) -> range:
    """Where each section is described. It is empty for anything but a 64-bit ELF file."""
    if not header.startswith(_MAGIC) or len(header) < HEADER_BYTES:
        return range(0)
    start, size, count = struct.unpack_from("=Q10xHH", header, 40)
    return range(start, start + size * count, size or 1)


def is_truncated(header: bytes, size: int) -> bool:
    """The table of sections comes last. The loader would die of a signal where the file has ended."""
    return size < _section_table(header).stop


def _soname_entries(content: bytes) -> Iterator[tuple[int, bytes]]:
    table = _section_table(content)
    if is_truncated(content, len(content)):
        return
    sections = [struct.unpack_from("=4xI16xQQI", content, at) for at in table]
    for kind, start, size, strings in sections:
        for at in range(start, start + size, 16) if kind == _SHT_DYNAMIC else ():
            tag, value = struct.unpack_from("=qQ", content, at)
            if tag == _DT_SONAME:
                name = sections[strings][1] + value
                yield at, content[name:content.index(0, name)]


def soname(content: bytes) -> bytes | None:
    """The name that the loader knows it by, if it is not its path."""
    return next((name for _, name in _soname_entries(content)), None)


def without_soname(content: bytes) -> bytes:
    for at, _ in _soname_entries(content):
        return content[:at] + struct.pack("=qQ", _DT_DEBUG, 0) + content[at + 16:]
    return content

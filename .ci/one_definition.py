#!/usr/bin/env python3
"""Fails if two files define a type of the same qualified name.

The linker keeps one copy of such types' inline members without a word, and the fault shows only where they are not
inlined, as in a debug build. It relies on clang-format's layout.
"""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LINE = re.compile(r"^(?:namespace (?P<opened>[\w:]*) ?\{|(?P<closed>\} // namespace).*"
                  r"|(?:struct|class|enum class|enum) (?P<type>\w+)(?: final)?(?: [{:].*)?)$", re.MULTILINE)


def find_types(text: str) -> Iterator[str]:
    """The types that other files could name."""
    namespaces: list[str] = []
    for line in LINE.finditer(text):
        if line["closed"]:
            namespaces.pop()
        elif not line["type"]:
            namespaces.append(line["opened"])
        elif all(namespaces):
            yield "::".join([*namespaces, line["type"]])


def main() -> int:
    files = subprocess.check_output(["git", "ls-files", "*.h", "*.cpp", ":!examples"], cwd=ROOT, text=True).splitlines()
    homes: dict[str, str] = {}
    clashes = [f"{file}: error: {homes[name]} defines '{name}' too\n"
               for file in files for name in find_types((ROOT / file).read_text())
               if homes.setdefault(name, file) != file]
    print(*clashes, sep="", end="")
    return bool(clashes)


if __name__ == "__main__":
    sys.exit(main())

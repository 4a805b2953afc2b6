#!/usr/bin/env python3
"""Runs clang-tidy on the C++ sources and the headers that they include.

Most of a run goes into MLIR's headers, so many files are checked as one translation unit. The files that a batch fails
on, be it through two private names that clash, are checked apart until single files decide.
"""

from __future__ import annotations

import argparse
import functools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BATCH = 80
# Close enough to the names that a file declares outside its classes. A miss costs only a repeated run.
NAME = re.compile(r"^(?:(?:struct|class|enum class|enum) (\w+)(?: [{:]|\n)|using (\w+) =(.*)"
                  r'|(?:static|constexpr|inline|int|extern "C") [^(=;{]*?(\w+)(?:\(| =|\[|;| ?\{))', re.MULTILINE)


def read_flags() -> dict[Path, tuple[str, ...]]:
    """Sources that the build leaves out, such as the examples, get the flags of loopy-opt."""
    built = {}
    for entry in json.loads((ROOT / "build" / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        built[Path(entry["file"]).resolve()] = tuple(words[1:words.index("-o")])
    others = (*built[ROOT / "tools" / "loopy-opt" / "main.cpp"], f"-I{ROOT / 'tools' / 'loopy-run'}")
    names = subprocess.check_output(["git", "ls-files", "*.cpp"], cwd=ROOT, text=True).splitlines()
    return {ROOT / name: built.get(ROOT / name, others) for name in names}


@functools.cache
def find_names(file: Path) -> frozenset[tuple[str, str]]:
    """The names in `file` and in the project's headers that it includes, each with its home or what it stands for."""
    text = file.read_text()
    names = frozenset((kind or alias or value, meaning or str(file))
                      for kind, alias, meaning, value in NAME.findall(text))
    headers = [(folder / name).resolve() for name in re.findall(r'^#include "(.*)"', text, re.MULTILINE)
               for folder in (file.parent, ROOT / "include")]
    return names.union(*(find_names(header) for header in headers if header.exists()))


def form_batches(sources: list[Path]) -> list[list[Path]]:
    """Groups in which no file gives another meaning to a name."""
    batches: list[tuple[list[Path], set[tuple[str, str]]]] = []
    for source in sources:
        names = find_names(source)
        for members, taken in batches:
            if len(members) < BATCH and {name for name, _ in names - taken}.isdisjoint(name for name, _ in taken):
                members.append(source)
                taken |= names
                break
        else:
            batches.append(([source], set(names)))
    return [members for members, _ in batches]


def passes(sources: list[Path], flags: tuple[str, ...]) -> bool:
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as unit:
        unit.writelines(f'#include "{source}"\n' for source in sources)
        unit.flush()
        done = subprocess.run(["clang-tidy-22", "--quiet", f"--config-file={ROOT / '.clang-tidy'}",
                               unit.name if sources[1:] else sources[0], "--", *flags, "-ferror-limit=0"],
                              capture_output=True, text=True)
    if done.returncode == 0:
        return True
    if not sources[1:]:
        print(done.stdout or done.stderr, flush=True)
        return False
    blamed = {Path(line.partition(":")[0]) for line in done.stdout.splitlines() if ": error: " in line}
    if blamed and blamed < set(sources):
        return passes(sorted(blamed), flags)
    half = len(sources) // 2
    return passes(sources[:half], flags) and passes(sources[half:], flags)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[ROOT], help="files and folders; by default all")
    paths = [path.resolve() for path in parser.parse_args().paths]
    alike = defaultdict(list)
    for source, flags in read_flags().items():
        if any(source.is_relative_to(path) for path in paths):
            alike[flags].append(source)
    batches = [(batch, flags) for flags, sources in alike.items() for batch in form_batches(sources)]
    batches.sort(key=lambda batch: -len(batch[0]))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return not all(list(pool.map(lambda batch: passes(*batch), batches)))


if __name__ == "__main__":
    sys.exit(main())

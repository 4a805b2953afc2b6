#!/usr/bin/env python3
"""Runs clang-tidy on each C++ source whose present contents are not listed in .ci/tidied.

Most of a run goes into MLIR's headers, so the files of a folder are checked as one translation unit. The files that a
batch fails on, be it through two private names that clash, are checked apart until single files decide.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RECORD = ROOT / ".ci" / "tidied"
BATCH = 24


def digest(source: Path) -> str:
    return hashlib.sha256((ROOT / ".clang-tidy").read_bytes() + source.read_bytes()).hexdigest()[:16]


def read_flags() -> dict[Path, tuple[str, ...]]:
    """Sources that the build leaves out, such as the examples, get the flags of loopy-opt."""
    built = {}
    for entry in json.loads((ROOT / "build" / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        built[Path(entry["file"]).resolve()] = tuple(words[1:words.index("-o")])
    others = (*built[ROOT / "tools" / "loopy-opt" / "main.cpp"], f"-I{ROOT / 'tools' / 'loopy-run'}")
    names = subprocess.check_output(["git", "ls-files", "*.cpp"], cwd=ROOT, text=True).splitlines()
    return {ROOT / name: built.get(ROOT / name, others) for name in names}


def check(sources: list[Path], flags: tuple[str, ...]) -> list[Path]:
    """The sources that pass."""
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as unit:
        unit.writelines(f'#include "{source}"\n' for source in sources)
        unit.flush()
        done = subprocess.run(["clang-tidy-22", "--quiet", f"--config-file={ROOT / '.clang-tidy'}",
                               unit.name if sources[1:] else sources[0], "--", *flags],
                              capture_output=True, text=True)
    if done.returncode == 0:
        return sources
    if not sources[1:]:
        print(done.stdout or done.stderr, flush=True)
        return []
    blamed = {line.partition(":")[0] for line in done.stdout.splitlines() if ": error: " in line}
    apart = [source for source in sources if str(source) in blamed]
    if not 0 < len(apart) < len(sources):
        apart = sources[::2]
    return check(apart, flags) + check([source for source in sources if source not in apart], flags)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", action="store_true", help="list what passes in .ci/tidied, to be committed")
    options = parser.parse_args()
    flags = read_flags()
    digests = {source: digest(source) for source in flags}
    known = set(RECORD.read_text().split())
    passed = {source for source in flags if digests[source] in known}
    folders = defaultdict(list)
    for source in sorted(flags.keys() - passed):
        folders[source.parent, flags[source]].append(source)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = [pool.submit(check, sources[start:start + BATCH], shared)
                for (_, shared), sources in folders.items() for start in range(0, len(sources), BATCH)]
        for run in runs:
            passed.update(run.result())
            if options.record:
                RECORD.write_text("".join(sorted(f"{digests[source]}\n" for source in passed)))
    return len(passed) < len(flags)


if __name__ == "__main__":
    sys.exit(main())

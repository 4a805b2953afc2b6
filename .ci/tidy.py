#!/usr/bin/env python3
"""Runs clang-tidy on the files named on standard input, except contents that it has passed before.

Most of a run goes into indexing MLIR's headers, so the files of a folder are checked as one translation unit.
A batch that fails, be it through two private names that clash, is halved until single files decide.
"""

from __future__ import annotations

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
STAMPS = Path(sys.argv[1])
BATCH = 16


def stamp(source: Path) -> Path:
    return STAMPS / hashlib.sha256((ROOT / ".clang-tidy").read_bytes() + source.read_bytes()).hexdigest()


def flags_of(command: str) -> tuple[str, ...]:
    words = shlex.split(command)
    return tuple(words[1:words.index("-o")])


def check(sources: list[Path], flags: tuple[str, ...]) -> bool:
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as unit:
        unit.writelines(f'#include "{source}"\n' for source in sources)
        unit.flush()
        done = subprocess.run(["clang-tidy-22", "--quiet", f"--config-file={ROOT / '.clang-tidy'}",
                               unit.name if sources[1:] else sources[0], "--", *flags],
                              capture_output=True, text=True)
    if done.returncode == 0:
        for source in sources:
            stamp(source).touch()
        return True
    if not sources[1:]:
        print(done.stdout or done.stderr, flush=True)
        return False
    middle = len(sources) // 2
    return check(sources[:middle], flags) & check(sources[middle:], flags)


def main() -> int:
    STAMPS.mkdir(parents=True, exist_ok=True)
    wanted = {ROOT / name for name in sys.stdin.read().splitlines()}
    folders = defaultdict(list)
    for entry in json.loads((ROOT / "build" / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        if source in wanted and not stamp(source).exists():
            wanted.remove(source)
            folders[source.parent, flags_of(entry["command"])].append(source)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = [pool.submit(check, sources[start:start + BATCH], flags)
                for (_, flags), sources in folders.items() for start in range(0, len(sources), BATCH)]
    return not all(run.result() for run in runs)


if __name__ == "__main__":
    sys.exit(main())

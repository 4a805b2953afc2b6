"""Measures the time and memory of a command."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass

# A child's peak memory starts at its parent's, so a small process does the waiting.
WAITER = """import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(status != 0)"""


@dataclass
class Cost:
    seconds: float
    megabytes: float


def measure(command: Sequence[object], repeats: int = 5) -> Cost:
    """The least CPU time, user and system, and the peak memory of some runs. A failure ends the benchmark."""
    costs = []
    for _ in range(repeats):
        done = subprocess.run([sys.executable, "-S", "-c", WAITER, *map(str, command)], capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr[:2000]}")
        seconds, kilobytes = done.stdout.split()[-2:]
        costs.append(Cost(float(seconds), int(kilobytes) / 1024))
    return min(costs, key=lambda cost: cost.seconds)

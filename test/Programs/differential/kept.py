"""kept.py FOLDER: runs the libraries that `--keep` wrote. It needs NumPy and the device, but no compiler."""

import pickle
import shutil
import sys
from collections import Counter
from pathlib import Path

from library import run_all

PATIENCE = 20


def keep(folder, library, jobs):
    if jobs:
        folder.mkdir(parents=True, exist_ok=True)
        path = shutil.copy(library, folder / f"{jobs[0][0]}-{library.name}")
        path.with_suffix(".jobs").write_bytes(pickle.dumps(jobs))


def main(folder):
    counts = Counter(faults=0)
    for path in sorted(folder.resolve().glob("*.so")):
        jobs = pickle.loads(path.with_suffix(".jobs").read_bytes())
        for (name, _), trouble in zip(jobs, run_all(str(path), jobs, PATIENCE), strict=True):
            outcome = "right" if not trouble else "unsupported" if trouble[0] == "unsupported" else "faults"
            counts[outcome] += 1
            if outcome == "faults":
                print(f"seed {name[1:]}: {path.name}: {trouble[0]}: {trouble[1]}", flush=True)
    print("".join(f"{n:7} {what}\n" for what, n in sorted(counts.items())), end="")
    return counts["faults"] > 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))

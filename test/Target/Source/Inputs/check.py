"""Builds run.knl once for each target, and has loopy-run check each kernel.

usage: check.py FILE FOLDER TARGET...
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

source, folder, *targets = sys.argv[1:]
Path(folder).mkdir(exist_ok=True)
np.save(f"{folder}/x.npy", np.linspace(0, 1, 200))
np.save(f"{folder}/keys.npy", np.random.default_rng(0).integers(0, 1000, (300, 8), np.int32))
CALLS = [("mirror", "n=5"), ("mirror", "n=0"), ("steps", "n=37"), ("steps", "n=0"),
         ("updates", f"x={folder}/keys.npy"), ("main", "n=3"),
         ("types", "z=1-2j", "scale=0.3", "bias=-5", f"x={folder}/x.npy")]
for target in targets:
    library = f"{folder}/{target}.so"
    subprocess.run(["loopy-compile", source, f"--target={target}", "--with-reference", "-o", library], check=True)
    for kernel, *arguments in CALLS:
        flags = [flag for argument in arguments for flag in ("--arg", argument)]
        subprocess.run(["loopy-run", library, f"--kernel={kernel}", "--random", "--check", *flags], check=True,
                       stdout=subprocess.DEVNULL)

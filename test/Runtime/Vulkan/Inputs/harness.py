"""Runs a kernel file through loopy-run. A script that uses it takes the arguments TARGET FOLDER."""

import subprocess
import sys
from pathlib import Path

import numpy as np

target, folder = sys.argv[1], Path(sys.argv[2])
ON_GRID = "--split-iname=iname=i inner-length=32 outer-tag=g.0 inner-tag=l.0"


def run(source, *passes, **inputs):
    folder.mkdir(parents=True, exist_ok=True)
    path, results = folder / "kernel.knl", folder / "results"
    path.write_text(source)
    for stale in results.glob("*.npy"):
        stale.unlink()
    command = ["loopy-run", path, *passes, f"--target={target}", "--output-dir", results]
    for name, value in inputs.items():
        if isinstance(value, np.ndarray):
            np.save(folder / name, value)
            value = folder / f"{name}.npy"
        command.append(f"--arg={name}={value}")
    subprocess.run(command, check=True)
    return {file.stem: np.load(file) for file in results.glob("*.npy")}

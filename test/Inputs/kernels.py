"""Runs kernel text through loopy-run, for tests that compare values with NumPy's."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np


def run(source, passes=(), target="cpu", **inputs):
    """The arrays that the kernel writes, by name."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "kernel.knl").write_text(source)
        command = ["loopy-run", folder / "kernel.knl", *passes, f"--target={target}", "--output-dir", folder / "out"]
        for name, value in inputs.items():
            if isinstance(value, np.ndarray):
                np.save(folder / f"{name}.npy", value)
                value = folder / f"{name}.npy"
            command += ["--arg", f"{name}={value}"]
        subprocess.run(command, check=True)
        return {path.stem: np.load(path) for path in (folder / "out").glob("*.npy")}


def export(source, passes=()):
    """The kernel after the passes, as text again."""
    with tempfile.TemporaryDirectory() as scratch:
        text, ir = Path(scratch) / "kernel.knl", Path(scratch) / "kernel.mlir"
        text.write_text(source)
        subprocess.run(["loopy-opt", text, *passes, "-o", ir], check=True)
        return subprocess.check_output(["loopy-translate", "--export-loopy", ir], text=True)


def expect(outputs, **expected):
    """Integers must be equal, and other numbers agree to nearly their precision."""
    for name, want in expected.items():
        have = outputs[name]
        if have.dtype.kind in "fc":
            np.testing.assert_allclose(have, want, rtol=200 * np.finfo(have.dtype).eps, err_msg=name)
        else:
            np.testing.assert_array_equal(have, want, err_msg=name)

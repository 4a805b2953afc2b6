"""Applies passes to kernel text, and checks the values, the IR and the messages."""

import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

failures = []


def kernel(header, body):
    """A kernel from declarations and statements, each separated by semicolons."""
    declarations, statements = (textwrap.indent(part.replace("; ", "\n"), "  ") for part in (header, body))
    return f"kernel k\n{declarations}\nbegin\n{statements}\nend\n"


def call(command, source, flags):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "k.knl"
        path.write_text(source)
        return subprocess.run([command, path, *flags], capture_output=True, text=True, check=False)


def record(holds, source, flags, result):
    if not holds:
        failures.append(f"{source}{flags}\nexit {result.returncode}\n{result.stdout}{result.stderr}")


def keeps(source, *passes, has=(), lacks=(), says="", **sizes):
    """The passes give IR with these texts, and it computes what the kernel as written does."""
    result = call("loopy-opt", source, passes)
    record(result.returncode == 0 and says in result.stderr and all(text in result.stdout for text in has)
           and not any(text in result.stdout for text in lacks), source, passes, result)
    if sizes:
        arguments = [f"--arg={name}={value}" for name, value in sizes.items()]
        result = call("loopy-run", source, [*passes, "--random", "--check", *arguments])
        record("check: passed" in result.stdout and ("warning" in says or "warning" not in result.stderr),
               source, passes, result)


def refuses(source, *passes, says):
    result = call("loopy-opt", source, passes)
    record(result.returncode == 1 and "k.knl:" in result.stderr and says in result.stderr, source, passes, result)


def finish():
    sys.exit("\n\n".join(failures) or None)


SCALE = kernel("domain {[i]: 0 <= i < n}; arg x, y: int32[n]", "y[i] = y[i] + 3 * x[i] + i  {id=add}")
PREFIX = kernel("domain {[i]: 1 <= i < n}; arg y: int32[n]", "y[i] = y[i] + y[i - 1]  {id=add}")
TABLE = kernel("domain {[i, j]: 0 <= i < n and 2 <= j < 7}; arg a, b: int32[n, 7]",
               "b[i, j] = b[i, j] + a[i, j] * (i + 2 * j)  {id=add}")
# Each element needs the one above it and to the right.
SLANT = kernel("domain {[i, j]: 1 <= i < n and 0 <= j < 8}; arg a: int32[n, 9]",
               "for i, j; a[i, j] = (a[i, j] + 3 * a[i - 1, j + 1]) % 101  {id=slant}; end")
THROUGH = kernel("domain {[i]: 0 <= i < n}; arg x: int32[n]",
                 "for i; <> t = 2 * x[i]  {id=set}; y[i] = t + 1  {id=use}; end")
WEIGHTS = kernel("domain {[i, j]: 0 <= i < n and 0 <= j < 5}; arg w, a: int32",
                 "<> t = w[i] + 1  {id=weigh}; b[i, j] = t * a[i, j]  {id=use}")
MATMUL = kernel("domain {[i, j, k]: 0 <= i < n and 0 <= j < m and 0 <= k < l}; arg a, b: int32",
                "c[i, j] = sum(k, a[i, k] * b[k, j])  {id=dot}")
JACOBI = kernel(
    "domain {[t]: 0 <= t < steps}; domain {[i, j]: 1 <= i, j < n - 1}; domain {[p, q]: 1 <= p, q < n - 1}; "
    "arg u: int32[n, n]; temp v: int32[n, n]; option seq_dependencies",
    "for t; for i, j; v[i, j] = (u[i - 1, j] + u[i + 1, j] + 2 * u[i, j - 1] + u[i, j + 1] + t) % 97; end; "
    "for p, q; u[p, q] = v[p, q]; end; end")

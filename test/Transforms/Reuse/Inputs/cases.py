"""Runs a file of cases. Each is a kernel and, after it, lines that say what to do with it:

    values: FLAGS            loopy-run --random --check must pass, with n = 13 and m = 6 where the kernel has them
    refuses: FLAGS           loopy-opt must fail
    output: FLAGS            loopy-opt must succeed
    has: TEXT, lacks: TEXT   about the IR and the messages from the flags above

An indented line continues the flags.
"""

import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path


def execute(*command):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    return done.returncode, done.stdout


def attempt(kind, path, flags):
    """Whether the commands ended as `kind` demands, and what they printed."""
    status, text = execute("loopy-opt", path, *flags)
    if kind != "values" or status:
        return status == (kind == "refuses"), text
    sizes = [f"--arg={name}={size}" for name, size in [("n", 13), ("m", 6)] if f"%{name} = loopy.variable" in text]
    status, report = execute("loopy-run", path, *flags, "--random", "--check", *sizes)
    return status == 0, text + report


def run_cases(source, path):
    faults, name, text = 0, "", ""
    pattern = r"^(kernel .*?^end$)\n(?!kernel|function)|^(values|refuses|output|has|lacks): ([^\n]*(?:\n  [^\n]*)*)"
    for kernel, kind, rest in re.findall(pattern, source, re.MULTILINE | re.DOTALL):
        if kernel:
            path.write_text(kernel + "\n")
            name = kernel.split()[1]
            continue
        if kind in ("has", "lacks"):
            passed = (rest in text) == (kind == "has")
        else:
            passed, text = attempt(kind, path, shlex.split(rest))
        if not passed:
            print(f"FAILED in {name}: {kind}: {rest}\n{text}")
            faults += 1
    return faults


with tempfile.TemporaryDirectory() as scratch:
    sys.exit(run_cases(Path(sys.argv[1]).read_text(), Path(scratch) / "kernel.knl") > 0)

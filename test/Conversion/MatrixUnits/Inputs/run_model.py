"""Runs cases in the model and checks their values. Each argument is `CASE:CHIP:N,M,L`, and may add `:OPTIONS`."""

from __future__ import annotations

import re
import subprocess
import sys

import numpy as np
from cases import CASES
from model import Machine, from_bytes, to_bytes


def run(name: str, chip: str, numbers: str, options: str = "") -> None:
    case, sizes = CASES[name], dict(zip("nml", map(int, numbers.split(",")), strict=True))
    text = subprocess.run(["loopy-opt", "-", case.get_flag(options), f"--lower-to-gpu=matrix-units={chip}",
                           "--mlir-print-op-generic"],
                          input=case.get_source(), stdout=subprocess.PIPE, text=True, check=True).stdout
    machine = Machine(text)
    before = case.make_arguments(sizes)
    # The sizes follow the declared arguments, by name.
    values = before | dict(sorted(case.get_scalars(sizes).items()))
    elements = re.findall(r"b?f\d+|i\d+", machine.functions[name].find(r"function_type = (.*?) ->"))
    types = dict(zip(values, elements, strict=True))
    raw = {key: to_bytes(np.ravel(value), types[key]).copy() for key, value in values.items()}
    with np.errstate(all="ignore"):
        machine.call(name, [machine.add_array(raw[key]) if np.ndim(value) else from_bytes(raw[key], types[key])[None]
                            for key, value in values.items()], np.ones(1, bool))
    case.check(before, {key: from_bytes(raw[key], types[key]).reshape(np.shape(before[key])) for key in before})
    print(name, chip, "is right, by", *(launched.removeprefix(f"{name}_") for launched in machine.launched))


for argument in sys.argv[1:]:
    run(*argument.split(":"))

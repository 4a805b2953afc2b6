"""Compares count-points with enumeration on seeded random sets: random_sets.py SEED NUMBER."""

import math
import random
import re
import subprocess
import sys
from fractions import Fraction

import numpy as np

LOW, HIGH = -3, 9  # no variable leaves this range at the parameters that are tried
PARAMETERS = ["n", "m"]


def affine(rng, variables):
    names = rng.sample(variables, rng.randint(1, min(2, len(variables)))) + rng.sample(PARAMETERS, rng.randint(0, 1))
    terms = [f"{rng.choice([1, 1, 1, -1, -1, -1, 2, -2, 3])}*{name}" for name in names]
    return " + ".join([*terms, str(rng.randint(-3, 4))])


def constraint(rng, variables):
    kind, e, d = rng.random(), affine(rng, variables), rng.randint(2, 4)
    if kind < 0.45:
        return f"({e} >= 0)"
    if kind < 0.55:
        return f"({e} == 0)"
    if kind < 0.7:
        return f"(({e}) % {d} == {rng.randrange(d)})"
    if kind < 0.8:
        return f"(floor(({e})/{d}) <= {rng.choice(variables + PARAMETERS)})"
    if kind < 0.9:
        return f"({e} >= 0) & ({e} <= {rng.choice([d, 'm'])})"
    return f"(({e} >= 0) | ({affine(rng, variables)} > 0))"


def random_set(rng):
    """Returns the variables, how many of the last ones are existential, and the condition."""
    variables = ["i", "j", "k"][: rng.randint(1, 3)]
    bounds = {v: (rng.randint(LOW, 1), rng.choice(["n", "m", "n - 1", rng.randint(2, HIGH)])) for v in variables}
    parts = [constraint(rng, variables) for _ in range(rng.randint(1, 2))]
    if len(variables) > 1 and rng.random() < 0.3:
        length = rng.randint(2, 4)
        bounds["j"] = (0, length - 1)
        parts[0] = f"({length}*i + j >= {rng.randint(-1, 2)}) & ({length}*i + j < {rng.choice(['n', variables[-1]])})"
    parts += [f"({v} >= {low}) & ({v} <= {high})" for v, (low, high) in bounds.items()]
    return variables, int(len(variables) > 1 and rng.random() < 0.25), " & ".join(parts)


def to_isl(variables, hidden, condition):
    text = condition.replace("&", "and").replace("|", "or").replace("==", "=").replace("+ -", "- ")
    if hidden:
        return f"[n, m] -> {{ [{', '.join(variables[:-1])}] : exists {variables[-1]} : {text} }}"
    return f"[n, m] -> {{ [{', '.join(variables)}] : {text} }}"


def enumerate_points(variables, hidden, condition, point):
    grid = np.meshgrid(*[np.arange(LOW, HIGH + 1)] * len(variables), indexing="ij")
    inside = eval(condition, {"floor": np.floor, **point, **dict(zip(variables, grid, strict=False))})
    return int((inside.any(axis=-1) if hidden else inside).sum())


def main():
    rng = random.Random(int(sys.argv[1]))
    cases, lines = [], []
    for _ in range(int(sys.argv[2])):
        case, least = random_set(rng), rng.choice([-2, 0, 2])
        points = [{p: rng.randint(least, HIGH) for p in PARAMETERS} for _ in range(12)]
        context = "[n, m] -> { : }" if least < 0 else f"[n, m] -> {{ : n, m >= {least} }}"
        cases.append((case, points))
        lines.append(" ; ".join([to_isl(*case), context, *(f"n={p['n']} m={p['m']}" for p in points)]))
    output = subprocess.run("count-points", input="\n".join(lines), capture_output=True, text=True, check=True)

    for (case, points), line, answer in zip(cases, lines, output.stdout.splitlines(), strict=True):
        formula, *values = answer.split(" ; ")
        assert values, f"{line}: {answer}"
        printed = compile(re.sub(r"/(\d+)", r"/Fraction(\1)", formula), "formula", "eval")
        for point, value in zip(points, values, strict=True):
            expected = enumerate_points(*case, point)
            as_printed = eval(printed, {"floor": math.floor, "ceil": math.ceil, "Fraction": Fraction, **point})
            assert int(value) == as_printed == expected, f"{line}\n{formula}\n{point}: {value}, not {expected}"
    print(f"{len(cases)} sets agree")


main()

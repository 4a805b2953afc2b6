# RUN: %python %s 0 6
"""Random kernels with divergent control, in vector lanes, against the scalar reference. Takes a range of seeds."""

import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

N = 75
INTEGERS = ["int8", "int16", "int32", "int64"]


class Kernel:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.head = []
        self.names = 0

    def fresh(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def index(self, inames):
        """A subscript from 0 up to 4*n."""
        i, k = "i", self.pick(inames)
        return self.pick([i, k, "3", f"{i} + {k}", f"2*{k} + 1", f"3*{i}", f"3*n - {k}", f"3*n - 2*{i}",
                          f"at[{k}]", f"at[{i}] + {k}", f"at[{i}] + 2", f"({k} + 9) % n", f"{k} // 3",
                          f"max({i} - 2, 0)", f"min({k} + 3, n)", f"({i} + {k}) % 8"])

    def test(self, inames):
        k, bound = self.pick(inames), self.random.randrange(N)
        kind = self.pick(["<", "<=", ">", ">=", "!="])
        return self.pick([f"{k} {kind} {bound}", f"n - {k} {kind} {bound}", f"{bound} {kind} i + {k}",
                          f"{k} % 3 == 1", f"int8s[{self.index(inames)}] > 1", f"n > {2 * bound}"])

    def value(self, inames, depth):
        """A whole number, so that no order of operations rounds it."""
        if depth == 0:
            dtype = self.pick([*INTEGERS, "float32", "float64"])
            return self.pick([f"int64({dtype}s[{self.index(inames)}])"] * 3 + [self.pick(inames), "n"])
        x, y, divisor = self.value(inames, depth - 1), self.value(inames, depth - 1), f"int32s[{self.index(inames)}]"
        kind = self.random.randrange(9)
        if kind < 2:
            k = self.fresh("k")
            outer = self.pick(inames)
            bounds = self.pick(["0 <= {} < 5", f"0 <= {{}} <= {outer}", f"{outer} <= {{}} < n", "first <= {} < last",
                                f"{outer} - 3 <= {{}} <= {outer} and {{}} >= 0", "0 <= {0} < last and {0} mod 2 = 1"])
            self.head.append(f"domain {{[{k}]: {bounds.format(k, k)}}}")
            return f"sum({k}, {self.value([*inames, k], depth - 1)})"
        return [f"({x} + {y})", f"({x} - 3*{y})", f"max({x}, {y})", f"({x} if {self.test(inames)} else {y})",
                f"({x} // {divisor} if {divisor} != 0 else {y})", f"({x} % 7 + {y})",
                f"int64(sqrt(float64({x})**2) + floor(0.5 * float64({y})))"][kind - 2]

    def statement(self):
        out = self.fresh("out")
        self.head.append(f"arg {out}: {self.pick(['int64', 'int32', 'float32', 'float64'])}[4*n]")
        place = self.pick(["i", "i", "i + 5", "n - i", "2*i", "at[i]", "(i + 9) % n"])
        value, lines, after = self.value(["i"], 3), [], ""
        if self.random.random() < 0.4:
            own, p = self.fresh("own"), self.fresh("p")
            self.head += [f"temp {own}: int64[4] {{space=private}}", f"domain {{[{p}]: 0 <= {p} < 4}}"]
            lines = [f"{own}[{p}] = {self.value(['i', p], 1)} {{id={own}_fill}}", f"if {self.test(['i'])}",
                     f"{own}[{self.pick(['1', 'i % 4', 'at[i] % 4'])}] = i {{id={own}_set, dep={own}_fill}}", "end",
                     *self.pick([[], [f"... lbarrier {{id={own}_wait, dep={own}_set}}"]])]
            value += f" + {own}[1] + {own}[at[i] % 4]"
            after = f", dep={own}_*"
        store = f"{out}[{place}] = {value} {{id={out}, nosync={out}{after}}}"
        return lines + self.pick([[store], [f"if {self.test(['i'])}", store, "end"]])

    def text(self):
        body = [line for _ in range(2) for line in self.statement()]
        return "\n".join([
            "kernel drawn", "domain {[i]: 0 <= i < n}", f"assume n >= {N}", "arg at: int32[4*n]",
            *(f"arg {dtype}s: {dtype}[4*n]" for dtype in [*INTEGERS, "float32", "float64"]), *self.head,
            "begin", "for i", "<int32> first = at[i] % 5", "<int32> last = at[i] % 11", *body, "end", "end", ""])


with tempfile.TemporaryDirectory() as scratch:
    folder, rng = Path(scratch), np.random.default_rng(0)
    arrays = {f"{dtype}s": rng.integers(-3, 5, 4 * N).astype(dtype) for dtype in [*INTEGERS, "float32", "float64"]}
    arrays["at"] = np.tile(rng.permutation(N), 4).astype(np.int32)
    arguments = []
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
        arguments += ["--arg", f"{name}={folder / name}.npy"]
    failures = 0
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        kernel = Kernel(seed)
        (folder / "drawn.knl").write_text(text := kernel.text())
        passes = [f"--split-iname=iname=i inner-length={kernel.pick([3, 8, 13, 32])} outer-tag=g.0 inner-tag=l.0",
                  f"--chip={kernel.pick(['native', 'native', 'generic'])}"]
        ran = subprocess.run(["loopy-run", folder / "drawn.knl", *passes, *arguments, "--check"],
                             capture_output=True, text=True)
        if ran.returncode:
            print(f"seed {seed}: {passes}\n{text}{ran.stdout}{ran.stderr}", flush=True)
            failures += 1
    sys.exit(failures > 0)

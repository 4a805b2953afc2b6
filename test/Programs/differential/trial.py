"""One kernel on its way through one chain of passes, with what the oracle expects of it."""

import json
import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from model import Kernel, kernel_text
from oracle import Interpreter, NoSingleAnswer, draw_inputs
from prepared import PreparedKernel
from server import Fault

LARGEST_GROUP = 1 << 30


@dataclass(frozen=True)
class Step:
    """Flags that are applied together.

    `effect` names a method of `Trial`, with arguments, that changes what is expected.
    """

    flags: tuple
    effect: tuple = ()


@dataclass(frozen=True)
class Chain:
    kernel: Kernel
    sizes: tuple
    steps: tuple = ()


@dataclass(frozen=True)
class Run:
    sizes: dict
    inputs: dict
    outputs: dict

    def changed(self, change):
        return Run(self.sizes, change(self.inputs), change(self.outputs))


def compare_counts(report, tallies, is_wanted):
    """Rows have keys such as ("memory", "x", "load"). One that is marked as an upper bound must be one."""
    (tables,) = json.loads(report)["kernels"].values()
    counts, bounds, unbounded = Counter(), set(), set()
    fields = {"ops": ("name", "dtype"), "memory": ("variable", "direction"), "footprint": ("variable", "direction")}
    for table, names in fields.items():
        for row in tables[table]:
            key = (table, *(re.sub("^func:(min|max).*", "maxmin", row[name]) for name in names))
            counts[key] += row.get("count", 0)
            if not row.get("exact", True):
                (bounds if row.get("upper_bound", True) else unbounded).add(key)
    for key in sorted(filter(is_wanted, (counts.keys() | tallies.keys()) - unbounded)):
        have, want = counts[key], tallies.get(key, 0)
        if have < want or (have > want and key not in bounds):
            raise Fault("wrong count", f"{' '.join(key)} is {have}, not {want}")
    return bounds | unbounded


class Trial:
    def __init__(self, server, kernel, sizes):
        self.server, self.name = server, kernel.name
        self.chain = Chain(kernel, sizes)
        self.skipped = ()
        self.interpreters = []
        self.runs = [self.interpret(each) for each in sizes]
        self.names = None
        self.refusal = None  # the message that ends the chain
        self.has_new_arrays = False
        self.checked = Counter()

    def interpret(self, sizes, varying=()):
        kernel = self.chain.kernel
        inputs = draw_inputs(kernel, sizes, 0)
        if varying:
            inputs |= {key: array for key, array in draw_inputs(kernel, sizes, 1).items() if key in varying}
        self.interpreters.append(Interpreter(kernel, sizes, inputs, self.skipped))
        return Run(sizes, inputs, self.interpreters[-1].outputs)

    def ask(self, action, **request):
        reply = self.server.ask(action, chain=self.name, **request)
        message = reply["errors"][0]["text"] if reply["errors"] else ""
        if reply.get("invalid"):
            raise Fault("invalid IR", message)
        if reply.get("changed"):
            raise Fault("a refusal changed the kernel", message)
        if not reply["ok"] and not (message and all(error["file"] for error in reply["errors"])):
            raise Fault("refusal without a located error", message)
        if reply["ok"] and message:
            raise Fault("success after an error", message)
        if "' op " in message:
            raise Fault("invalid IR", message)
        self.names = reply.get("names", self.names)
        return reply | {"message": message}

    def expect_success(self, kind, message):
        if not self.server.isl_steps:
            raise Fault(kind, message)

    def load(self):
        reply = self.ask("load", source=kernel_text(self.chain.kernel))
        if not reply["ok"]:
            self.refusal = reply["message"]
            self.expect_success("good kernel refused", self.refusal)
        self.server.loaded.add(self.name)

    def reload(self):
        """Brings the kernel back after the server has crashed on another."""
        if self.name not in self.server.loaded:
            self.load()
            self.ask("apply", flags=[flag for step in self.chain.steps for flag in step.flags])

    def apply(self, step):
        """Adds `step` to the chain. Returns the message if it is refused."""
        self.chain = replace(self.chain, steps=(*self.chain.steps, step))
        self.refusal = self.ask("apply", flags=step.flags)["message"] or None
        if step.effect and not self.refusal:
            getattr(self, step.effect[0])(*step.effect[1:])
        return self.refusal

    def take_back(self):
        """Forgets the last step, which was refused."""
        self.chain, self.refusal = replace(self.chain, steps=self.chain.steps[:-1]), None

    def lower(self):
        reply = self.ask("check")
        self.refusal = reply["message"] or None
        if self.refusal and not self.chain.steps and self.refusal.startswith("nothing has written"):
            # The interpreter must meet such a read too, with the sizes in the message.
            sizes = re.findall(r"\b([nm]) = (\d+)", self.refusal)
            self.interpret({"n": 0, "m": 0} | {key: int(value) for key, value in sizes})
        if self.refusal and not self.chain.steps and "--save-and-reload-temporaries" not in self.refusal:
            self.expect_success("good kernel refused", self.refusal)
        if self.refusal and self.refusal.startswith("race on") and (prepared := self.get_prepared()):
            self.checked["witnesses"] += prepared.check_witness(self.refusal.splitlines()[0])
        return self.refusal

    def get_prepared(self):
        reply = self.ask("export")
        return PreparedKernel(reply["text"], reply["shared"]) if reply["ok"] else None

    def count(self, subgroup):
        reply = self.ask("count", sizes=[run.sizes for run in self.runs], subgroup=subgroup)
        if not reply["ok"]:
            self.expect_success("counting refused", reply["message"])
        return reply.get("reports", [])

    def check_source_counts(self):
        variables = {key for key, variable in self.chain.kernel.variables.items() if variable.kind != "temp"}
        # The interpreter does not tally the arithmetic of these.
        has_ops = not re.search(r"combiner| while |atomic_add|scan\(segmented", kernel_text(self.chain.kernel))
        for report, interpreter in zip(self.count(1), self.interpreters, strict=False):
            compare_counts(report, interpreter.tallies(),
                           lambda key: has_ops if key[0] == "ops" else key[1] in variables)
        self.checked["counts as written"] += 1

    def check_final_counts(self):
        prepared = self.get_prepared()
        if not prepared or not prepared.is_readable:
            return
        for report, run in zip(self.count(LARGEST_GROUP), self.runs, strict=False):
            tallies = prepared.tallies(run.sizes)
            inexact = compare_counts(report, tallies, tallies.__contains__) & tallies.keys()
            self.checked["rows after the passes"] += len(tallies)
            self.checked["rows after the passes that were only bounds"] += len(inexact)
        self.checked["counts after the passes"] += 1

    # The effects of steps.

    def restrict(self, parameter, modulus, value):
        """Keeps the runs that an assumption or a fixed value allows."""
        def is_allowed(size):
            return size % modulus == value if modulus else size == value

        self.runs = [run for run in self.runs if is_allowed(run.sizes[parameter])]
        if not self.runs:
            raise NoSingleAnswer

    def choose_block_sizes(self, size):
        """Gives a value to each block size that was left to run time."""
        sizes = {key: size for key in self.names["variables"] if "_size" in key}
        self.runs = [replace(run, sizes=sizes | run.sizes) for run in self.runs]

    def skip(self, statement):
        self.skipped += (statement,)
        self.runs = [self.interpret(run.sizes) for run in self.runs]

    def batch(self, varying):
        def stack(first, second):
            return {key: np.stack([array, second[key]]) if key in varying else array for key, array in first.items()}

        others = [self.interpret(run.sizes, varying) for run in self.runs]
        self.runs = [Run(a.sizes, stack(a.inputs, b.inputs), stack(a.outputs, b.outputs))
                     for a, b in zip(self.runs, others, strict=True)]
        self.has_new_arrays = True

    def change_arrays(self, change):
        self.runs = [run.changed(change) for run in self.runs]
        self.has_new_arrays = True

    def rename(self, old, new):
        self.change_arrays(lambda arrays: {new if key == old else key: array for key, array in arrays.items()})

    def split_axis(self, key, axis, count, order):
        def split(array):
            outer = -(-array.shape[axis] // count)
            padding = [(0, outer * count - n if a == axis else 0) for a, n in enumerate(array.shape)]
            array = np.pad(array, padding).reshape(*array.shape[:axis], outer, count, *array.shape[axis + 1:])
            return array if order == "C" else array.swapaxes(axis, axis + 1)

        self.change_arrays(lambda arrays: {k: split(array) if k == key else array for k, array in arrays.items()})

    def concatenate(self, keys, new):
        def join(arrays):
            rest = {key: array for key, array in arrays.items() if key not in keys}
            return rest | {new: np.concatenate([arrays[key] for key in keys])} if keys[0] in arrays else arrays

        self.change_arrays(join)

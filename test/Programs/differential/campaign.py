"""Takes batches of chains through the compiler and the targets."""

import itertools
import random
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from draw_chains import ChainDrawer
from draw_collectives import CollectiveChainDrawer, CollectiveKernelDrawer
from draw_kernels import KernelDrawer
from kept import keep
from library import run_all
from model import Loop, extent_value, inner_loops, loop_of
from oracle import NoSingleAnswer
from server import Fault, Server
from trial import Trial

MAX_INSTANCES = 700


@dataclass
class Results:
    counts: Counter = field(default_factory=Counter)
    passes: Counter = field(default_factory=Counter)  # how many accepted chains hold each
    refusals: Counter = field(default_factory=Counter)  # by message, without its names and numbers
    faults: list = field(default_factory=list)  # each a seed, a chain and a Fault

    def note_refusal(self, stage, message):
        cause = re.sub("^--[a-z-]+: ", "", message).splitlines()[0].split(":")[0]
        self.refusals[f"{stage}: " + re.sub(r"'[^']*'|-?\d+", "_", cause)[:110]] += 1


def pass_name(flag):
    return flag.partition("=")[0]


def draw_sizes(source, kernel):
    """Large and odd, then tiny, then anything between."""
    def instances(node, sizes):
        return 1 + sum(extent_value(loop_of(c).extent, sizes) * instances(c, sizes) for c in inner_loops(node))

    drawn = [{"n": source.choice([5, 7, 9, 13, 19]), "m": source.choice([3, 5, 6, 11])},
             {"n": source.choice([0, 1, 1, 2]), "m": source.choice([0, 1, 2, 3])},
             {"n": source.choice([2, 3, 4, 6, 8]), "m": source.choice([0, 1, 2, 4])}]
    for sizes in drawn:
        while instances(Loop("", (), body=kernel.body), sizes) > MAX_INSTANCES:
            key = max(sizes, key=sizes.get)
            if sizes[key] <= 3:
                raise NoSingleAnswer
            sizes[key] -= 2
    return tuple(drawn)


class Campaign:
    def __init__(self, options, scratch):
        self.options, self.scratch = options, Path(scratch)
        self.server = Server(options.server, options.patience, options.isl_steps)

    def draw(self, seed, results):
        """A trial that has been lowered or refused. A fault on the way is recorded, and gives nothing."""
        kernels, chains = ((CollectiveKernelDrawer, CollectiveChainDrawer) if self.options.collectives or seed % 5 == 4
                           else (KernelDrawer, ChainDrawer))
        for attempt in itertools.count():
            source, trial = random.Random(f"{seed} {attempt}"), None
            try:
                kernel = kernels(source, f"k{seed}").kernel()
                trial = Trial(self.server, kernel, draw_sizes(source, kernel))
                drawer = chains(source, trial)
                self.examine(trial, drawer.draw_automatic if self.options.auto else drawer.draw)
            except NoSingleAnswer:
                continue
            except Fault as fault:
                if fault.kind.startswith("over the limit"):
                    results.counts[fault.kind] += 1
                else:
                    results.faults.append((seed, trial.chain, fault))
                return None
            for step, message in drawer.refused:
                results.counts["refused steps that were taken back"] += 1
                results.note_refusal(pass_name(step.flags[0]), message)
            return trial

    def examine(self, trial, apply_steps):
        trial.load()
        if trial.refusal:
            return
        counts = not (self.options.plant or self.options.no_counts)
        if counts and not trial.chain.kernel.cut:
            trial.check_source_counts()
        apply_steps()
        if counts and not trial.refusal:
            trial.check_final_counts()

    def execute(self, trials, target):
        """The fault of each trial on `target`, by name. What the device cannot run is `unsupported`."""
        if not trials:
            return {}
        path = self.scratch / f"{target}.so"
        try:
            for trial in trials:
                trial.reload()
            reply = self.server.ask("compile", chains=[trial.name for trial in trials], target=target, path=str(path),
                                    chip=self.options.chip, plant=self.options.plant or "")
            if not reply["ok"]:
                message = reply["errors"][0]["text"] if reply["errors"] else ""
                is_fair = self.options.isl_steps or "work-items in a group, but" in message
                raise Fault("unsupported" if is_fair else "refused by the back end", message)
        except Fault as fault:
            if len(trials) == 1:
                fault.target = target
                return {trials[0].name: fault}
            half = len(trials) // 2
            return self.execute(trials[:half], target) | self.execute(trials[half:], target)
        faults = {}
        if self.options.keep:
            keep(self.options.keep, path, [(trial.name, trial.runs) for trial in trials])
            return {trial.name: Fault("kept") for trial in trials}
        jobs = [(trial.name, trial.runs) for trial in trials]
        troubles = run_all(str(path), jobs, self.options.patience)
        for trial, trouble in zip(trials, troubles, strict=True):
            if trouble:
                fault = faults[trial.name] = Fault(*trouble[:2])
                fault.target, fault.run = target, trial.runs[trouble[2]]
        return faults

    def run_batch(self, seeds):
        results = Results(Counter(chains=len(seeds)))
        trials = {seed: trial for seed in seeds if (trial := self.draw(seed, results))}
        accepted = {seed: trial for seed, trial in trials.items() if not trial.refusal}
        results.counts.update(accepted=len(accepted), refused=len(trials) - len(accepted))
        for trial in trials.values():
            results.counts.update({f"checked {what}": n for what, n in trial.checked.items()})
            if trial.refusal:
                results.note_refusal("end of chain", trial.refusal)
            else:
                results.counts["passes in accepted chains"] += len(trial.chain.steps)
                results.passes.update({pass_name(flag) for step in trial.chain.steps for flag in step.flags})
        for target in self.options.targets:
            faults = self.execute(list(accepted.values()), target)
            for seed, trial in list(accepted.items()):
                if not (fault := faults.get(trial.name)):
                    results.counts[f"right on {target}"] += 1
                elif fault.kind in ("unsupported", "kept"):
                    results.counts[f"{fault.kind} on {target}"] += 1
                elif all(seed != other for other, _, _ in results.faults):
                    results.faults.append((seed, trial.chain, fault))
        self.server.stop()
        return results

    def replay(self, chain, target):
        """The fault that `chain` shows, if any."""
        def apply_steps():
            for step in chain.steps:
                if trial.apply(step):
                    return
            trial.lower()

        try:
            trial = Trial(self.server, chain.kernel, chain.sizes)
            self.examine(trial, apply_steps)
            return self.execute([trial], target).get(trial.name) if target and not trial.refusal else None
        except NoSingleAnswer:
            return None
        except Fault as fault:
            return fault

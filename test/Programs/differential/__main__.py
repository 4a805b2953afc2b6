"""Tests random kernels under random chains of passes against a plain interpreter. See docs/testing.md."""

import argparse
import multiprocessing
import os
import shutil
import sys
import tempfile
from pathlib import Path

# Set before NumPy and the drivers start threads: the work is tiny, and is spread over processes.
os.environ |= {"OPENBLAS_NUM_THREADS": "1", "OMP_WAIT_POLICY": "passive", "LP_NUM_THREADS": "0",
               "MESA_SHADER_CACHE_DISABLE": "true", "GALLIVM_PERF": "nopt", "LP_NATIVE_VECTOR_WIDTH": "128"}

from campaign import Campaign, Results  # noqa: E402
from shrink import lit_test, shrink  # noqa: E402


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chains", type=int, default=200)
    parser.add_argument("--first", type=int, default=0, help="the first seed; each chain has the next")
    parser.add_argument("--seeds", type=int, nargs="+", help="run just these")
    parser.add_argument("--targets", type=lambda text: list(filter(None, text.split(","))), default=["cpu", "vulkan"])
    parser.add_argument("--auto", action="store_true", help="apply --auto-schedule alone")
    parser.add_argument("--collectives", action="store_true", help="draw scans and the like for every seed")
    parser.add_argument("--no-counts", action="store_true", help="compare values alone, which is quicker")
    parser.add_argument("--chip", default="")
    parser.add_argument("--keep", type=Path, help="write the libraries here instead of running them; see kept.py")
    parser.add_argument("--server", default=shutil.which("chain-server") or "build/bin/chain-server")
    parser.add_argument("-j", "--jobs", type=int, default=1)
    parser.add_argument("--batch", type=int, default=40, help="chains in one library")
    parser.add_argument("--patience", type=int, default=10, help="processor seconds that make a step a hang")
    parser.add_argument("--failures", type=Path, help="shrink each failure, and write it here as a lit test")
    parser.add_argument("--plant", choices=["barrier", "bound", "guard"], help="break the lowered code on purpose")
    parser.add_argument("--isl-steps", type=int, default=0, help="make isl give up early; refusals are then fine")
    parser.add_argument("-v", "--verbose", action="store_true", help="list the passes and the refusals")
    return parser.parse_args()


def run_batch(job):
    options, seeds = job
    with tempfile.TemporaryDirectory() as scratch:
        campaign = Campaign(options, scratch)
        results = campaign.run_batch(seeds)
        for seed, chain, fault in results.faults:
            print(f"seed {seed}: {fault.target or 'compiler'}: {str(fault).splitlines()[0]}", flush=True)
            if options.failures:
                suffix, text = lit_test(seed, *shrink(campaign, chain, fault))
                options.failures.mkdir(parents=True, exist_ok=True)
                (options.failures / f"seed-{seed}{suffix}").write_text(text)
        campaign.server.stop()
    results.counts["faults"] = len(results.faults)
    return results.counts, results.passes, results.refusals


def main():
    options = parse_options()
    seeds = options.seeds or range(options.first, options.first + options.chains)
    jobs = [(options, seeds[at:at + options.batch]) for at in range(0, len(seeds), options.batch)]
    total = Results()
    with multiprocessing.Pool(options.jobs) as pool:
        for done, parts in enumerate(pool.imap_unordered(run_batch, jobs), 1):
            for table, part in zip((total.counts, total.passes, total.refusals), parts, strict=True):
                table.update(part)
            if done % 25 == 0:
                print(dict(total.counts), file=sys.stderr, flush=True)
    for table in (total.refusals, total.passes) if options.verbose else ():
        print("".join(f"{n:7} {what}\n" for what, n in table.most_common()))
    print("".join(f"{n:7} {what}\n" for what, n in sorted(total.counts.items())), end="")
    return total.counts["faults"] > 0


if __name__ == "__main__":
    sys.exit(main())

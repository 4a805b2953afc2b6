#!/usr/bin/python3
"""Takes the value cases of the conformance suite to the back ends that its own runner does not reach.

docs/targets.md says what each check shows. The exit status is 1 if any case fails.
"""

import argparse
import importlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
TIMEOUT = 1800
BATCH = 30
# Debian's HIP headers want a macro that clang no longer defines.
COMPILERS = {
    "cuda-source": ("kernel.cu", "nvcc -arch=sm_90 -c"),
    "hip-source": ("kernel.hip", "clang++-22 --offload-arch=gfx90a --rocm-path=/usr -nogpulib -fsyntax-only "
                                 "-D__AMDGCN_WAVEFRONT_SIZE=64"),
}
SPIRV_MAGIC = b"\x03\x02\x23\x07"


class Failure(Exception):
    pass


def run(*command: object) -> str:
    """Returns what the command says on standard error."""
    try:
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace",
                              timeout=TIMEOUT, check=False)
    except (subprocess.TimeoutExpired, FileNotFoundError) as error:
        raise Failure(error) from None
    if done.returncode:
        said = (done.stderr + done.stdout).strip()
        raise Failure(f"{Path(str(command[0])).name} exited with {done.returncode}: {said[:600]}")
    return done.stderr


@dataclass
class Job:
    """A case, and its kernel after the case's passes."""

    case: Any
    tools: Any
    kernel: Path

    def compile(self, name: str, *flags: str) -> Path:
        output = self.kernel.with_name(name)
        run(self.tools.bin_dir / "loopy-compile", self.kernel, *flags, "-o", output)
        return output

    def check_values(self, library: Path, *wrapper: str) -> str:
        """Runs the library on the case's inputs, and returns what it says on standard error."""
        work = library.with_suffix("")
        work.mkdir()
        flags = importlib.import_module("tools").run_flags(self.case, work)
        said = run(*wrapper, self.tools.bin_dir / "loopy-run", library, *flags)
        load = importlib.import_module("numpy").load
        outputs = {path.stem: load(path) for path in (work / "out").glob("*.npy")}
        importlib.import_module("verdict").check_values(self.case, outputs)
        return said


def compile_for_amd(chip: str, job: Job) -> None:
    job.compile(f"{chip}.so", "--target=hip", f"--chip={chip}")


def run_emitted_c(target: str, job: Job) -> None:
    job.check_values(job.compile(f"{target}.so", f"--target={target}"))


def compile_offload(target: str, job: Job) -> None:
    job.compile(f"{target}-nvptx.so", f"--target={target}", "--chip=sm_80")


def emit_source(language: str, job: Job) -> None:
    """`build_sources` does the rest of the check."""
    job.compile(COMPILERS[f"{language}-source"][0], f"--emit={language}")


def build_sources(compiler: str, sources: list[Path]) -> dict[Path, str]:
    """Returns the failures. Reading the headers takes most of the time, so the sources share one file at first."""
    includes, bodies = [], []
    for number, source in enumerate(sources):
        head, _, body = source.read_text().partition("#include <stdlib.h>\n")
        includes.append(head + "#include <stdlib.h>\n")
        bodies.append(f"namespace case{number} {{\n" + body.replace('extern "C" ', "") + "}\n")
    batch = sources[0].with_stem("batch")
    batch.write_text("".join(includes + bodies))
    try:
        run(*compiler.split(), batch if len(sources) > 1 else sources[0], "-o", batch.with_suffix(".o"))
    except Failure as failure:
        if len(sources) == 1:
            return {sources[0]: str(failure)}
        half = len(sources) // 2
        return build_sources(compiler, sources[:half]) | build_sources(compiler, sources[half:])
    return {}


def find_races(job: Job) -> None:
    library = job.compile("races.so", "--target=opencl")
    if said := job.check_values(library, "oclgrind", "--data-races", "--check-api").strip():
        raise Failure(said[:600])


def find_modules(library: Path) -> Iterator[bytes]:
    """The SPIR-V in a library. Its description gives the sizes, in the order in which the modules are stored."""
    contents = library.read_bytes()
    description = re.search(rb'\{"version":[^\0]*', contents)
    if not description:
        raise Failure(f"{library.name} has no description")
    sizes = [image["bytes"] for image in json.loads(description[0])["images"]
             if image["name"] in ("module", "spirv")]
    if 0 in sizes:
        raise Failure(f"{library.name} holds source alone")
    starts = [found.start() for found in re.finditer(SPIRV_MAGIC, contents) if found.start() % 16 == 0]
    if len(starts) != len(sizes):
        raise Failure(f"{library.name} holds {len(starts)} SPIR-V modules, not {len(sizes)}")
    return (contents[start:start + size] for start, size in zip(starts, sizes, strict=True))


def validate_spirv(target: str, environment: str, job: Job) -> None:
    """A library's modules differ from the emitted one in their tables, grids and atomics."""
    paths = [job.compile(f"{target}.spv", f"--target={target}", "--emit=spirv")]
    for module in find_modules(job.compile(f"{target}.so", f"--target={target}")):
        paths.append(job.kernel.with_name(f"{target}{len(paths)}.spv"))
        paths[-1].write_bytes(module)
    for path in paths:
        run("spirv-val", "--target-env", environment, path)


CHECKS: dict[str, Callable[[Job], None]] = {
    **{chip: partial(compile_for_amd, chip) for chip in ("gfx90a", "gfx942", "gfx1100")},
    **{target: partial(run_emitted_c, target) for target in ("c", "openmp", "openmp-target", "openacc")},
    **{f"{target}-nvptx": partial(compile_offload, target) for target in ("openmp-target", "openacc")},
    **{f"{language}-source": partial(emit_source, language) for language in ("cuda", "hip")},
    "races": find_races,
    "spirv-vulkan": partial(validate_spirv, "vulkan", "vulkan1.2"),
    # The validator's OpenCL environments know no extensions, such as the one for 64-bit atomics.
    "spirv-opencl": partial(validate_spirv, "opencl", "spv1.0"),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", help=f"all by default: {', '.join(CHECKS)}")
    parser.add_argument("--group", action="append", help="only this group; by default all, but sync for races")
    parser.add_argument("-k", default="", metavar="REGEX", help="only cases whose name matches")
    parser.add_argument("--suite", type=Path, default=ROOT / "test/Conformance")
    parser.add_argument("--bin", type=Path, default=ROOT / "build/bin", help="the folder of the commands")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep each case's files in DIR/NAME")
    parser.add_argument("-j", type=int, default=os.cpu_count(), help="cases at a time")
    args = parser.parse_args()
    if unknown := [name for name in args.checks if name not in CHECKS]:
        parser.error(f"there is no check '{unknown[0]}'")
    if not (args.suite / "run.py").is_file():
        parser.error(f"there is no conformance suite in {args.suite}")
    return args


def run_case(args: argparse.Namespace, folder: Path, case: Any) -> dict[str, str | None]:
    """Maps each check that applies to the case to its failure, if any."""
    names = [name for name in args.checks or CHECKS if name != "races" or args.group or case.group == "sync"]
    failures = (Failure, importlib.import_module("verdict").Failure)
    tools = importlib.import_module("tools").Tools(args.bin.resolve(), "cpu", TIMEOUT)
    work = folder / case.name
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    job = None
    results: dict[str, str | None] = {}
    for name in names:
        try:
            job = job or Job(case, tools, tools.transform(case, work))
            CHECKS[name](job)
            results[name] = None
        except failures as failure:
            results[name] = str(failure)
    return results


def main() -> int:
    args = parse_arguments()
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(args.suite))
    cases = [case for case in importlib.import_module("case").load(args.suite / "cases")
             if case.expect and re.search(args.k, case.name) and (not args.group or case.group in args.group)]
    passed: dict[str, list[str]] = {}
    tried: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(args.j) as pool:
        folder = args.keep or Path(scratch)
        for case, results in zip(cases, pool.map(partial(run_case, args, folder), cases), strict=True):
            for check, failure in results.items():
                tried[check] += 1
                passed.setdefault(check, []).extend([case.name] * (failure is None))
                if failure is not None:
                    print(f"FAIL {check} {case.name}: {failure}", flush=True)
        for check, (file, compiler) in COMPILERS.items():
            sources = [folder / name / file for name in passed.get(check, [])]
            batches = [sources[start:start + BATCH] for start in range(0, len(sources), BATCH)]
            for failures in pool.map(partial(build_sources, compiler), batches):
                for source, failure in failures.items():
                    passed[check].remove(source.parent.name)
                    print(f"FAIL {check} {source.parent.name}: {failure}", flush=True)
    print(", ".join(f"{check} {len(passed[check])}/{count}" for check, count in tried.items()) or "no case matches")
    return int(not tried or any(len(passed[check]) < count for check, count in tried.items()))


if __name__ == "__main__":
    sys.exit(main())

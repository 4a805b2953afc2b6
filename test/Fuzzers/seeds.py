"""seeds.py READER FOLDER: writes a fuzzer's first inputs and its dictionary, mostly from the tests."""

import io
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np

TESTS = Path(__file__).resolve().parent.parent


def cases(suffix, comment):
    for path in sorted(TESTS.rglob(f"*{suffix}")):
        for case in path.read_bytes().split(comment + b" -----"):
            yield re.sub(rb"(?m)^\s*" + comment + rb" .*\n", b"", case).strip() + b"\n"


def knl():
    return cases(".knl", b"#")


def dialect():
    command = TESTS.parent / "build/bin/loopy-opt"
    yield from cases(".mlir", b"//")
    for at, source in enumerate(knl()):
        flags = [[], ["--mlir-print-op-generic"], ["--linearize"], ["--linearize", "--mlir-print-op-generic"]][at % 4]
        if source.startswith(b"kernel"):
            yield subprocess.run([command, *flags], input=source, capture_output=True).stdout


def match():
    return [b"id:fetch* and not writes:a", b"(tag:x or iname:i) and reads:[a-c]", b"in_kernel:sc?le", b"id:[!x]*a*a"]


def npy():
    for at, dtype in enumerate(["<f4", ">f8", "<c8", ">c16", "|b1", "|i1", ">u2", "<i8", "<f2", "<U3", "O"]):
        array = np.arange(6).reshape([(6,), (2, 3), (1, 2, 3)][at % 3]).astype(dtype)
        for order, version in ("C", 1), ("F", 2), ("F", 3):
            stream = io.BytesIO()
            np.lib.format.write_array(stream, array.copy(order), (version, 0))
            yield stream.getvalue()


def main(reader, folder):
    seeds = [seed for seed in globals()[reader]() if 0 < len(seed) <= 4096]
    for at, seed in enumerate(seeds):
        Path(folder, "corpus", f"seed-{at}").write_bytes(seed)
    words = Counter(word for seed in seeds for word in set(re.findall(rb"[A-Za-z_][\w.]{1,30}[:=(]?", seed)))
    numbers = [str(2**bits + step).encode() for bits in (31, 32, 63, 64) for step in (-1, 0)]
    Path(folder, "words").write_bytes(b"".join(b'"%s"\n' % w for w in [*dict(words.most_common(400)), *numbers]))


main(*sys.argv[1:])

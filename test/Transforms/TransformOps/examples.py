# Every transformation has an op, which does to the pass's example what the pass does.
# RUN: env PYTHONPATH=%source/scripts %python %s

import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor

import reference

groups = reference.read_groups()
passes = {entry.flag: entry for entries in groups.values() for entry in entries}
transformations = [
    entry
    for file, entries in groups.items()
    for entry in entries
    if entry.has_op or (file.parent.name == "Transforms" and not entry.flag.startswith("print-"))
]
ANY, KERNEL = "!transform.any_op", '!transform.op<"loopy.kernel">'


def opt(*words):
    return subprocess.run(["loopy-opt", *words], text=True, stdout=subprocess.PIPE, check=True).stdout


def script(flags):
    lines = []
    for step, word in enumerate(flags):
        flag, _, text = word[2:].partition("=")
        options, kernels = reference.as_transform_op(passes[flag], text)
        for k, name in enumerate(kernels):
            lines.append(f'%k{step}_{k} = transform.loopy.match %root ["{name}"] : ({ANY}) -> {KERNEL}')
        if kernels:
            handles = ", ".join(f"%k{step}_{k}" for k in range(len(kernels)))
            lines.append(f"%t{step} = transform.merge_handles {handles} : {KERNEL}")
        target, kind = (f"%t{step}", KERNEL) if kernels else ("%root", ANY)
        lines.append(f"{passes[flag].op} {target}{options} : ({kind}) -> ()")
    head = f"transform.named_sequence @__transform_main(%root: {ANY} {{transform.readonly}}) {{"
    return "\n".join(["module attributes {transform.with_named_sequence} {", head, *lines, "transform.yield } }"])


def compare(entry):
    example = reference.read_example(entry.flag)
    flags = [word for word in example.flags if word[2:].partition("=")[0] in passes]
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
        print(script(flags), file=file, flush=True)
        preload = f"--transform-preload-library=transform-library-paths={file.name}"
        by_op = opt(example.path, preload, "--transform-interpreter")
    assert by_op == opt(example.path, *flags), entry.op


with ThreadPoolExecutor(2) as pool:
    list(pool.map(compare, transformations))

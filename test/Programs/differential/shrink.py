"""Shrinks a failing chain, and writes it as a lit test."""

import shlex
from dataclasses import replace

from model import Assignment, Loop, kernel_text


def simpler_expressions(expr):
    if expr.op in ("load", "rule"):
        return
    if expr.op in ("scan", "fetch"):
        return
    if expr.op != "reduce":
        yield from (arg for arg in expr.args if arg.dtype == expr.dtype)
    elif expr.loop.constraints or expr.loop.joined:
        yield replace(expr, loop=replace(expr.loop, constraints=(), joined=False))
    for at, arg in enumerate(expr.args):
        for simpler in simpler_expressions(arg):
            yield replace(expr, args=(*expr.args[:at], simpler, *expr.args[at + 1:]))


def simpler_nodes(node):
    if isinstance(node, Loop):
        yield from (replace(node, body=body) for body in simpler_bodies(node.body) if body)
        if node.constraints:
            yield replace(node, constraints=())
        if node.joined:
            yield replace(node, joined=False)
    elif isinstance(node, Assignment):
        if node.condition:
            yield replace(node, condition=None)
        if not node.atomic and not node.second:
            yield from (replace(node, value=arg) for arg in node.value.args
                        if node.value.op not in ("load", "rule", "reduce", "real") and arg.dtype != "bool")
            yield from (replace(node, value=value) for value in simpler_expressions(node.value))


def simpler_bodies(nodes):
    for at in reversed(range(len(nodes))):
        yield nodes[:at] + nodes[at + 1:]
    for at, node in enumerate(nodes):
        yield from ((*nodes[:at], simpler, *nodes[at + 1:]) for simpler in simpler_nodes(node))


def fewer_steps(chain):
    for at in reversed(range(bool(chain.kernel.cut), len(chain.steps))):
        yield replace(chain, steps=chain.steps[:at] + chain.steps[at + 1:])


def simpler_kernels(chain):
    for body in simpler_bodies(chain.kernel.body):
        if body and (not chain.kernel.cut or len(body) == len(chain.kernel.body)):
            yield replace(chain, kernel=replace(chain.kernel, body=body))


def fewer_sizes(chain):
    if len(chain.sizes) > 1:
        yield from (replace(chain, sizes=(sizes,)) for sizes in sorted(chain.sizes, key=lambda s: sum(s.values())))


def shrink(campaign, chain, fault):
    """Takes each simplification that keeps the kind of fault."""
    for candidates in (fewer_steps, simpler_kernels, fewer_steps, fewer_sizes):
        tried = 0
        while (candidate := next(iter(list(candidates(chain))[tried:]), None)):
            found = campaign.replay(candidate, fault.target)
            if found and found.kind == fault.kind:
                chain, fault = candidate, found
            else:
                tried += 1
    return chain, fault


def array_text(array):
    return f"np.array({array.ravel().tolist()}, np.{array.dtype}).reshape({array.shape})".replace("inf", "np.inf")


def lit_test(seed, chain, fault):
    """A Python test if there are values to compare, and else a kernel file. Returns its suffix too."""
    flags = [flag for step in chain.steps for flag in step.flags]
    source = kernel_text(chain.kernel)
    header = "".join(f"# {line}\n" for line in f"Seed {seed}: {fault}".splitlines()[:20])
    if not fault.run:
        command = f"loopy-compile --target={fault.target}" if fault.target else "loopy-opt"
        sizes = ",".join(f"{key}:{value}" for key, value in chain.sizes[0].items())
        last = ([f"--print-kernel-stats=params={sizes} count-within-subscripts=false"] if "count" in fault.kind
                else [] if fault.target else ["--lower-to-scf"])
        return ".knl", f"{header}# RUN: {command} %s {shlex.join(flags + last)} -o /dev/null\n\n{source}"
    fixed = {step.effect[1] for step in chain.steps if step.effect[:1] == ("restrict",) and not step.effect[2]}
    inputs = [f"{key}={value}" for key, value in fault.run.sizes.items() if key not in fixed]
    inputs += [f"{key}={array_text(array)}" for key, array in fault.run.inputs.items()]
    outputs = [f"{key}={array_text(array)}" for key, array in fault.run.outputs.items()
               if (array != fault.run.inputs[key]).any() or key[0] in "yzhq"]
    separator = ",\n    "
    return ".py", (
        f'{header}# RUN: %python %s\n\nimport kernels\nimport numpy as np\n\nsource = """\n{source}"""\n'
        f"passes = [\n    {separator.join(map(repr, flags))}]\n"
        f'outputs = kernels.run(\n    source, passes, "{fault.target}",\n    {separator.join(inputs)})\n'
        f"kernels.expect(\n    outputs,\n    {separator.join(outputs)})\n")

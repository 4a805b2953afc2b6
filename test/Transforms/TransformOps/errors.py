# The diagnostics of the transform ops, each at the op's line.
# RUN: %python %s

import subprocess

TEXT = """
!any = !transform.any_op
!kernel = !transform.op<"loopy.kernel">
!iname = !transform.op<"loopy.iname">
module attributes {transform.with_named_sequence} {
  loopy.kernel @f {
    %i = loopy.iname
    loopy.domain (%i) "{ [i] : 0 <= i < 8 }"
    %idle = loopy.instruction within(%i) {
    }
  }
  module {}
  transform.named_sequence @__transform_main(%root: !any {transform.readonly}) {
    %f, %i = transform.loopy.match %root ["f", "i"] : (!any) -> (!kernel, !iname)
    STEPS
    transform.yield
  }
}
"""
SPLIT = "transform.loopy.split_iname %f (iname = %i, inner_length = 2) : (!kernel, !iname) -> "


def split(options, types=""):
    return f"transform.loopy.split_iname %f ({options}) : (!kernel{types}) -> ()"


def find(name):
    return f'%op = transform.structured.match ops{{["{name}"]}} in %root : (!any) -> !any '


CASES = [
    (split("inner_lenght = 2"), "has no option 'inner_lenght'", "did you mean 'inner_length'"),
    (split("iname = 1, iname = 2"), "the option 'iname' is given twice"),
    (split('inner_length = "2"'), "the option 'inner_length' takes an integer"),
    (split("inner_length = %i", ", !iname"), "the option 'inner_length' takes an integer"),
    (split("slabs = [[0]]"), "takes a list of integers"),
    (split("do_tagged_check = 1"), "takes true or false"),
    (split("iname = f32"), "takes strings, numbers or handles"),
    (split('kernel = "f"'), "the target takes the place of the option 'kernel'"),
    (split('iname = "\'\\""'), "has no iname"),
    (split('iname = "k", inner_length = 2'), "no iname 'k'", ":6:3: note: when applied here"),
    ("%new = " + SPLIT + "!any", "does not say what it holds"),
    ("%new:3 = " + SPLIT + "(!iname, !iname, !iname)", "3 results for inames, but the transformation created 2"),
    (SPLIT + "() " + SPLIT + "()", "the option 'iname' has an empty handle for the kernel 'f'"),
    ('"transform.loopy.linearize"(%f) : (!kernel) -> ()', "the dictionary 'options' is missing"),
    ("transform.loopy.linearize %i : (!iname) -> ()", "must be a kernel or a module, not 'loopy.iname'"),
    (find("func.func") + "transform.loopy.linearize %op : (!any) -> ()", "the target handle is empty"),
    (find("builtin.module") + "transform.loopy.linearize %op : (!any) -> ()", "the target module has no kernels"),
    (find("loopy.domain") + split("iname = %op", ", !any"), "cannot take a handle to 'loopy.domain'"),
    (
        "%p = transform.param.constant f32 -> !transform.any_param " + split("iname = %p", ", !transform.any_param"),
        "the option 'iname' cannot take f32",
    ),
    (
        "%p = transform.param.constant 1 -> !transform.any_param "
        "transform.loopy.linearize %p : (!transform.any_param) -> ()",
        "the target must be a handle",
    ),
    ('%a = transform.loopy.match %f ["i", "j"] : (!kernel) -> !iname', "2 patterns, but 1 results"),
    ('%a = transform.loopy.match %f ["ii"] : (!kernel) -> !iname', "no iname matches 'ii'", "did you mean 'i'"),
    ('%a = transform.loopy.match %f ["id:x and"] : (!kernel) -> !transform.op<"loopy.instruction">', "id:x and"),
]

for steps, *expected in CASES:
    text = TEXT.replace("STEPS", steps)
    done = subprocess.run(["loopy-opt", "--transform-interpreter"], input=text, text=True, capture_output=True)
    assert done.returncode == 1 and done.stderr.startswith("<stdin>:15:"), (steps, done.stderr)
    messages = "\n".join(line for line in done.stderr.splitlines() if line.startswith("<stdin>"))
    assert all(part in messages for part in expected), (steps, done.stderr)

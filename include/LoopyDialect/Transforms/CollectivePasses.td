// Transformations that make sequential updates parallel.

include "LoopyDialect/Transforms/OptionKinds.td"

def ConvertToScan : Loopy_Transformation<"convert-to-scan", [
  Text<"iname", "iname", "The loop to scan along; by default any that allows it">,
  within
]> {
  let summary = "Turn running totals and triangular reductions into scans";
  let description = [{
    Each of these becomes a `scan` along `i`, which takes linear work, and whose
    loop can then be split and given any tags.

    | form | needs |
    | --- | --- |
    | `t = t + x[i]` in a loop that also reads `t` | Nothing else in the loop writes `t`. A condition on the update is fine. |
    | `y[i] = y[i - 1] + x[i]` | The read sees what the previous iteration stored. |
    | `sum(j, x[j])` with `j <= i` or `j < i` | Each iteration has the terms of the one before it. |

    Products, minima, maxima and bitwise operators work too, and a triangular
    reduction may be of any kind. Other inames tell rows apart, each of which has
    its own scan. A running total that is not reset between rows is scanned along
    those as well.
  }];
}

def PrivatizeAtomics : Loopy_Transformation<"privatize-atomics", [
  Text<"varName", "var-name", "The array that is updated atomically">,
  Names<"inames", "inames",
        "The inames whose iterations get a copy each; by default the updates' group inames">,
  Text<"temporaryName", "temporary-name", "The name of the copy; by default `NAME_copy`">,
  within
]> {
  let summary = "Give an atomic array a copy for each group or work-item";
  let description = [{
    The updates go to a temporary, which `NAME_clear` first fills with the
    neutral element. `NAME_combine` then updates the array once with each element
    that has changed. The copy is local, and the group's work-items share the
    clearing and combining. If `inames` has a local iname, the copy is private.

    The updates must all add, multiply, or take a minimum, a maximum or one
    bitwise operator, and none may keep the old value. On a CPU, a group is run by
    one thread, whose updates of the copy are plain ones.
  }];
}

def UseSinglePassScans : Loopy_Transformation<"use-single-pass-scans", []> {
  let summary = "Let the groups of a scan wait for each other, to read the terms once";
  let description = [{
    A scan along a group axis normally takes three launches, and reads its terms
    twice. With this, each group publishes its total and waits for those before
    it, after a short launch that clears them. Results still repeat bit for bit.

    It applies to a scan of integers or reals along one group iname, then a local
    one, and then any others, with up to 64 terms for each work-item. Any other
    inames of the instruction must be group inames. Other scans stay as they are.

    It relies on groups starting in their order, so only the targets `cuda` and
    `cpu` follow it. The others and emitted source ignore it, unless the scan has
    already been realized. A `.knl` file does not keep it.
  }];
}

// Transformations of reductions.

include "LoopyDialect/Transforms/OptionKinds.td"

def RealizeReduction : Loopy_Transformation<"realize-reduction", [
    ListOption<"insnIdFilter", "insn-id-filter", "std::string",
               "Realize only the outermost reductions of these instructions">,
    Option<"unknownTypesOk", "unknown-types-ok", "bool", "true",
           "Has no effect, since every type is known">,
    Option<"automagicScansOk", "automagic-scans-ok", "bool", "false",
           "First turn into scans the triangular reductions that allow it">]> {
  let summary = "Turn reductions into accumulators and plain instructions";
  let description = [{
    A reduction over `k` in the instruction `ID` becomes the private temporary
    `acc_k`, and the instructions `ID_k_init` and `ID_k_update`. `ID` then reads
    the accumulator. Lowering does this by itself; the pass is for schedules that
    go on to transform the parts. Scans are realized with the reductions.

    `simul_reduce`s share the loop of their iname, and so does a reduction whose
    iname other instructions are within. Other reductions over one iname get a
    copy of it each. An `ilp` or `vec` iname that is reduced over is unrolled.

    Over local axes, each work-item accumulates its share and a
    `loopy.group_reduce` combines them. Over group axes, each group stores its
    result in a global temporary, and a second launch combines those.
  }];
}

class SplitReductionPass<string flag> : Loopy_Transformation<flag, [
    ListOption<"inames", "inames", "std::string",
               "The inames that get a reduction of their own">,
    Option<"within", "within", "std::string", "",
           "The instructions to change; by default all">]>;

def SplitReductionInward : SplitReductionPass<"split-reduction-inward"> {
  let summary = "Move some inames of a reduction to an inner reduction";
  let description = [{
    With `inames=i`, `sum([i, j, k], x)` becomes `sum([j, k], sum(i, x))`.

    If that changes the order of an `argmin` or an `argmax`, its index must grow
    with its inames, so that the first of equal values can still be told. A
    segmented reduction must keep its order, and so must one whose combiner is
    not declared `commutative`.
  }];
}

def SplitReductionOutward : SplitReductionPass<"split-reduction-outward"> {
  let summary = "Move some inames of a reduction to an outer reduction";
  let description = [{
    With `inames=k`, `sum([i, j, k], x)` becomes `sum(k, sum([i, j], x))`. The
    limits are those of `--split-reduction-inward`.
  }];
}

def StageReduction : Loopy_Transformation<"stage-reduction", [
  Text<"iname", "iname", "The one iname of the outer reductions">,
  Names<"storageAxes", "storage-axes",
        "The inames that tell the terms apart; by default those of the instruction, and `iname`">
]> {
  let summary = "Keep the terms of a reduction in a global temporary";
  let description = [{
    For each reduction over `iname` alone, a new instruction `ID_part` stores
    the terms in `INAME_partial`. It is within `iname`, which can then be a group
    axis. The reduction reads them back over `INAME_total`. After
    `--split-reduction-outward` the terms are partial results, and the two
    stages can be scheduled apart.
  }];
}

def FactorReductions : Loopy_Transformation<"factor-reductions", [within]> {
  let summary = "Move factors out of the sums that they do not vary in";
  let description = [{
    Turns `sum(k, a[i] * b[k])` into `a[i] * sum(k, b[k])`, where the sum always
    has a term. That changes rounding, as any new order of a sum does.
  }];
}

def UpdateToReduction : Loopy_Transformation<"update-to-reduction", [
  Text<"insnMatch", "insn-match", "The instructions: an id or a match">,
  Names<"inames", "inames", "The loops to reduce over">
]> {
  let summary = "Turn an update in a loop into one update by a reduction";
  let description = [{
    Turns `t = t + e` within the inames into `t = t + sum(inames, e)` outside
    them. Products, minima and maxima work too. Nothing else in those loops may
    use `t`.
  }];
}

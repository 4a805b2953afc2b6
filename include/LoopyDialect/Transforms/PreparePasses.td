// The stages before lowering, as passes.

include "LoopyDialect/Transforms/PassBase.td"

def PrepareKernel : Loopy_Transformation<"prepare-kernel"> {
  let summary = "Settle what the schedule leaves open";
  let description = [{
    Inlines calls, expands rules, assigns `l.auto` axes, realizes reductions and
    gives each temporary an address space. A private temporary gets an axis for
    each `ilp` or `vec` iname that it is written in; if its value flows from one
    iteration of such an iname to another, the iname becomes `unr` instead.
    Lowering runs this stage by itself.
  }];
}

def Linearize : Loopy_Transformation<"linearize"> {
  let summary = "Order the instructions into loops and launches, with barriers";
  let description = [{
    Prepares the kernel and adds its `loopy.schedule`. It does not check the
    kernel. Lowering runs this stage by itself, and keeps a schedule that is
    already there.
  }];
}

// The passes that label, order, move and remove instructions.

include "LoopyDialect/Transforms/OptionKinds.td"

defvar insnMatch = Text<"insnMatch", "insn-match", "The instructions to change">;

def TagInstructions : Loopy_Transformation<"tag-instructions", [
  Text<"newTag", "new-tag", "The tag to add">, within
]> {
  let summary = "Label instructions";
  let description = [{
    Later passes select them with `tag:NAME`.
  }];
}

def SetInstructionPriority : Loopy_Transformation<"set-instruction-priority", [
  insnMatch, Option<"priority", "priority", "int64_t", "0", "The priority; higher runs earlier">
]> {
  let summary = "Say which instructions run first";
  let description = [{
    Of the instructions whose dependencies are met, the one with the highest
    priority runs next. A loop has the highest priority of its instructions.
  }];
}

def AddDependency : Loopy_Transformation<"add-dependency", [
  insnMatch, Text<"dependsOn", "depends-on", "The instructions that run first: an id or a match">
]> {
  let summary = "Order instructions";
  let description = [{
    A dependency holds in each iteration of the loops that the two share. It is
    refused if it makes a cycle, or moves a read to another write.
  }];
}

def AddNosync : Loopy_Transformation<"add-nosync", [
  Text<"scope", "scope", "The memory that is meant: local, global or any">,
  Text<"source", "source", "The earlier instructions: an id or a match">,
  Text<"sink", "sink", "The later instructions: an id or a match">,
  Switch<"bidirectional", "bidirectional", "Mark the sources as well as the sinks">,
  Switch<"force", "force", "Mark pairs without a dependency or a conflict of groups too">,
  Switch<"emptyOk", "empty-ok", "Succeed even if no pair is marked">
]> {
  let summary = "Declare that accesses need no synchronization";
  let description = [{
    The pairs get no barrier and no race check. A pair that is marked in both
    directions needs no dependency either. It is taken at its word.
  }];
}

def AddBarrier : Loopy_Transformation<"add-barrier", [
  Text<"insnBefore", "insn-before", "The instructions that the barrier waits for">,
  Text<"insnAfter", "insn-after", "The instructions that wait for the barrier">,
  Text<"idBasedOn", "id-based-on", "The barrier's id; by default g_barrier or l_barrier">,
  Names<"tags", "tags", "The barrier's tags">,
  Text<"synchronizationKind", "synchronization-kind", "global or local", "global">,
  Text<"memKind", "mem-kind", "The memory that a local barrier is for: global or local">,
  Names<"withinInames", "within-inames", "The loops around the barrier">
]> {
  let summary = "Put a barrier between instructions";
  let description = [{
    A global barrier ends one launch and starts the next. A local one waits for
    the work group.
  }];
}

def RemoveInstructions : Loopy_Transformation<"remove-instructions", [
  Names<"insnIds", "insn-ids", "A list of ids, or a match if it holds a colon">
]> {
  let summary = "Erase instructions";
  let description = [{
    What depended on them depends on their dependencies, so the rest keep their
    order. It is taken at its word.
  }];
}

def AddInamesToInsn : Loopy_Transformation<"add-inames-to-insn", [
  Names<"inames", "inames", "The inames to add">, insnMatch
]> {
  let summary = "Repeat instructions in further loops";
  let description = [{
    It is refused if repeating them changes the result, as with an increment, or
    if the loop skips a point at which they must run.
  }];
}

def RemoveInamesFromInsn : Loopy_Transformation<"remove-inames-from-insn", [
  Names<"inames", "inames", "The inames to remove">, insnMatch
]> {
  let summary = "Hoist instructions out of loops";
  let description = [{
    It is refused if they use one of the inames, or if running them once changes
    the result.
  }];
}

def AddInamesForUnusedHwAxes : Loopy_Transformation<"add-inames-for-unused-hw-axes", [within]> {
  let summary = "Make instructions use every hardware axis";
  let description = [{
    An instruction that lacks an axis is put within that axis' iname. Where the
    axis has several inames, or its work-items share what the instruction
    writes, the instruction is marked `partial` instead: it then runs once for
    each copy of what it writes.
  }];
}

def MarkPartial : Loopy_Transformation<"mark-partial", [within]> {
  let summary = "Let instructions leave hardware axes unused";
  let description = [{
    Gives them the attribute `partial`. Along an axis that it lacks, such an
    instruction runs once for each copy of what it writes.
  }];
}

def ClaimStores : Loopy_Transformation<"claim-stores", [
  Text<"varName", "var-name", "The array whose elements data chooses">,
  Text<"iname", "iname", "The outermost loop around its stores">
]> {
  let summary = "Let a loop of scattered stores run in parallel, with the last still winning";
  let description = [{
    A copy of the loop, with only what computes the subscripts, notes in
    `VAR_claims` the last iteration that stores to each element. Then only that
    iteration stores, so the loop can get a hardware tag once a global barrier
    stands between the two. The loop must not read the array, and one iteration
    must not store to an element twice.
  }];
}

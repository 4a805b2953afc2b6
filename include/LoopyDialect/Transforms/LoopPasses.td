// The passes that reshape loops.

include "LoopyDialect/Transforms/OptionKinds.td"

defvar halves = [
  Text<"outerIname", "outer-iname", "The outer iname's name; by default INAME_outer">,
  Text<"innerIname", "inner-iname", "The inner iname's name; by default INAME_inner">,
  Text<"outerTag", "outer-tag", "The outer iname's tag">,
  Text<"innerTag", "inner-tag", "The inner iname's tag">,
  ListOption<"slabs", "slabs", "int64_t",
             "How many first and last iterations of the outer iname get code of their own">,
  Option<"doTaggedCheck", "do-tagged-check", "bool", "true",
         "Refuse a tagged iname; otherwise a half that is given no tag inherits it">,
  within
];

def SplitIname : Loopy_Transformation<"split-iname", [
  Text<"iname", "iname", "The iname to split">,
  Option<"innerLength", "inner-length", "int64_t", "0", "The length of the inner loop">
] # halves> {
  let summary = "Split a loop into an outer one and an inner one of fixed length";
  let description = [{
    Replaces `iname` by `inner + outer * inner-length`. The two take its place
    in each instruction, reduction and priority. The length need not divide the
    range. With `within`, the other instructions keep the old loop, and that is
    refused if it would reverse a dependence.

    Without `iname`, it is `--auto-schedule`, with `inner-length` as the size of
    a group.
  }];
}

def TagInames : Loopy_Transformation<"tag-inames", [
  Names<"tags", "tags", "Pairs INAME:TAG; an iname may be a glob">,
  Option<"force", "force", "bool", "false", "Replace the tags that the inames have">,
  Option<"ignoreNonexistent", "ignore-nonexistent", "bool", "false",
         "Skip pairs that name no iname">
]> {
  let summary = "Say how loops are carried out";
  let description = [{
    | tag | the loop |
    | --- | --- |
    | `g.N`, `l.N` | runs over axis N of the grid of work groups, or of one group |
    | `l.auto` | takes a free local axis, chosen by stride |
    | `unr` | is unrolled |
    | `unr_hint`, `unr_hint.N` | is left for the back end to unroll |
    | `ilp`, `ilp.seq` | is innermost, unrolled or not, with its own copy of private temporaries |
    | `vec` | runs in the lanes of a vector |
    | `ord` | is sequential and in order |
    | `for` | is sequential, with no tag |
    | `like.INAME` | has the tag of that iname |
    | `unused.g`, `unused.l` | takes the first such axis that no iname has |

    An iname has one tag, and only `l.auto` is replaced without `force`. Tags that
    change the result are refused. Races are judged when the kernel is lowered.
  }];
}

def UntagInames : Loopy_Transformation<"untag-inames", [
  Names<"iname", "iname", "The inames, or globs, whose tags go">
]> {
  let summary = "Make loops sequential again";
  let description = [{
    Removes the tags of the inames. Their slabs stay.
  }];
}

def PrioritizeLoops : Loopy_Transformation<"prioritize-loops", [
  Names<"loopPriority", "loop-priority", "Inames, outermost first">
]> {
  let summary = "Say in which order loops nest";
  let description = [{
    The order holds where the statements leave a choice: a loop that holds more
    statements is outside in any case. All priorities of a kernel together form
    a partial order, and one that contradicts it is refused. So is one that changes
    the result.
  }];
}

def ChunkIname : Loopy_Transformation<"chunk-iname", [
  Text<"iname", "iname", "The iname to split">,
  Option<"numChunks", "num-chunks", "int64_t", "0", "The length of the outer loop">
] # halves> {
  let summary = "Split a loop into a fixed number of consecutive chunks";
  let description = [{
    The lengths of the chunks differ by at most one, and the longer ones come
    first. Unless the iname has constant bounds, its range must be an interval
    that depends on scalar arguments only, and must bound no other iname.
  }];
}

def JoinInames : Loopy_Transformation<"join-inames", [
  Names<"inames", "inames", "The inames to join, the fastest last">,
  Text<"newIname", "new-iname", "The new iname's name; by default I_and_J">,
  Text<"tag", "tag", "The new iname's tag">,
  within
]> {
  let summary = "Replace nested loops by one";
  let description = [{
    The new iname is `i * length(j) + j`, each counted from its lower bound, so
    all inames but the first need a constant bound on their length. An
    instruction that is within only some of them is repeated for the others.
    It is refused if that, or the new order, would change the result.
  }];
}

def MapDomain : Loopy_Transformation<"map-domain", [
  Text<"transformMap", "transform-map", "An isl map from old inames to new ones">
]> {
  let summary = "Replace inames by any one-to-one affine image of them";
  let description = [{
    Skews, shifts, reverses or tiles loops. The map must pair each point of the
    old inames with exactly one point of the new ones. These nest in the order
    of the map's output. If that reverses a dependence, another order of up to
    five inames is tried, and a remark says which; if there is none, the map is
    refused. Instructions within only some of the old inames are treated as by
    `--join-inames`.
  }];
}

def DuplicateInames : Loopy_Transformation<"duplicate-inames", [
  Names<"inames", "inames", "The inames to copy">,
  within,
  Names<"newInames", "new-inames", "The names of the copies; by default INAME_0">,
  Text<"suffix", "suffix", "What to append to the old names instead">,
  Names<"tags", "tags", "Pairs INAME:TAG for the copies, by old or new name">
]> {
  let summary = "Give some instructions loops of their own";
  let description = [{
    The matched instructions move to untagged copies of the inames, which
    distributes the loop. It is refused if that would reverse a dependence, as
    when a scalar carries a value from one part to the other;
    `--privatize-temporaries-with-inames` makes an array of such a scalar.
  }];
}

defvar renaming = [
  Text<"newIname", "new-iname", "The new name">,
  Switch<"existingOk", "existing-ok", "Fuse with the iname of that name, if there is one">,
  within,
  Switch<"raiseOnDomainMismatch", "raise-on-domain-mismatch",
         "Refuse to fuse inames with different ranges", "true">
];

def RenameIname : Loopy_Transformation<"rename-iname",
  [Text<"oldIname", "old-iname", "The iname to rename">] # renaming # [
  Switch<"preserveTags", "preserve-tags", "Give the new iname the tag of the old one", "true">
]> {
  let summary = "Rename an iname, or fuse its loop with another";
  let description = [{
    With `existing-ok`, the instructions move into the loop of that name. It is
    refused if they would then run over other points, or if a dependence would
    be reversed. The old iname is erased once nothing uses it.
  }];
}

def RenameInames : Loopy_Transformation<"rename-inames",
  [Names<"oldInames", "old-inames", "The inames to rename">] # renaming> {
  let summary = "Fuse several loops into one";
  let description = [{
    Does what `--rename-iname` does to each of the inames, except that their
    tags are dropped.
  }];
}

def RemoveUnusedInames : Loopy_Transformation<"remove-unused-inames", [
  Names<"inames", "inames", "The inames to consider; by default all">
]> {
  let summary = "Erase inames that no instruction needs";
  let description = [{
    What their constraints implied for the other inames of a domain still holds.
  }];
}

defvar privatizing = [
  Names<"privatizingInames", "privatizing-inames", "The inames of the axes">,
  Names<"onlyVarNames", "only-var-names", "The temporaries to change; by default all that fit">
];

def PrivatizeTemporariesWithInames
    : Loopy_Transformation<"privatize-temporaries-with-inames", privatizing> {
  let summary = "Give each iteration its own element of a temporary";
  let description = [{
    A temporary that is written within the inames gets a further last axis for
    each of them, so that the loops can be distributed or interchanged. It is
    refused if a value may pass from one iteration to another, or out of the
    loop.
  }];
}

def UnprivatizeTemporariesWithInames
    : Loopy_Transformation<"unprivatize-temporaries-with-inames", privatizing> {
  let summary = "Drop the axes of temporaries that an iname subscripts";
  let description = [{
    Undoes `--privatize-temporaries-with-inames`. Every access must have the
    iname as its subscript on that axis, and each iteration must write what it
    reads.
  }];
}

def BlockLoops : Loopy_Transformation<"block-loops", [
  Names<"inames", "inames", "The loops of one nest to block; by default each nest's outer loops">,
  Names<"sizes", "sizes", "One size for all loops or one for each: 32, 64:8 for two levels, "
                          "or ? for an argument; by default 32">,
  Switch<"innermost", "innermost", "Without 'inames', block a nest's innermost loop too">,
  Switch<"parallel", "parallel", "Run the outermost blocks over group axes where they may", "true">
]> {
  let summary = "Tile loop nests, at one or more levels";
  let description = [{
    Each blocked iname `i` gets the loops `i_block`, `i_block2` and so on, which
    go outside the loops over the points. With constant sizes those are called
    `i_inner`, and the last block of each level has code of its own. A size `?`
    becomes the argument `i_block_size`, which `loopy-run --tune` searches.

    Up to three block loops that carry no dependence get group axes, with global
    barriers around the nest where it needs them. A nest in which a dependence
    runs backwards along a blocked loop is refused. Without `inames`, outer
    loops that prevent blocking, such as a time loop, are left outside.
  }];
}

def FixParameters : Loopy_Transformation<"fix-parameters", [
  Names<"values", "values", "Pairs NAME:NUMBER">,
  Text<"within", "within", "The instructions whose expressions change; by default all">
]> {
  let summary = "Replace scalar arguments by constants";
  let description = [{
    Domains, shapes, assumptions and expressions get the value, in the type of
    the argument, which leaves the signature. It stays there if `within` leaves
    a use of it, or if the kernel is called. A value that contradicts an
    assumption is refused. Functions change only if `kernel` names them.
  }];
}

def Assume : Loopy_Transformation<"assume", [
  Text<"assumptions", "assumptions", "Constraints on scalar arguments, in isl syntax">
]> {
  let summary = "State a fact about the arguments";
  let description = [{
    Bounds, guards and checks rely on it, and each launch checks it. A fact that
    contradicts the earlier ones is refused.
  }];
}

def ToBatched : Loopy_Transformation<"to-batched", [
  Text<"nbatches", "nbatches", "The number of batches, or the name of an argument for it">,
  Names<"batchVaryingArgs", "batch-varying-args", "The variables that differ between batches">,
  Text<"batchInamePrefix", "batch-iname-prefix", "The new iname's name", "ibatch">,
  Switch<"sequential", "sequential", "Tag the iname 'ord', and let the batches share temporaries">
]> {
  let summary = "Run a kernel for each of many inputs";
  let description = [{
    Puts every instruction in a new outer loop, and gives the varying variables
    a new first axis; a scalar argument becomes an array. Unless `sequential` is
    set, so do the temporaries that batches could not otherwise keep apart.
  }];
}

def AddVersions : Loopy_Transformation<"add-versions", [
  Names<"conditions", "conditions", "Constraints on scalar arguments, in isl syntax">,
  Names<"outerInames", "outer-inames", "Loops around the instructions that all versions share">,
  within
]> {
  let summary = "Copy instructions, so that each range of sizes can have its own schedule";
  let description = [{
    Each condition gets a copy of the instructions, whose ids, inames and
    temporaries end in `_v1`, `_v2` and so on. The first condition that holds
    chooses its copy, and the instructions themselves run if none does.

    Each version is within a new iname, `version_0` for the last, that has one
    value where it is chosen and none elsewhere. A global barrier within that
    iname leaves the choice to the host, so other versions are not launched.
  }];
}

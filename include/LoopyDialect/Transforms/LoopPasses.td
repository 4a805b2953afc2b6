// The passes that reshape loops.

include "LoopyDialect/Transforms/PassBase.td"

class Text<string name, string flag, string help, string default = "">
    : Option<name, flag, "std::string", !if(!empty(default), "", "\"" # default # "\""), help>;
class Names<string name, string flag, string help> : ListOption<name, flag, "std::string", help>;

defvar within = Text<"within", "within", "The instructions to change; by default all">;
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

def SplitIname : Loopy_Pass<"split-iname", [
  Text<"iname", "iname", "The iname to split; by default one that is parallel">,
  Option<"innerLength", "inner-length", "int64_t", "0", "The length of the inner loop">
] # halves> {
  let summary = "Split a loop into an outer one and an inner one of fixed length";
  let description = [{
    Replaces `iname` by `inner + outer * inner-length`. The two take its place
    in each instruction, reduction and priority. The length need not divide the
    range. With `within`, the other instructions keep the old loop, and that is
    refused if it would reverse a dependence.

    Without `iname`, each kernel that has no hardware tags gets one provably
    parallel iname split over `g.0` and `l.0`, 128 long unless `inner-length` is
    given, and a remark says which. An iname with unit stride is preferred.
    Instructions outside it are repeated by each work-item if they only compute
    temporaries, and otherwise get launches of their own.
  }];
}

def TagInames : Loopy_Pass<"tag-inames", [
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

    An iname has one tag, and only `l.auto` is replaced without `force`. Whether
    the tags keep the result is judged when the kernel is lowered.
  }];
}

def UntagInames : Loopy_Pass<"untag-inames", [
  Names<"iname", "iname", "The inames, or globs, whose tags go">
]> {
  let summary = "Make loops sequential again";
  let description = [{
    Removes the tags of the inames. Their slabs stay.
  }];
}

def PrioritizeLoops : Loopy_Pass<"prioritize-loops", [
  Names<"loopPriority", "loop-priority", "Inames, outermost first">
]> {
  let summary = "Say in which order loops nest";
  let description = [{
    The order holds where the statements leave a choice: a loop that holds more
    statements is outside in any case. All priorities of a kernel together form
    a partial order, and one that contradicts it is refused. A priority is taken
    at its word, also where it changes the result.
  }];
}

// The passes that keep values in temporaries, or recompute them from rules.

#ifndef LOOPY_REUSE_PASSES_TD
#define LOOPY_REUSE_PASSES_TD

include "LoopyDialect/Transforms/PassBase.td"

class Reuse_Text<string name, string flag, string help, string default = "">
    : Option<name, flag, "std::string", !if(!empty(default), "", "\"" # default # "\""), help>;
class Reuse_List<string name, string flag, string help>
    : ListOption<name, flag, "std::string", help>;
class Reuse_Flag<string name, string flag, string help>
    : Option<name, flag, "bool", "false", help>;

def Reuse_Within : Reuse_Text<"within", "within",
    "The places to change, as a stack match such as `id:x > id:rule`">;
def Reuse_BoundingBox : Reuse_Flag<"fetchBoundingBox", "fetch-bounding-box",
    "Hold the footprint's whole bounding box, as far as it is within the arrays">;
def Reuse_Space : Reuse_Text<"temporaryAddressSpace", "temporary-address-space",
    "`private`, `local` or `global`; by default lowering decides">;
def Reuse_Scope : Reuse_Text<"temporaryScope", "temporary-scope",
    "Another name for `temporary-address-space`">;

def Precompute : Loopy_Transformation<"precompute", [
  Reuse_List<"substUse", "subst-use",
      "The rule, as `f` or `f$tag`, or uses such as `f(i),f(i+1)` that give the footprint">,
  Reuse_List<"sweepInames", "sweep-inames", "The inames whose values the temporary covers">,
  Reuse_Within,
  Reuse_List<"storageAxes", "storage-axes",
      "The temporary's axes, as inames and names or numbers of the rule's parameters">,
  Reuse_Text<"temporaryName", "temporary-name",
      "The temporary, which may exist already; by default the rule's name with a number">,
  Reuse_List<"precomputeInames", "precompute-inames",
      "The iname for each storage axis, which may exist already">,
  Reuse_Text<"precomputeOuterInames", "precompute-outer-inames",
      "The inames around the computation; `*` for those that it depends on", "*">,
  Reuse_List<"storageAxisToTag", "storage-axis-to-tag", "Tags of new inames, as `axis:tag`">,
  Reuse_Text<"defaultTag", "default-tag", "The tag of the other new inames">,
  Reuse_Text<"dtype", "dtype", "The temporary's dtype; by default the rule's">,
  Reuse_BoundingBox,
  Reuse_Space,
  Reuse_Text<"computeInsnId", "compute-insn-id",
      "The id of the new instruction; by default the rule's name">
]> {
  let summary = "Compute a substitution rule ahead of its uses, into a temporary";
  let description = [{
    For each iteration of the outer inames, a new instruction evaluates the rule
    at all arguments that the uses reach over `sweep-inames`, and the uses read
    the temporary. Its axes are the swept inames that the rule itself mentions,
    then the rule's parameters. Axes of length 1 are left out. A global temporary
    gets a global barrier before its uses.

    It is refused if something that the rule reads is overwritten between the
    computation and a use.
  }];
}

def AddPrefetch : Loopy_Transformation<"add-prefetch", [
  Reuse_Text<"varName", "var-name",
      "The array, as `a` or `a$tag`, or with subscripts such as `a[e,:]` that give the footprint">,
  Reuse_List<"sweepInames", "sweep-inames", "The inames whose values the temporary covers">,
  Reuse_List<"dimArgNames", "dim-arg-names",
      "The iname for each axis; by default `a_dim_0`, `a_dim_1`, ...">,
  Reuse_Text<"defaultTag", "default-tag", "The tag of the new inames">,
  Reuse_Text<"ruleName", "rule-name",
      "The name of the rule that stands for the reads; by default `a_fetch_rule`">,
  Reuse_Text<"temporaryName", "temporary-name", "The temporary; by default `a_fetch`">,
  Reuse_Space,
  Reuse_Scope,
  Reuse_List<"footprintSubscripts", "footprint-subscripts",
      "Subscripts that give the footprint, as `(i,:),(i+1,:)`">,
  Reuse_BoundingBox,
  Reuse_Text<"fetchOuterInames", "fetch-outer-inames",
      "The inames around the fetch; `*` for those that it depends on", "*">,
  Reuse_Text<"prefetchInsnId", "prefetch-insn-id",
      "The id of the fetch; by default the rule's name">,
  Reuse_Within
]> {
  let summary = "Copy the part of an array that some loops read into a temporary";
  let description = [{
    This is `--precompute` of the rule that reads the array. Reads outside a
    given footprint stay as they are. The fetch never leaves the array.

    It is refused if an element is overwritten between the fetch and a read.
  }];
}

def BufferArray : Loopy_Transformation<"buffer-array", [
  Reuse_Text<"varName", "var-name", "The array">,
  Reuse_List<"bufferInames", "buffer-inames", "The inames whose values the buffer covers">,
  Reuse_Text<"initExpression", "init-expression",
      "The first value of an element, in which `base` is that of the array", "base">,
  Reuse_Text<"storeExpression", "store-expression",
      "What is written back, from `base` and `buffer`; `False` for nothing", "buffer">,
  Reuse_Within,
  Reuse_Text<"defaultTag", "default-tag", "The tag of the new inames; `for` for none", "l.auto">,
  Reuse_Space,
  Reuse_Scope,
  Reuse_BoundingBox
]> {
  let summary = "Keep the part of an array that some loops update in a temporary";
  let description = [{
    The temporary `a_buf` holds what the stores to `a` reach over `buffer-inames`,
    for each value of the other inames in their subscripts. The instruction `init_a`
    fills it over the inames `a_init_0`, `a_init_1`, ..., and `store_a` writes it
    back over `a_store_0`, `a_store_1`, ... Axes of length 1 are left out. Reads
    within that footprint go to the buffer too.

    It is refused if another access would miss a buffered value or be undone by the
    write-back. Atomic updates need a `store-expression` that reads `base`, and the
    write-back is then atomic. Both expressions are taken at their word.
  }];
}

def ExtractSubst : Loopy_Transformation<"extract-subst", [
  Reuse_Text<"substName", "subst-name", "The name of the new rule">,
  Reuse_Text<"pattern", "template", "The expression to look for">,
  Reuse_List<"parameters", "parameters", "The names in the template that stand for anything">,
  Reuse_Within
]> {
  let summary = "Turn the expressions of some form into uses of a new rule";
  let description = [{
    Looks in instructions and in the rules that they use, but not across the edge of
    a rule. The operands of a commutative operator may come in either order. A `*` as
    a subscript or an argument stands for anything that is the same in all matches.
  }];
}

def AssignmentToSubst : Loopy_Transformation<"assignment-to-subst", [
  Reuse_Text<"lhsName", "lhs-name", "The variable">,
  Reuse_List<"extraArguments", "extra-arguments",
      "Inames that become further parameters of the rule">,
  Reuse_Within,
  Reuse_Flag<"forceRetainArgument", "force-retain-argument",
      "Keep an argument in the signature even if nothing uses it any more">
]> {
  let summary = "Turn the assignments to a variable into substitution rules";
  let description = [{
    Each read of `t` becomes a use of the rule `t_subst` for the assignment that it
    depends on. The subscripts of that assignment must be distinct inames, and become
    the rule's parameters. If no read is left, the assignments and the variable go,
    even if it is an argument.

    It is refused if a read may see another value than the assignment's, or if an
    operand of the assignment is overwritten before the read.
  }];
}

def ExpandSubst : Loopy_Transformation<"expand-subst", [Reuse_Within]> {
  let summary = "Replace uses of substitution rules by what they stand for";
  let description = [{
    `within='... > id:f'` expands the uses of `f` alone, in other rules too. Rules
    that nothing uses afterwards are erased.
  }];
}

def CollectCommonFactorsOnIncrement : Loopy_Transformation<"collect-common-factors-on-increment", [
  Reuse_Text<"varName", "var-name", "The temporary">,
  Reuse_List<"varyByAxes", "vary-by-axes",
      "Names or numbers of the axes whose constant subscripts have factors of their own">
]> {
  let summary = "Move the factors that all increments of a temporary share to its reads";
  let description = [{
    Each store to the temporary must be of zero, or of a sum of products to which its
    former value may be added. A factor moves only if it is the same for all terms
    that are added to an element and for the reads of that element. It may depend on
    inames that are subscripts. All rules are expanded first.
  }];
}

def FoldConstants : Loopy_Transformation<"fold-constants"> {
  let summary = "Compute what is constant in a kernel's expressions";
  let description = [{
    Folds operations on constants and conditionals on a constant, and adds up the
    constant terms of each sum. That may change how a floating-point sum rounds.
  }];
}

def SimplifyIndices : Loopy_Transformation<"simplify-indices"> {
  let summary = "Shorten subscripts by what the domains tell about their inames";
  let description = [{
    With `0 <= j < 4`, the subscript `(4*i + j) // 4` becomes `i`. In a subscript that
    is not affine, the affine parts are simplified.
  }];
}

#endif

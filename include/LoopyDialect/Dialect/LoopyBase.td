// The dialect with its types and attributes.

#ifndef LOOPY_BASE_TD
#define LOOPY_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Loopy_Dialect : Dialect {
  let name = "loopy";
  let cppNamespace = "::mlir::loopy";
  let summary = "Loop kernels as instructions over integer sets";
  let description = [{
    A kernel is a set of instructions. Each runs once for every point of the
    inames that it is within, and only dependencies order them. Expressions are
    ordinary `arith`, `math` and `complex` ops, with `scf.if` for a conditional.

    A *dtype* is the type of a variable: `i1`, `i8` to `i64` (signed), `ui8` to
    `ui64`, `f16`, `bf16`, `f32`, `f64`, `complex<f32>` or `complex<f64>`.
    Values have the signless form of it. An `arith` op whose source type is
    unsigned carries the unit attribute `loopy.unsigned`, which only statistics
    and export read.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::complex::ComplexDialect",
    "::mlir::math::MathDialect", "::mlir::scf::SCFDialect"
  ];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
}

class Loopy_Handle<string name, string keyword> : TypeDef<Loopy_Dialect, name> {
  let mnemonic = keyword;
  let summary = "a handle to one " # keyword;
}

def Loopy_VariableType : Loopy_Handle<"Variable", "variable">;
def Loopy_InstructionType : Loopy_Handle<"Instruction", "instruction">;
def Loopy_RuleType : Loopy_Handle<"Rule", "rule">;
def Loopy_SubarrayType : Loopy_Handle<"Subarray", "subarray">;

class Loopy_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = "::mlir::loopy";
}

def Loopy_Role : Loopy_Enum<"Role", "what a variable is to its kernel", [
  I32EnumAttrCase<"Scalar", 0, "scalar">, I32EnumAttrCase<"Input", 1, "in">,
  I32EnumAttrCase<"Output", 2, "out">, I32EnumAttrCase<"InOut", 3, "inout">,
  I32EnumAttrCase<"Temporary", 4, "temp">, I32EnumAttrCase<"Table", 5, "const">
]>;

def Loopy_AddressSpace : Loopy_Enum<"AddressSpace", "who shares a variable", [
  I32EnumAttrCase<"Private", 0, "private">,
  I32EnumAttrCase<"Local", 1, "local">, I32EnumAttrCase<"Global", 2, "global">
]>;

def Loopy_Scope : Loopy_Enum<"Scope", "a work group or the whole grid", [
  I32EnumAttrCase<"Local", 0, "local">, I32EnumAttrCase<"Global", 1, "global">
]>;

def Loopy_Atomicity : Loopy_Enum<"Atomicity", "the kind of an atomic store", [
  I32EnumAttrCase<"Update", 0, "update">, I32EnumAttrCase<"Init", 1, "init">
]>;

def Loopy_ReductionKind : Loopy_Enum<"ReductionKind", "a reduction", [
  I32EnumAttrCase<"Sum", 0, "sum">, I32EnumAttrCase<"Product", 1, "product">,
  I32EnumAttrCase<"Min", 2, "min">, I32EnumAttrCase<"Max", 3, "max">,
  I32EnumAttrCase<"Any", 4, "any">, I32EnumAttrCase<"All", 5, "all">,
  I32EnumAttrCase<"ArgMin", 6, "argmin">, I32EnumAttrCase<"ArgMax", 7, "argmax">,
  I32EnumAttrCase<"SegmentedSum", 8, "segmented_sum">,
  I32EnumAttrCase<"SegmentedProduct", 9, "segmented_product">,
  I32EnumAttrCase<"And", 10, "and">, I32EnumAttrCase<"Or", 11, "or">,
  I32EnumAttrCase<"Xor", 12, "xor">, I32EnumAttrCase<"Custom", 13, "custom">,
  I32EnumAttrCase<"Commutative", 14, "commutative">,
  I32EnumAttrCase<"SegmentedMin", 15, "segmented_min">,
  I32EnumAttrCase<"SegmentedMax", 16, "segmented_max">,
  I32EnumAttrCase<"SegmentedAny", 17, "segmented_any">,
  I32EnumAttrCase<"SegmentedAll", 18, "segmented_all">,
  I32EnumAttrCase<"SegmentedAnd", 19, "segmented_and">,
  I32EnumAttrCase<"SegmentedOr", 20, "segmented_or">,
  I32EnumAttrCase<"SegmentedXor", 21, "segmented_xor">,
  I32EnumAttrCase<"SegmentedCustom", 22, "segmented_custom">
]>;

def Loopy_TagKind : Loopy_Enum<"TagKind", "how a loop is carried out", [
  I32EnumAttrCase<"Group", 0, "g">, I32EnumAttrCase<"Local", 1, "l">,
  I32EnumAttrCase<"LocalAuto", 2, "l.auto">,
  I32EnumAttrCase<"Unroll", 3, "unr">,
  I32EnumAttrCase<"UnrollHint", 4, "unr_hint">,
  I32EnumAttrCase<"Ilp", 5, "ilp">, I32EnumAttrCase<"IlpSeq", 6, "ilp.seq">,
  I32EnumAttrCase<"Vector", 7, "vec">, I32EnumAttrCase<"Ordered", 8, "ord">
]>;

def Loopy_TagAttr : AttrDef<Loopy_Dialect, "Tag"> {
  let mnemonic = "tag";
  let summary = "how an iname's loop is carried out";
  let description = [{
    One of `g.N`, `l.N`, `l.auto`, `unr`, `unr_hint`, `unr_hint.N`, `ilp`,
    `ilp.seq`, `vec` and `ord`. `number` is the N: an axis, or an unroll count
    with 0 for none.
  }];
  let parameters = (ins "TagKind":$kind, "unsigned":$number);
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    /// The tag that `text` spells, or null.
    static TagAttr fromString(MLIRContext *context, StringRef text);
    std::string str() const;
  }];
}

def Loopy_SetAttr : AttrDef<Loopy_Dialect, "Set"> {
  let mnemonic = "set";
  let summary = "an integer set in isl notation";
  let description = [{
    Unions and existentials are allowed. Parameters and dimensions bind to
    operands by position. The attribute holds the set simplified and with the
    names `s0`, ... and `d0`, ..., so two spellings of the same constraints are
    one attribute. An op prints it with the names of its operands.
  }];
  let parameters = (ins StringRefParameter<>:$text, "unsigned":$numParameters,
                        "unsigned":$numDimensions);
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    /// The set that `text` spells, or null if isl cannot read it.
    static SetAttr fromString(MLIRContext *context, StringRef text);

    /// The same points, with the parameters as symbols. The first is null for
    /// a union, and both fail if isl gives up or a number exceeds 64 bits.
    IntegerSet toIntegerSet() const;
    FailureOr<presburger::PresburgerSet> toPresburgerSet() const;
  }];
}

#endif

// The table of built-in functions, and the forms of reductions.

#include "LoopyDialect/Language/Functions.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Generators.h"
#include "LoopyDialect/Dialect/Reductions.h"

namespace mlir::loopy::knl {

using Kind = Function::Kind;

static constexpr StringLiteral library = "loopy.math";

// An op is printed by the first row that has it.
static constexpr Function functions[] = {
    {"sqrt", Kind::Floating, 1, "math.sqrt", "complex.sqrt"},
    {"rsqrt", Kind::Floating, 1, "math.rsqrt", "complex.rsqrt"},
    {"cbrt", Kind::Floating, 1, "math.cbrt"},
    {"exp", Kind::Floating, 1, "math.exp", "complex.exp"},
    {"exp2", Kind::Floating, 1, "math.exp2"},
    {"expm1", Kind::Floating, 1, "math.expm1", "complex.expm1"},
    {"log", Kind::Floating, 1, "math.log", "complex.log"},
    {"log2", Kind::Floating, 1, "math.log2"},
    {"log10", Kind::Floating, 1, "math.log10"},
    {"log1p", Kind::Floating, 1, "math.log1p", "complex.log1p"},
    {"logb", Kind::Floating, 1, library},
    {"sin", Kind::Floating, 1, "math.sin", "complex.sin"},
    {"cos", Kind::Floating, 1, "math.cos", "complex.cos"},
    {"tan", Kind::Floating, 1, "math.tan", "complex.tan"},
    {"asin", Kind::Floating, 1, "math.asin", library},
    {"acos", Kind::Floating, 1, "math.acos", library},
    {"atan", Kind::Floating, 1, "math.atan", library},
    {"sinh", Kind::Floating, 1, "math.sinh", library},
    {"cosh", Kind::Floating, 1, "math.cosh", library},
    {"tanh", Kind::Floating, 1, "math.tanh", "complex.tanh"},
    {"asinh", Kind::Floating, 1, "math.asinh", library},
    {"acosh", Kind::Floating, 1, "math.acosh", library},
    {"atanh", Kind::Floating, 1, "math.atanh", library},
    {"erf", Kind::Floating, 1, "math.erf"},
    {"erfc", Kind::Floating, 1, "math.erfc"},
    {"lgamma", Kind::Floating, 1, library},
    {"tgamma", Kind::Floating, 1, library},
    {"j0", Kind::Floating, 1, library},
    {"j1", Kind::Floating, 1, library},
    {"y0", Kind::Floating, 1, library},
    {"y1", Kind::Floating, 1, library},
    {"floor", Kind::Floating, 1, "math.floor"},
    {"ceil", Kind::Floating, 1, "math.ceil"},
    {"trunc", Kind::Floating, 1, "math.trunc"},
    {"round", Kind::Floating, 1, "math.round"},
    {"rint", Kind::Floating, 1, "math.roundeven"},
    {"nearbyint", Kind::Floating, 1, "math.roundeven"},
    {"roundeven", Kind::Floating, 1, "math.roundeven"},
    {"atan2", Kind::Floating, 2, "math.atan2"},
    {"copysign", Kind::Floating, 2, "math.copysign"},
    {"hypot", Kind::Floating, 2, library},
    {"fmod", Kind::Floating, 2, library},
    {"remainder", Kind::Floating, 2, library},
    {"fdim", Kind::Floating, 2, library},
    {"nextafter", Kind::Floating, 2, library},
    {"fminimum", Kind::Floating, 2, "arith.minimumf"},
    {"fmaximum", Kind::Floating, 2, "arith.maximumf"},
    {"fma", Kind::Floating, 3, "math.fma"},
    {"isnan", Kind::Test, 1, "math.isnan"},
    {"isinf", Kind::Test, 1, "math.isinf"},
    {"isfinite", Kind::Test, 1, "math.isfinite"},
    {"isnormal", Kind::Test, 1, "math.isnormal"},
    {"signbit", Kind::SignBit, 1, "math.copysign"},
    {"isgreater", Kind::Relation, 2, "ogt"},
    {"isgreaterequal", Kind::Relation, 2, "oge"},
    {"isless", Kind::Relation, 2, "olt"},
    {"islessequal", Kind::Relation, 2, "ole"},
    {"islessgreater", Kind::Relation, 2, "one"},
    {"isunordered", Kind::Relation, 2, "uno"},
    {"ilogb", Kind::Exponent, 1, library},
    {"lround", Kind::Rounding, 1, "math.round"},
    {"llround", Kind::Rounding, 1, "math.round"},
    {"lrint", Kind::Rounding, 1, "math.roundeven"},
    {"llrint", Kind::Rounding, 1, "math.roundeven"},
    {"ldexp", Kind::Scaling, 2, library},
    {"scalbn", Kind::Scaling, 2, library},
    {"scalbln", Kind::Scaling, 2, library},
    {"complex", Kind::Complex, 2, "complex.create"},
    {"abs", Kind::Part, 1, "math.absf", "complex.abs", "math.absi", "="},
    {"real", Kind::Part, 1, "=", "complex.re", "=", "="},
    {"imag", Kind::Part, 1, "0", "complex.im", "0", "0"},
    {"conj", Kind::Numeric, 1, "=", "complex.conj", "=", "="},
    {"minimum", Kind::Numeric, 2, "arith.minnumf", "", "arith.minsi",
     "arith.minui"},
    {"maximum", Kind::Numeric, 2, "arith.maxnumf", "", "arith.maxsi",
     "arith.maxui"},
    {"min", Kind::Numeric, 2, "arith.minnumf", "", "arith.minsi",
     "arith.minui"},
    {"max", Kind::Numeric, 2, "arith.maxnumf", "", "arith.maxsi",
     "arith.maxui"},
    {"ceil_div", Kind::Numeric, 2, "", "", "arith.ceildivsi",
     "arith.ceildivui"},
    {"trunc_div", Kind::Numeric, 2, "", "", "arith.divsi", "arith.divui"},
    {"trunc_rem", Kind::Numeric, 2, "", "", "arith.remsi", "arith.remui"},
    {"popcount", Kind::Bits, 1, "", "", "math.ctpop", "math.ctpop"},
    {"clz", Kind::Bits, 1, "", "", "math.ctlz", "math.ctlz"},
    {"mul_hi", Kind::Bits, 2, "", "", library, library},
    {"fabs", Kind::Floating, 1, "math.absf", "", "", "", true},
    {"fmin", Kind::Floating, 2, "arith.minnumf", "", "", "", true},
    {"fmax", Kind::Floating, 2, "arith.maxnumf", "", "", "", true},
    {"pow", Kind::Floating, 2, "math.powf", "complex.pow", "", "", true}};

ArrayRef<Function> allFunctions() { return functions; }

const Function *findFunction(StringRef name) {
  const Function *found = llvm::find_if(
      functions, [&](const Function &entry) { return entry.name == name; });
  return found == std::end(functions) ? nullptr : found;
}

static bool takesKind(StringRef name) {
  return llvm::is_contained({"reduce", "simul_reduce", "group_reduce", "scan",
                             "exclusive_scan", "group_scan"},
                            name);
}

static std::optional<ReductionKind> findBuiltInKind(StringRef name) {
  std::optional<ReductionKind> kind = symbolizeReductionKind(name);
  return kind && isUserDefined(*kind) ? std::nullopt : kind;
}

bool isBuiltIn(MLIRContext *context, StringRef name) {
  return findFunction(name) || parseDtype(context, name) || takesKind(name) ||
         findBuiltInKind(name) || Generator::parse(name) ||
         name == "make_tuple" || name == "bitcast";
}

/// Reads `sum`, `segmented(sum)`, `least_index(argmin)` or a combiner's name.
static std::optional<ReductionKind> readKind(const Expr *&kind) {
  const Expr &outer = *kind;
  bool isWrapped = outer.is(Expr::Kind::Call) && outer.operands.size() == 1;
  if (isWrapped)
    kind = &outer.operands[0];
  if (!kind->is(Expr::Kind::Name))
    return std::nullopt;
  ReductionKind inner =
      findBuiltInKind(kind->text).value_or(ReductionKind::Custom);
  if (!isWrapped || (outer.text == "least_index" && isArgumentReduction(inner)))
    return inner;
  return outer.text == "segmented" ? withSegments(inner) : std::nullopt;
}

std::optional<Reduction> Reduction::match(const Expr &call) {
  size_t first = takesKind(call.text);
  if (!call.is(Expr::Kind::Call) || call.operands.size() < first + 2)
    return std::nullopt;
  const Expr *name = first ? &call.operands[0] : &call;
  std::optional<ReductionKind> kind =
      first ? readKind(name) : findBuiltInKind(call.text);
  if (!kind)
    return std::nullopt;
  ArrayRef<Expr> operands = call.operands.drop_front(first + 1);
  if (operands.size() == 1)
    operands = operands[0].asList();
  return Reduction{*kind,
                   name,
                   &call.operands[first],
                   operands,
                   call.text == "simul_reduce",
                   call.text.starts_with("group_"),
                   call.text.ends_with("scan"),
                   call.text == "exclusive_scan",
                   first && call.operands[0].text == "least_index"};
}

} // namespace mlir::loopy::knl

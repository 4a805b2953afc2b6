// Lists the library's functions by name.

#include "Definitions.h"

#include "Functions.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringSwitch.h"

namespace mlir::loopy::mathlib {

static Term raiseToInteger(Term x, Term n) {
  return pow(x, n.convert(x.getType()));
}
static Term minimumOfNumbers(Term x, Term y) {
  return x.build<arith::MinNumFOp>(x.getValue(), y.getValue());
}
static Term maximumOfNumbers(Term x, Term y) {
  return x.build<arith::MaxNumFOp>(x.getValue(), y.getValue());
}
static Term ceil(Term x) { return -floor(-x); }

/// A driver's rounding may lose the sign of a zero.
static Term rintWithSign(Term x) { return copysign(rint(x), x); }

/// Vulkan counts the bits of 32 at a time.
static Term countOnes(Term x) {
  auto count = [&](Term word) {
    return x.build<math::CtPopOp>(word.resizeUnsigned(32).getValue());
  };
  return x.getWidth() <= 32 ? count(x) : count(x) + count(x >> 32);
}

static Term countLeadingZeros(Term x) {
  for (int distance = 1; distance < x.getWidth(); distance *= 2)
    x = x | shiftRightUnsigned(x, distance);
  return x.getWidth() - countOnes(x);
}

static std::vector<Definition> getDefinitions() {
  return {{"acos", acos},
          {"acosh", acosh},
          {"asin", asin},
          {"asinh", asinh},
          {"atan", atan},
          {"atan2", atan2},
          {"atanh", atanh},
          {"cbrt", cbrt},
          {"ceil", ceil},
          {"clampf", clamp},
          {"copysign", copysign},
          {"cos", cos},
          {"cosh", cosh},
          {"ctlz", countLeadingZeros},
          {"ctpop", countOnes},
          {"erf", erf},
          {"erfc", erfc},
          {"exp", exp},
          {"exp10", exp10},
          {"exp2", exp2},
          {"expm1", expm1},
          {"fabs", abs},
          {"fdim", fdim},
          {"floor", floor},
          {"fma", fma},
          {"fmax", maximumOfNumbers},
          {"fmin", minimumOfNumbers},
          {"fmod", fmod},
          {"fpowi", raiseToInteger},
          {"hypot", hypot},
          {"ilogb", ilogb},
          {"ipowi", ipow},
          {"isfinite", isfinite},
          {"isinf", isinf},
          {"isnan", isnan},
          {"isnormal", isnormal},
          {"j0", j0},
          {"j1", j1},
          {"ldexp", ldexp},
          {"lgamma", lgamma},
          {"log", log},
          {"log10", log10},
          {"log1p", log1p},
          {"log2", log2},
          {"logb", logb},
          {"nextafter", nextafter},
          {"pow", pow},
          {"remainder", remainder},
          {"rint", rintWithSign},
          {"round", round},
          {"signbit", signbit},
          {"sin", sin},
          {"sinh", sinh},
          {"sqrt", sqrt},
          {"tan", tan},
          {"tanh", tanh},
          {"tgamma", tgamma},
          {"trunc", trunc},
          {"y0", y0},
          {"y1", y1}};
}

StringRef getFunctionName(Operation *op) {
  StringRef name = op->getName().stripDialect();
  if (auto call = dyn_cast<func::CallOp>(op)) {
    name = call.getCallee();
    if (call.getNumOperands() > 0 && call.getOperand(0).getType().isF32())
      name.consume_back("f");
  }
  return llvm::StringSwitch<StringRef>(name)
      .Case("powf", "pow")
      .Case("remf", "fmod")
      .Cases({"scalbn", "scalbln"}, "ldexp")
      .Cases({"roundeven", "nearbyint", "lrint", "llrint"}, "rint")
      .Cases({"lround", "llround"}, "round")
      .Default(name);
}

/// Whether `op` has the operands and the result that `definition` is for.
static bool fits(Operation *op, const Definition &definition) {
  if (op->getNumOperands() != definition.arity || op->getNumResults() != 1)
    return false;
  if (!isa<func::CallOp>(op))
    return true;
  Type first = op->getOperand(0).getType();
  Type last = op->getOperands().back().getType();
  return (first.isF32() || first.isF64()) &&
         (definition.name == "ldexp" ? last.isInteger()
                                     : llvm::all_equal(op->getOperandTypes()));
}

const Definition *findDefinition(Operation *op) {
  static const std::vector<Definition> definitions = getDefinitions();
  StringRef name = getFunctionName(op);
  for (const Definition &definition : definitions)
    if (definition.name == name && fits(op, definition))
      return &definition;
  return nullptr;
}

} // namespace mlir::loopy::mathlib

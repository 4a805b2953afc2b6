// Replaces `math` ops and calls to libm by calls to functions of our own. GLSL
// has almost none for f64, and those for f32 may be off by 2^-11.

#include "Math.h"
#include "Stages.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/StringSwitch.h"

namespace mlir::loopy::shader {
namespace {

/// A function that the library can define.
struct Definition {
  Definition(StringRef name, Term (*function)(Term))
      : name(name), arity(1),
        build([=](ArrayRef<Term> x) { return function(x[0]); }) {}
  Definition(StringRef name, Term (*function)(Term, Term))
      : name(name), arity(2),
        build([=](ArrayRef<Term> x) { return function(x[0], x[1]); }) {}
  Definition(StringRef name, Term (*function)(Term, Term, Term))
      : name(name), arity(3),
        build([=](ArrayRef<Term> x) { return function(x[0], x[1], x[2]); }) {}

  /// The name in C, or that of the `math` op if C has none.
  StringRef name;
  unsigned arity;
  std::function<Term(ArrayRef<Term>)> build;
};

} // namespace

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

/// Whether the environment has an instruction that is precise enough.
static bool hasInstruction(Operation *op, const Translation &translation) {
  using namespace math;
  if (isa<AbsFOp, AbsIOp, CeilOp, FloorOp, RsqrtOp, SqrtOp>(op))
    return true;
  if (translation.options.fastMath && isa<CosOp, ExpOp, LogOp, SinOp>(op) &&
      op->getResult(0).getType().isF32())
    return true;
  return !translation.isVulkan() &&
         isa<AcosOp, AcoshOp, AsinOp, AsinhOp, AtanOp, Atan2Op, AtanhOp, CosOp,
             CoshOp, ErfOp, ExpOp, FmaOp, LogOp, PowFOp, RoundOp, SinOp, SinhOp,
             TanOp, TanhOp>(op);
}

/// The name of the definition that `op` stands for.
static StringRef getFunctionName(Operation *op) {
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

static spirv::FuncOp define(const Definition &definition, Operation *user,
                            spirv::ModuleOp module) {
  auto b = ImplicitLocOpBuilder::atBlockEnd(user->getLoc(), module.getBody());
  FunctionType type =
      b.getFunctionType(user->getOperandTypes(), user->getResultTypes());
  std::string name;
  llvm::raw_string_ostream stream(name);
  stream << definition.name << '.' << type.getResult(0);
  for (Type input : type.getInputs())
    stream << '.' << input;
  auto function = spirv::FuncOp::create(b, name, type);
  b.setInsertionPointToEnd(function.addEntryBlock());
  Term result = definition.build(llvm::map_to_vector(
      function.getArguments(), [&](Value value) { return Term(b, value); }));
  // C's predicates give 1, not -1, as an integer.
  if (result.getWidth() == 1 && !type.getResult(0).isInteger(1))
    result = result.resizeUnsigned(32);
  spirv::ReturnValueOp::create(b, result.convert(type.getResult(0)).getValue());
  return function;
}

LogicalResult defineMathFunctions(Translation &translation) {
  SmallVector<Operation *> users;
  translation.module.walk([&](Operation *op) {
    if (isa<func::CallOp, arith::RemFOp>(op) ||
        (isa<math::MathDialect>(op->getDialect()) &&
         !hasInstruction(op, translation)))
      users.push_back(op);
  });

  std::vector<Definition> definitions = getDefinitions();
  DenseMap<std::pair<StringRef, Type>, spirv::FuncOp> functions;
  for (Operation *op : users) {
    StringRef name = getFunctionName(op);
    auto definition = llvm::find_if(definitions, [&](const Definition &known) {
      return known.name == name && fits(op, known);
    });
    if (definition == definitions.end())
      return op->emitError("SPIR-V has no function '") << name << "'";
    ImplicitLocOpBuilder b(op->getLoc(), op);
    Type type = b.getFunctionType(op->getOperandTypes(), op->getResultTypes());
    spirv::FuncOp &function = functions[{name, type}];
    if (!function)
      function = define(*definition, op, translation.module);
    op->replaceAllUsesWith(spirv::FunctionCallOp::create(
        b, op->getResultTypes(), op->getOperands(),
        b.getNamedAttr("callee", SymbolRefAttr::get(function))));
    op->erase();
  }
  return success();
}

} // namespace mlir::loopy::shader

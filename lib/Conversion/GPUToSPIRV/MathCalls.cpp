// Replaces `math` ops and calls to libm by calls to the math library. GLSL
// has almost none for f64, and those for f32 may be off by 2^-11.

#include "../MathLibrary/Definitions.h"
#include "Stages.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::loopy::shader {

using mathlib::Definition;

/// Whether the environment has an instruction that is precise enough.
static bool hasInstruction(Operation *op, const Translation &translation) {
  using namespace math;
  if (isa<AbsFOp, AbsIOp, CeilOp, FloorOp, RsqrtOp, SqrtOp>(op))
    return true;
  if (isa<CtPopOp>(op))
    return op->getResult(0).getType().isInteger(32);
  if (translation.options.fastMath && isa<CosOp, ExpOp, LogOp, SinOp>(op) &&
      op->getResult(0).getType().isF32())
    return true;
  return !translation.isVulkan() &&
         isa<AcosOp, AcoshOp, AsinOp, AsinhOp, AtanOp, Atan2Op, AtanhOp, CosOp,
             CoshOp, ErfOp, ExpOp, FmaOp, LogOp, PowFOp, RoundOp, SinOp, SinhOp,
             TanOp, TanhOp>(op);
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

LogicalResult defineMathFunctions(spirv::ModuleOp module,
                                  Translation &translation) {
  SmallVector<Operation *> users;
  module.walk([&](Operation *op) {
    if (isa<func::CallOp, arith::RemFOp>(op) ||
        (isa<math::MathDialect>(op->getDialect()) &&
         !hasInstruction(op, translation)))
      users.push_back(op);
  });

  DenseMap<std::pair<StringRef, Type>, spirv::FuncOp> functions;
  for (Operation *op : users) {
    StringRef name = mathlib::getFunctionName(op);
    const Definition *definition = mathlib::findDefinition(op);
    if (!definition)
      return op->emitError("SPIR-V has no function '") << name << "'";
    ImplicitLocOpBuilder b(op->getLoc(), op);
    Type type = b.getFunctionType(op->getOperandTypes(), op->getResultTypes());
    spirv::FuncOp &function = functions[{name, type}];
    if (!function)
      function = define(*definition, op, module);
    op->replaceAllUsesWith(spirv::FunctionCallOp::create(
        b, op->getResultTypes(), op->getOperands(),
        b.getNamedAttr("callee", SymbolRefAttr::get(function))));
    op->erase();
  }
  return success();
}

} // namespace mlir::loopy::shader

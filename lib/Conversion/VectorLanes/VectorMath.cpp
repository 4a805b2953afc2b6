// Calls glibc's libmvec for the math functions of vectors, which LLVM would
// compute one lane at a time.

#include "LoopyDialect/Conversion/VectorLanes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/DynamicLibrary.h"

namespace mlir::loopy {

/// Which functions there are depends on the version that will be linked.
static bool isInLibmvec(const std::string &name) {
  static auto library = llvm::sys::DynamicLibrary::getLibrary("libmvec.so.1");
  return library.isValid() && library.getAddressOfSymbol(name.c_str());
}

/// The name by the x86-64 vector function ABI, such as `_ZGVdN8v_expf`.
static std::string vectorNameOf(Operation *op, VectorType type, char variant) {
  StringRef function =
      isa<math::PowFOp>(op) ? "pow" : op->getName().stripDialect();
  return ("_ZGV" + Twine(variant) + "N" + Twine(type.getNumElements()) +
          std::string(op->getNumOperands(), 'v') + "_" + function +
          (type.getElementType().isF32() ? "f" : ""))
      .str();
}

/// Calls `function` on each register's worth of lanes. The last ones are filled
/// up with copies of the last lane.
static void replaceByCalls(Operation *op, func::FuncOp function) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  int64_t count = cast<VectorType>(op->getResult(0).getType()).getNumElements();
  int64_t step =
      cast<VectorType>(function.getResultTypes()[0]).getNumElements();
  Value result;
  for (int64_t first = 0; first < count; first += step) {
    SmallVector<int64_t> lanes;
    for (int64_t lane = first; lane < first + step; ++lane)
      lanes.push_back(std::min(lane, count - 1));
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value whole) {
      return b.createOrFold<vector::ShuffleOp>(whole, whole, lanes);
    });
    Value part = func::CallOp::create(b, function, operands).getResult(0);
    result = b.createOrFold<vector::ShuffleOp>(
        result ? result : part, part,
        llvm::to_vector(llvm::seq(std::min(first + step, count))));
  }
  op->getResult(0).replaceAllUsesWith(result);
  op->erase();
}

void callVectorMath(ModuleOp module, const VectorUnit &unit) {
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (unit.mathVariant &&
        isa_and_present<math::MathDialect>(op->getDialect()) &&
        op->getNumResults() == 1 && isa<VectorType>(op->getResult(0).getType()))
      ops.push_back(op);
  });
  if (ops.empty())
    return;
  SymbolTable symbols(module);
  for (Operation *op : ops) {
    auto whole = cast<VectorType>(op->getResult(0).getType());
    Type element = whole.getElementType();
    if (whole.getRank() != 1 || !(element.isF32() || element.isF64()))
      continue;
    auto type =
        VectorType::get(unit.bits / element.getIntOrFloatBitWidth(), element);
    std::string name = vectorNameOf(op, type, unit.mathVariant);
    if (!isInLibmvec(name))
      continue;
    auto signature =
        FunctionType::get(module.getContext(),
                          SmallVector<Type>(op->getNumOperands(), type), type);
    if (!symbols.lookup(name)) {
      auto declaration = func::FuncOp::create(op->getLoc(), name, signature);
      declaration.setPrivate();
      symbols.insert(declaration);
    }
    if (auto function = symbols.lookup<func::FuncOp>(name);
        function && function.getFunctionType() == signature)
      replaceByCalls(op, function);
  }
}

} // namespace mlir::loopy

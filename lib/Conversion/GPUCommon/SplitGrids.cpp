// Runs a grid that is too large for a device as several launches.

#include "LoopyDialect/Conversion/GPUCommon.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::loopy {

static OpOperand &getGroupCount(gpu::LaunchFuncOp launch, unsigned axis) {
  if (axis == 0)
    return launch.getGridSizeXMutable();
  return axis == 1 ? launch.getGridSizeYMutable()
                   : launch.getGridSizeZMutable();
}

static Value appendIndexArgument(gpu::GPUFuncOp function) {
  Type index = IndexType::get(function.getContext());
  unsigned position = function.getNumArguments();
  std::ignore = function.insertArgument(position, index, {}, function.getLoc());
  return function.getArgument(position);
}

static void addGroupOffset(gpu::GPUFuncOp function, unsigned axis) {
  Value offset = appendIndexArgument(function);
  function.removeKnownGridSizeAttr();
  function.walk([&](gpu::BlockIdOp id) {
    if (static_cast<unsigned>(id.getDimension()) != axis)
      return;
    OpBuilder b(id.getContext());
    b.setInsertionPointAfter(id);
    auto sum = arith::AddIOp::create(b, id.getLoc(), id, offset);
    id.getResult().replaceAllUsesExcept(sum, sum);
  });
}

static void launchInParts(gpu::LaunchFuncOp launch, unsigned axis,
                          int64_t limit) {
  ImplicitLocOpBuilder b(launch.getLoc(), launch);
  OpOperand &count = getGroupCount(launch, axis);
  Value zero = arith::ConstantIndexOp::create(b, 0);
  Value step = arith::ConstantIndexOp::create(b, limit);
  auto loop = scf::ForOp::create(b, zero, count.get(), step);
  launch->moveBefore(loop.getBody()->getTerminator());
  b.setInsertionPoint(launch);
  Value rest = arith::SubIOp::create(b, count.get(), loop.getInductionVar());
  count.set(arith::MinSIOp::create(b, rest, step));
  launch.getKernelOperandsMutable().append(loop.getInductionVar());
}

void splitLargeGrids(ModuleOp module, std::array<int64_t, 3> maxGroups) {
  module.getContext()->loadDialect<arith::ArithDialect, scf::SCFDialect>();
  for (auto &[function, launches] : findLaunches(module)) {
    for (unsigned axis = 0; axis < maxGroups.size(); ++axis) {
      int64_t limit = maxGroups[axis];
      auto fits = [&](gpu::LaunchFuncOp launch) {
        std::optional<int64_t> count =
            getConstantIntValue(getGroupCount(launch, axis).get());
        return count && *count <= limit;
      };
      if (limit == 0 || llvm::all_of(launches, fits))
        continue;
      addGroupOffset(function, axis);
      for (gpu::LaunchFuncOp launch : launches)
        launchInParts(launch, axis, limit);
    }
  }
}

} // namespace mlir::loopy

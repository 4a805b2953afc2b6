// Turns the groups of the CPU form into OpenMP loops whose threads allocate
// their temporaries once.

#include "LoopyDialect/Conversion/Lowering.h"
#include "LoopyDialect/Dialect/Loopy.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/OpenMP/OpenMPDialect.h"

namespace mlir::loopy {

/// Upstream's conversion would allocate in each iteration, in an
/// `alloca_scope` that keeps LLVM from turning scalars into registers.
static void convertGroups(scf::ParallelOp groups) {
  OpBuilder builder(groups);
  Location loc = groups.getLoc();
  builder.createBlock(&omp::ParallelOp::create(builder, loc).getRegion());
  auto sharing =
      omp::WsloopOp::create(builder, loc, ArrayRef<NamedAttribute>());
  Operation *end = omp::TerminatorOp::create(builder, loc);

  Block *body = groups.getBody();
  for (Operation &op : llvm::make_early_inc_range(*body)) {
    if (isa<memref::AllocOp, memref::AllocaOp>(op))
      op.moveBefore(sharing);
    else if (isa<memref::DeallocOp>(op))
      op.moveBefore(end);
  }
  body->getTerminator()->erase();
  builder.setInsertionPointToEnd(body);
  omp::YieldOp::create(builder, loc, ValueRange());

  builder.createBlock(&sharing.getRegion());
  auto nest = omp::LoopNestOp::create(
      builder, loc, groups.getNumLoops(), groups.getLowerBound(),
      groups.getUpperBound(), groups.getStep(), /*loop_inclusive=*/false,
      /*tile_sizes=*/nullptr);
  nest.getRegion().takeBody(groups.getRegion());
  groups.erase();
}

LogicalResult lowerToOpenMP(ModuleOp module) {
  auto names =
      llvm::map_to_vector(module.getOps<KernelOp>(), [](KernelOp kernel) {
        return kernel.getSymNameAttr();
      });
  if (failed(lowerToSCF(module)))
    return failure();
  module.getContext()->loadDialect<omp::OpenMPDialect>();
  SymbolTable symbols(module);
  for (StringAttr name : names)
    if (auto function = symbols.lookup<func::FuncOp>(name))
      function.walk(convertGroups);
  return success();
}

} // namespace mlir::loopy

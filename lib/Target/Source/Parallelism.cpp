// Finds the loops that can be vectorized, and gives each worker of a launch its
// own heap arrays.

#include "Parallelism.h"
#include "mlir/Interfaces/CallInterfaces.h"

#include "FunctionEmitter.h"
#include "LoopyDialect/Conversion/IndexPolynomial.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::loopy::source {

/// Each SIMD lane has the private variables of a loop on the stack.
constexpr int64_t mostElementsPerLane = 256;
constexpr int64_t mostWorkers = 1024;
/// The memory that the copies of all workers should stay within.
constexpr int64_t workerBytes = int64_t(1) << 28;

llvm::MapVector<Value, bool> getAccessedArrays(Operation *op) {
  llvm::MapVector<Value, bool> accessed;
  op->walk([&](Operation *user) {
    for (Value operand : user->getOperands())
      if (isa<MemRefType>(operand.getType()) && !isa<memref::DeallocOp>(user) &&
          isDefinedOutside(operand, op))
        accessed[operand] |= writesArray(user);
  });
  return accessed;
}

/// Whether `subscript` differs between any two iterations of `loop`.
static bool advancesWith(scf::ForOp loop, const IndexPolynomial &subscript,
                         const IndexPolynomials &polynomials) {
  bool advances = false;
  for (const auto &[monomial, coefficient] : subscript) {
    if (monomial.size() == 1 &&
        polynomials.getFactor(monomial[0]) == loop.getInductionVar())
      advances = true;
    else if (!polynomials.isInvariant(monomial, loop))
      return false;
  }
  return advances;
}

bool isVectorizable(scf::ForOp loop, const Accumulators &accumulators) {
  int64_t privateElements = 0;
  WalkResult obstacles = loop.getBody()->walk([&](Operation *op) {
    if (auto alloca = dyn_cast<memref::AllocaOp>(op);
        alloca && alloca.getType().hasStaticShape())
      privateElements += alloca.getType().getNumElements();
    return WalkResult(
        success(!isa<scf::ForOp, scf::WhileOp, scf::ParallelOp, memref::AllocOp,
                     memref::AtomicRMWOp, memref::GenericAtomicRMWOp,
                     vector::LoadOp, vector::StoreOp>(op) &&
                !(isa<CallOpInterface>(op) && !op->getNumResults())));
  });
  if (obstacles.wasInterrupted() || loop.getNumResults() != 0 ||
      privateElements > mostElementsPerLane)
    return false;

  // Each array that is written must be accessed at one subscript of its own.
  llvm::MapVector<Value, bool> accessed = getAccessedArrays(loop);
  IndexPolynomials polynomials;
  DenseMap<Value, IndexPolynomial> subscripts;
  auto isIndependent = [&](auto access) {
    Value array = access.getMemRef();
    if (!accessed.lookup(array))
      return true;
    if (accumulators.contains(array)) {
      if (access.getMemRefType().getNumElements() == 1)
        return true;
    } else if (loop->hasAttr(localAxisAttrName)) {
      return true;
    }
    if (access.getIndices().empty())
      return false;
    IndexPolynomial subscript = polynomials.expand(access.getIndices()[0]);
    return subscripts.try_emplace(array, subscript).first->second ==
               subscript &&
           advancesWith(loop, subscript, polynomials);
  };
  WalkResult conflicts = loop.walk([&](Operation *op) {
    return WalkResult(
        success(llvm::TypeSwitch<Operation *, bool>(op)
                    .Case<memref::LoadOp, memref::StoreOp>(isIndependent)
                    .Default(true)));
  });
  return !conflicts.wasInterrupted();
}

static void hoistSize(memref::AllocOp alloc, scf::ParallelOp launch) {
  SetVector<Operation *> needed;
  SmallVector<Value> worklist(alloc->getOperands());
  while (!worklist.empty()) {
    Value value = worklist.pop_back_val();
    if (isDefinedOutside(value, launch))
      continue;
    Operation *op = value.getDefiningOp();
    if (!op || op->getNumRegions() != 0 || !isPure(op))
      return;
    if (needed.insert(op))
      llvm::append_range(worklist, op->getOperands());
  }
  if (!needed.empty())
    launch.walk([&](Operation *op) {
      if (needed.contains(op))
        op->moveBefore(launch);
    });
}

SmallVector<memref::AllocOp> hoistSizes(scf::ParallelOp launch) {
  SmallVector<memref::AllocOp> allocs;
  launch.walk([&](memref::AllocOp alloc) { allocs.push_back(alloc); });
  for (memref::AllocOp alloc : allocs)
    hoistSize(alloc, launch);
  return allocs;
}

bool hasInvariantSize(memref::AllocOp alloc, scf::ParallelOp launch) {
  return llvm::all_of(alloc->getOperands(), [&](Value size) {
    return isDefinedOutside(size, launch);
  });
}

namespace {

/// Creates folded index arithmetic.
struct IndexBuilder {
  template <typename Op>
  Value apply(Value lhs, Value rhs) {
    return builder.createOrFold<Op>(loc, lhs, rhs);
  }
  Value constant(int64_t value) {
    return arith::ConstantIndexOp::create(builder, loc, value);
  }

  OpBuilder &builder;
  Location loc;
};

} // namespace

/// Replaces `alloc` by the elements from `offset` on of `copies`.
static LogicalResult redirect(memref::AllocOp alloc, Value copies, Value offset,
                              IndexBuilder &index) {
  for (OpOperand &use : llvm::make_early_inc_range(alloc->getUses())) {
    Operation *user = use.getOwner();
    if (isa<memref::DeallocOp>(user)) {
      user->erase();
      continue;
    }
    // Every access has its subscript right after its array.
    unsigned subscript = use.getOperandNumber() + 1;
    if (subscript >= user->getNumOperands() ||
        !user->getOperand(subscript).getType().isIndex())
      return emitError(user->getLoc(), "cannot offload '")
             << user->getName() << "' on an array of a work group";
    index.builder.setInsertionPoint(user);
    user->setOperand(subscript, index.apply<arith::AddIOp>(
                                    offset, user->getOperand(subscript)));
    use.set(copies);
  }
  alloc.erase();
  return success();
}

/// Replaces `launch` by a launch of `workers` that take its groups in turns.
/// Returns the number of the worker.
static Value distribute(scf::ParallelOp launch, Value workers, Value groups,
                        ArrayRef<Value> extents, IndexBuilder &index) {
  IRRewriter rewriter(launch);
  Value zero = index.constant(0), one = index.constant(1);
  auto outer = scf::ParallelOp::create(rewriter, index.loc, zero, workers, one);
  BlockArgument worker = outer.getBody()->getArgument(0);
  worker.setLoc(NameLoc::get(rewriter.getStringAttr("worker"), index.loc));
  rewriter.setInsertionPointToStart(outer.getBody());
  auto turns = scf::ForOp::create(rewriter, index.loc, worker, groups, workers);
  BlockArgument group = turns.getBody()->getArgument(0);
  group.setLoc(NameLoc::get(rewriter.getStringAttr("group"), index.loc));

  index.builder.setInsertionPointToStart(turns.getBody());
  SmallVector<Value> variables(extents.size());
  Value rest = group;
  for (size_t i = extents.size(); i-- > 0;) {
    Value turn = i == 0 ? rest : index.apply<arith::RemSIOp>(rest, extents[i]);
    rest = index.apply<arith::DivSIOp>(rest, extents[i]);
    variables[i] = arith::AddIOp::create(
        index.builder, launch.getInductionVars()[i].getLoc(),
        index.apply<arith::MulIOp>(turn, launch.getStep()[i]),
        launch.getLowerBound()[i]);
  }
  rewriter.eraseOp(launch.getBody()->getTerminator());
  rewriter.inlineBlockBefore(launch.getBody(), turns.getBody()->getTerminator(),
                             variables);
  rewriter.eraseOp(launch);
  return worker;
}

LogicalResult allocateForWorkers(scf::ParallelOp launch,
                                 ArrayRef<memref::AllocOp> allocs) {
  if (allocs.empty())
    return success();
  for (memref::AllocOp alloc : allocs)
    if (!hasInvariantSize(alloc, launch))
      return emitError(alloc.getLoc(), "cannot offload an array whose size "
                                       "differs between work groups");

  OpBuilder builder(launch);
  IndexBuilder index{builder, UnknownLoc::get(launch.getContext())};
  Value one = index.constant(1), zero = index.constant(0);
  SmallVector<Value> extents, sizes;
  Value groups = one, bytes = zero;
  for (auto [lower, upper, step] : llvm::zip_equal(
           launch.getLowerBound(), launch.getUpperBound(), launch.getStep())) {
    Value span = index.apply<arith::SubIOp>(upper, lower);
    extents.push_back(index.apply<arith::MaxSIOp>(
        index.apply<arith::CeilDivSIOp>(span, step), zero));
    groups = index.apply<arith::MulIOp>(groups, extents.back());
  }
  for (memref::AllocOp alloc : allocs) {
    MemRefType type = alloc.getType();
    sizes.push_back(index.apply<arith::MaxSIOp>(
        type.hasStaticShape() ? index.constant(type.getNumElements())
                              : alloc.getDynamicSizes()[0],
        one));
    Value width = index.constant(
        llvm::divideCeilSigned(getWidth(type.getElementType()), 8));
    bytes = index.apply<arith::AddIOp>(
        bytes, index.apply<arith::MulIOp>(sizes.back(), width));
  }
  Value affordable = index.apply<arith::MinSIOp>(
      index.apply<arith::CeilDivSIOp>(index.constant(workerBytes), bytes),
      index.constant(mostWorkers));
  Value workers = arith::MinSIOp::create(
      builder, NameLoc::get(builder.getStringAttr("workers")), groups,
      affordable);

  SmallVector<Value> copies;
  for (auto [alloc, size] : llvm::zip_equal(allocs, sizes))
    copies.push_back(memref::AllocOp::create(
        builder, alloc->getLoc(),
        MemRefType::get(ShapedType::kDynamic,
                        getElementTypeOrSelf(alloc->getResult(0))),
        index.apply<arith::MulIOp>(workers, size)));
  Value worker = distribute(launch, workers, groups, extents, index);
  for (auto [alloc, all, size] : llvm::zip_equal(allocs, copies, sizes)) {
    builder.setInsertionPointToStart(worker.getParentBlock());
    if (failed(redirect(alloc, all, index.apply<arith::MulIOp>(worker, size),
                        index)))
      return failure();
  }
  return success();
}

} // namespace mlir::loopy::source

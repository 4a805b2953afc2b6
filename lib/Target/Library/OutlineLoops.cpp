// Moves parallel loops into functions that the runtime calls from its threads.
// Upstream's OpenMP lowering would pass the arrays in a structure, and LLVM
// would no longer know that they do not overlap.

#include "HostCode.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/OpenMP/OpenMPDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::loopy {

/// Undoes `convert-scf-to-openmp`, for a module that was lowered that far.
static void restoreParallelLoop(omp::LoopNestOp nest, RewriterBase &rewriter) {
  auto loop = dyn_cast<omp::WsloopOp>(nest->getParentOp());
  auto team = dyn_cast<omp::ParallelOp>(nest->getParentOp()->getParentOp());
  if (!loop || !team || loop->getNumOperands() || team->getNumOperands() ||
      nest.getLoopInclusive() || !nest.getIVs().front().getType().isIndex() ||
      team.getRegion().front().getOperations().size() != 2)
    return;
  rewriter.setInsertionPoint(team);
  auto parallel = scf::ParallelOp::create(
      rewriter, nest.getLoc(), nest.getLoopLowerBounds(),
      nest.getLoopUpperBounds(), nest.getLoopSteps());
  Block *body = &nest.getRegion().front();
  body->getTerminator()->erase();
  rewriter.inlineBlockBefore(body, parallel.getBody()->getTerminator(),
                             parallel.getInductionVars());
  team.erase();
  for (auto scope : llvm::make_early_inc_range(
           parallel.getBody()->getOps<memref::AllocaScopeOp>())) {
    if (scope->getNumResults())
      continue;
    scope.getBodyRegion().front().getTerminator()->erase();
    rewriter.inlineBlockBefore(&scope.getBodyRegion().front(), scope);
    scope.erase();
  }
}

/// Whether the outlined function computes `value` itself. Views are among
/// those, so that the arrays that it is given do not overlap.
static bool isRecomputed(Value value) {
  Operation *op = value.getDefiningOp();
  return op && (op->hasTrait<OpTrait::ConstantLike>() ||
                isa<memref::GetGlobalOp, ViewLikeOpInterface>(op));
}

namespace {

class Outliner {
public:
  Outliner(scf::ParallelOp loop, LibraryParts &parts)
      : loop(loop), parts(parts), b(loop.getLoc(), loop) {}

  void run() {
    Value total = constant(1);
    for (auto [lower, upper, step] : llvm::zip(
             loop.getLowerBound(), loop.getUpperBound(), loop.getStep())) {
      Value span =
          make<arith::MaxSIOp>(make<arith::SubIOp>(upper, lower), constant(0));
      counts.push_back(make<arith::CeilDivUIOp>(span, step));
      total = make<arith::MulIOp>(total, counts.back());
    }
    std::string number = std::to_string(parts.stubs.size());
    RuntimeStub stub = {RuntimeStub::Kind::RunGroups, "run." + number, 0,
                        "groups." + number};
    SmallVector<Value> operands = {total};
    createFunction(stub.body, operands);
    b.setInsertionPoint(loop);
    callStub(b, stub, b.getI32Type(), operands, parts);
    loop.erase();
  }

private:
  Value constant(int64_t value) {
    return arith::ConstantIndexOp::create(b, value);
  }

  template <typename OpTy>
  Value make(Value x, Value y) {
    return b.createOrFold<OpTy>(x, y);
  }

  /// The function's own version of a value from outside the loop.
  Value capture(Value value, Block *entry, SmallVectorImpl<Value> &operands) {
    if (Value known = inside.lookupOrNull(value))
      return known;
    if (isRecomputed(value)) {
      for (Value operand : value.getDefiningOp()->getOperands())
        capture(operand, entry, operands);
      b.clone(*value.getDefiningOp(), inside);
    } else {
      operands.push_back(value);
      inside.map(value, entry->addArgument(value.getType(), value.getLoc()));
    }
    return inside.lookup(value);
  }

  void createFunction(StringRef name, SmallVectorImpl<Value> &operands) {
    auto host = loop->getParentOfType<func::FuncOp>();
    b.setInsertionPointAfter(host);
    Type index = b.getIndexType();
    auto function = func::FuncOp::create(
        b, name,
        b.getFunctionType({host.getArgument(0).getType(), index, index}, {}));
    Block *entry = function.addEntryBlock();
    b.setInsertionPointToStart(entry);
    inside.map(host.getArgument(0), entry->getArgument(0));

    SetVector<Value> used(counts.begin(), counts.end());
    used.insert_range(loop.getLowerBound());
    used.insert_range(loop.getStep());
    getUsedValuesDefinedAbove(loop.getRegion(), used);
    for (Value value : used)
      capture(value, entry, operands);
    function.setType(b.getFunctionType(entry->getArgumentTypes(), {}));
    markNoAlias(function);

    b.setInsertionPoint(func::ReturnOp::create(b));
    moveBody(createLoops(entry->getArgument(1), entry->getArgument(2)));
  }

  /// Loops over the iterations from `begin` up to `end`, a row of the last axis
  /// at a time so that the inner loop has no division. Gives the iteration's
  /// number along each axis.
  SmallVector<Value> createLoops(Value begin, Value end) {
    auto enterLoop = [&](Value lower, Value upper) {
      auto range = scf::ForOp::create(b, lower, upper, constant(1));
      b.setInsertionPointToStart(range.getBody());
      return range.getInductionVar();
    };
    SmallVector<Value> numbers(counts.size());
    if (counts.size() > 1) {
      Value width = inside.lookup(counts.back());
      Value firstRow = make<arith::DivUIOp>(begin, width);
      Value row = enterLoop(firstRow, make<arith::CeilDivUIOp>(end, width));
      Value start = make<arith::MulIOp>(row, width);
      begin = make<arith::SubIOp>(make<arith::MaxSIOp>(begin, start), start);
      end = make<arith::MinSIOp>(make<arith::SubIOp>(end, start), width);
      for (size_t axis = counts.size() - 1; axis-- > 0;) {
        Value count = inside.lookup(counts[axis]);
        numbers[axis] = make<arith::RemUIOp>(row, count);
        row = make<arith::DivUIOp>(row, count);
      }
    }
    numbers.back() = enterLoop(begin, end);
    return numbers;
  }

  void moveBody(ArrayRef<Value> numbers) {
    for (auto [variable, number, lower, step] :
         llvm::zip(loop.getInductionVars(), numbers, loop.getLowerBound(),
                   loop.getStep()))
      inside.map(variable, make<arith::AddIOp>(
                               make<arith::MulIOp>(number, inside.lookup(step)),
                               inside.lookup(lower)));
    Block *body = loop.getBody();
    body->walk([&](Operation *op) {
      for (OpOperand &operand : op->getOpOperands())
        if (Value own = inside.lookupOrNull(operand.get()))
          operand.set(own);
    });
    b.getInsertionBlock()->getOperations().splice(
        b.getInsertionPoint(), body->getOperations(), body->begin(),
        std::prev(body->end()));
  }

  scf::ParallelOp loop;
  LibraryParts &parts;
  ImplicitLocOpBuilder b;
  /// The number of iterations along each axis.
  SmallVector<Value> counts;
  IRMapping inside;
};

} // namespace

void outlineParallelLoops(ModuleOp module, LibraryParts &parts) {
  SmallVector<omp::LoopNestOp> nests;
  module.walk([&](omp::LoopNestOp nest) { nests.push_back(nest); });
  IRRewriter rewriter(module.getContext());
  for (omp::LoopNestOp nest : nests)
    restoreParallelLoop(nest, rewriter);

  SmallVector<scf::ParallelOp> loops;
  module.walk<WalkOrder::PreOrder>([&](scf::ParallelOp loop) {
    if (loop.getNumResults() == 0)
      loops.push_back(loop);
    return WalkResult::skip();
  });
  for (scf::ParallelOp loop : loops)
    Outliner(loop, parts).run();
}

} // namespace mlir::loopy

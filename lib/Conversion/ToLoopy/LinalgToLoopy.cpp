// Finds the chains of ops on arrays in a module, and makes a kernel of each.

#include "LoopyDialect/Analysis/Match.h"
#include "LoopyDialect/Conversion/Lowering.h"
#include "LoopyDialect/Conversion/ToLoopyPasses.h"
#include "Outline.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_CONVERTLINALGTOLOOPY
#include "LoopyDialect/Conversion/ToLoopyPasses.h.inc"

static bool isOfLinalg(Operation *op) {
  return isa_and_present<linalg::LinalgDialect>(op->getDialect()) &&
         !isa<linalg::IndexOp, linalg::YieldOp>(op);
}

/// Whether `op` goes through the elements of an array.
static bool isWork(Operation *op) {
  return isOfLinalg(op) ||
         isa<scf::ForallOp, scf::ParallelOp, tensor::PadOp, tensor::ConcatOp,
             tensor::GatherOp, tensor::GenerateOp, tensor::SplatOp,
             tensor::InsertSliceOp, memref::CopyOp,
             bufferization::MaterializeInDestinationOp>(op);
}

static bool isBeyondReach(Operation *op) {
  return isa<gpu::LaunchOp>(op) || op->hasTrait<OpTrait::SymbolTable>();
}

namespace {
class ChainFinder {
public:
  ChainFinder(ModuleOp module, const LinalgConversion &how)
      : outliner(module), how(how) {}

  void convertRegions(Operation *op);

  Outliner outliner;

private:
  /// Whether an op is or holds work that is chosen, and work that is not.
  struct Content {
    bool hasChosen = false, hasOther = false;
  };
  Content examine(Operation *op);
  SmallVector<Operation *> takeChain(ArrayRef<Operation *> span);
  void convertSpan(ArrayRef<Operation *> span);
  void convertAlone(Operation *op);

  const LinalgConversion &how;
};
} // namespace

ChainFinder::Content ChainFinder::examine(Operation *root) {
  Content content;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    content.hasOther |= isa<InvokeOp>(op) || isBeyondReach(op);
    if (!isWork(op))
      return WalkResult::advance();
    bool isChosen = !how.filter || how.filter(op);
    (isChosen ? content.hasChosen : content.hasOther) = true;
    return WalkResult::advance();
  });
  return content;
}

/// The op that names a chain: of those with the most loops, the first.
static Operation *findPrincipal(ArrayRef<Operation *> ops) {
  Operation *best = nullptr;
  auto weigh = [](Operation *op) {
    auto structured = dyn_cast<linalg::LinalgOp>(op);
    return isa<linalg::FillOp>(op) ? 1
           : structured            ? 2 + structured.getNumLoops()
                                   : 2 * isOfLinalg(op);
  };
  for (Operation *root : ops)
    root->walk([&](Operation *op) {
      if (isWork(op) && (!best || weigh(op) > weigh(best)))
        best = op;
    });
  return best;
}

/// Each step of a schedule copies its kernel, so a long chain is cut. That is
/// done before a product, which never fuses with the work before it.
static ArrayRef<Operation *> limitLength(ArrayRef<Operation *> span) {
  constexpr unsigned maxProducts = 4;
  unsigned count = 0;
  size_t previous = 0;
  for (auto [position, op] : llvm::enumerate(span)) {
    auto product = dyn_cast<linalg::LinalgOp>(op);
    if (!product || product.getNumDpsInputs() < 2 ||
        product.getNumReductionLoops() == 0 ||
        !product.hasPureTensorSemantics())
      continue;
    if (++count > maxProducts) {
      // What starts its sums goes with it.
      size_t start =
          llvm::find(span, product.getDpsInits()[0].getDefiningOp()) -
          span.begin();
      return span.take_front(previous < start && start < position ? start
                                                                  : position);
    }
    previous = position;
  }
  return span;
}

/// The ops from the first work in `span` to the last and its views, but for
/// those that the host can do beforehand or afterwards.
SmallVector<Operation *> ChainFinder::takeChain(ArrayRef<Operation *> span) {
  auto hasWork = [&](Operation *op) { return examine(op).hasChosen; };
  span = span.drop_until(hasWork);
  auto last = llvm::find_if(llvm::reverse(span), hasWork);
  SetVector<Operation *> chain;
  for (auto [position, op] : llvm::enumerate(span)) {
    bool isDependent = llvm::any_of(op->getOperands(), [&](Value operand) {
      return chain.contains(operand.getDefiningOp());
    });
    if (span.begin() + position >= last.base()) {
      bool isView =
          isa<tensor::ExtractSliceOp, tensor::ExpandShapeOp,
              tensor::CollapseShapeOp, tensor::CastOp, tensor::DimOp>(op);
      // What the chain takes must be there before it.
      if (isDependent && !isView && !isRelease(op))
        break;
      if (isDependent)
        chain.insert(op);
      else if (op->getNumRegions() ||
               (!isMemoryEffectFree(op) && !isRelease(op)))
        break;
    } else if (isDependent || hasWork(op) || op->getNumRegions() ||
               !(isMemoryEffectFree(op) || isAllocation(op) || isRelease(op) ||
                 isa<cf::AssertOp>(op))) {
      chain.insert(op);
    }
  }
  return llvm::to_vector(chain);
}

void ChainFinder::convertSpan(ArrayRef<Operation *> span) {
  for (ArrayRef<Operation *> part;
       (part = limitLength(span)).size() < span.size();
       span = span.drop_front(part.size()))
    convertSpan(part);
  SmallVector<Operation *> chain = takeChain(span);
  if (chain.empty())
    return;
  auto releases = llvm::filter_to_vector(
      llvm::make_pointer_range(llvm::make_range(chain[0]->getIterator(),
                                                chain.back()->getIterator())),
      [&](Operation *op) {
        return isRelease(op) && !llvm::is_contained(chain, op);
      });
  Operation *next = chain.back()->getNextNode(),
            *principal = findPrincipal(chain);
  // What follows may hold further chains.
  ArrayRef<Operation *> rest =
      span.drop_front(llvm::find(span, chain.back()) - span.begin() + 1);
  std::optional<Refusal> refusal =
      outliner.outline(chain, principal->getName().stripDialect(), principal);
  if (!refusal) {
    for (Operation *release : releases)
      release->moveBefore(next);
    return convertSpan(rest);
  }
  auto works = llvm::filter_to_vector(
      chain, [&](Operation *op) { return examine(op).hasChosen; });
  Operation *culprit = chain.size() == 1 ? chain[0] : refusal->op;
  // If no op is to blame, each half is tried by itself.
  Operation *cut = culprit            ? culprit
                   : works.size() > 1 ? works[works.size() / 2]
                                      : chain[1];
  size_t at = llvm::find(span, cut) - span.begin();
  convertSpan(span.take_front(at));
  if (culprit && chain.size() > 1 && !isa<cf::AssertOp>(culprit)) {
    convertSpan(culprit);
  } else if (culprit && examine(culprit).hasChosen) {
    if (isWork(culprit))
      reportRefusal(culprit, *refusal);
    convertRegions(culprit);
  }
  convertSpan(span.drop_front(at + bool(culprit)));
}

void ChainFinder::convertAlone(Operation *op) {
  if (!isOfLinalg(op))
    return convertRegions(op);
  if (how.filter && !how.filter(op))
    return;
  if (std::optional<Refusal> refusal =
          outliner.outline(op, op->getName().stripDialect(), op))
    reportRefusal(op, *refusal);
}

/// Gives each use of a filled tensor its own, so that no kernel stores one for
/// another.
static void unshareFills(Block &block) {
  for (auto fill : llvm::to_vector(block.getOps<linalg::FillOp>())) {
    if (fill->getNumResults() == 0 || fill->hasOneUse() || fill->use_empty() ||
        fill->isUsedOutsideOfBlock(&block))
      continue;
    for (OpOperand &use : llvm::make_early_inc_range(fill->getUses()))
      use.set(OpBuilder(use.getOwner()).clone(*fill)->getResult(0));
    fill.erase();
  }
}

void ChainFinder::convertRegions(Operation *parent) {
  if (isBeyondReach(parent) || isOfLinalg(parent))
    return;
  for (Region &region : parent->getRegions())
    for (Block &block : region) {
      if (how.formsChains && !how.filter)
        unshareFills(block);
      SmallVector<Operation *> span;
      for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
        if (how.formsChains && !examine(op).hasOther &&
            !op->hasTrait<OpTrait::IsTerminator>()) {
          span.push_back(op);
          continue;
        }
        convertSpan(std::exchange(span, {}));
        convertAlone(op);
      }
      convertSpan(span);
    }
}

SmallVector<KernelOp> convertLinalgToLoopy(ModuleOp module,
                                           const LinalgConversion &how) {
  ChainFinder finder(module, how);
  for (auto function : module.getOps<func::FuncOp>())
    finder.convertRegions(function);
  return finder.outliner.kernels;
}

namespace {
struct ConvertLinalgToLoopyPass
    : impl::ConvertLinalgToLoopyBase<ConvertLinalgToLoopyPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    insertLoweredDialects(registry);
    registry
        .insert<bufferization::BufferizationDialect, tensor::TensorDialect>();
  }

  void runOnOperation() override {
    auto matches = [](const auto &globs, StringRef name) {
      return globs.empty() || llvm::any_of(globs, [&](StringRef glob) {
               return matchesGlob(glob, name);
             });
    };
    std::function<bool(Operation *)> isChosen = [&](Operation *op) {
      return matches(ops, op->getName().getStringRef()) &&
             matches(functions, op->getParentOfType<func::FuncOp>().getName());
    };
    convertLinalgToLoopy(
        getOperation(),
        {chains, ops.empty() && functions.empty() ? nullptr : isChosen});
  }
};
} // namespace

} // namespace mlir::loopy

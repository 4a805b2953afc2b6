// Splits a reduction over several inames into two nested ones.

#include "LoopyDialect/Analysis/Accesses.h"
#include "LoopyDialect/Analysis/Match.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/KernelPass.h"
#include "LoopyDialect/Transforms/ReductionPasses.h"
#include "Realization.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_SPLITREDUCTIONINWARD
#define GEN_PASS_DEF_SPLITREDUCTIONOUTWARD
#include "LoopyDialect/Transforms/ReductionPasses.h.inc"

namespace {
struct Split {
  ReduceOp reduce;
  SmallVector<Value> outer, inner;

  bool keepsOrder() {
    return llvm::equal(outer, reduce.getInames().take_front(outer.size()));
  }
};
} // namespace

/// Whether the index of an `argmin` or `argmax` grows with each iteration.
static bool hasGrowingIndex(KernelSets &sets, ReduceOp reduce) {
  ValueRange inames = reduce.getInames();
  Value key = inames.front();
  constexpr unsigned firstIndex = 2, secondIndex = 3;
  isl::PwAff index = sets.affine(reduce.getBody()->back().getOperand(1));
  auto indexed = [&](unsigned copy) {
    return sets.instances(inames) & isl::eq(sets.of(key, copy), index);
  };
  return isl::isEmpty(indexed(firstIndex) &
                      sets.rename(indexed(secondIndex), inames, 1) &
                      earlierIteration(sets, inames) & sets.assumptions() &
                      isl::le(sets.of(key, secondIndex),
                              sets.of(key, firstIndex))) == isl::Answer::Yes;
}

static LogicalResult checkOrder(KernelSets &sets, Split &split) {
  ReduceOp reduce = split.reduce;
  if (split.keepsOrder() || reduce->hasAttr(tiesByIndex))
    return success();
  auto refuse = [&] {
    return emitError(reduce.getLoc())
           << "cannot move " << quotedNames(split.outer) << " outside "
           << quotedNames(split.inner) << " in this '"
           << stringifyReductionKind(reduce.getKind()) << "', because ";
  };
  if (isSegmented(reduce.getKind()))
    return refuse() << "its result depends on the order";
  if (isArgumentReduction(reduce.getKind()) && !hasGrowingIndex(sets, reduce))
    return refuse() << "its index does not tell the first of equal values";
  return success();
}

static void apply(Split &split) {
  ReduceOp inner = split.reduce;
  OpBuilder builder(inner);
  auto outer = cast<ReduceOp>(builder.cloneWithoutRegions(*inner));
  if (isArgumentReduction(inner.getKind()) && !split.keepsOrder())
    outer->setAttr(tiesByIndex, builder.getUnitAttr());
  outer.getInamesMutable().assign(split.outer);
  inner.getInamesMutable().assign(split.inner);
  inner->replaceAllUsesWith(outer);
  Block *body = builder.createBlock(&outer.getRegion());
  inner->moveBefore(body, body->end());
  YieldOp::create(builder, inner.getLoc(), inner.getResults());
}

/// The reductions over all of `inames` in `instructions` and their rules.
static SetVector<Operation *>
findReductions(ArrayRef<InstructionOp> instructions, ValueRange inames) {
  SetVector<Operation *> found;
  for (InstructionOp instruction : instructions)
    walkThroughRules(instruction, [&](Operation *op) {
      if (isa<ReduceOp>(op) && llvm::all_of(inames, [&](Value iname) {
            return llvm::is_contained(op->getOperands(), iname);
          }))
        found.insert(op);
    });
  return found;
}

static LogicalResult splitReduction(KernelOp kernel,
                                    ArrayRef<std::string> inameNames,
                                    StringRef within, bool isInward) {
  if (inameNames.empty())
    return emitError(kernel.getLoc()) << "the option 'inames' is missing";
  KernelNames names(kernel);
  SetVector<Value> inames;
  for (const std::string &name : inameNames) {
    InameOp iname = names.requireIname(name);
    if (!iname)
      return failure();
    inames.insert(iname);
  }
  auto instructions = selectInstructions(kernel, within);
  if (failed(instructions))
    return failure();

  auto plan = [&] {
    SmallVector<Split> splits;
    for (Operation *op : findReductions(*instructions, inames.getArrayRef())) {
      Split &split = splits.emplace_back(Split{cast<ReduceOp>(op)});
      for (Value iname : op->getOperands())
        (inames.contains(iname) == isInward ? split.inner : split.outer)
            .push_back(iname);
    }
    return splits;
  };
  SmallVector<Split> splits = plan();
  if (splits.empty())
    return emitError(kernel.getLoc())
           << "kernel '" << kernel.getSymName() << "' has no reduction over "
           << quotedNames(inames.getArrayRef());
  KernelSets sets(kernel);
  for (Split &split : splits)
    if (!split.inner.empty() && failed(checkOrder(sets, split)))
      return failure();

  if (llvm::any_of(splits, [](Split &split) {
        return split.reduce->getParentOfType<RuleOp>();
      })) {
    unshareRules(kernel, *instructions);
    splits = plan();
  }
  // A reduction over just these inames is as asked already.
  for (Split &split : splits)
    if (!split.inner.empty() && !split.outer.empty())
      apply(split);
  return success();
}

LogicalResult splitReductionInward(KernelOp kernel,
                                   const SplitReductionInwardOptions &options) {
  return splitReduction(kernel, options.inames, options.within, true);
}

LogicalResult
splitReductionOutward(KernelOp kernel,
                      const SplitReductionOutwardOptions &options) {
  return splitReduction(kernel, options.inames, options.within, false);
}

namespace {
template <typename Base, bool IsInward>
struct SplitPass : KernelPass<Base> {
  using KernelPass<Base>::KernelPass;

  bool appliesTo(KernelOp kernel) override {
    KernelNames names(kernel);
    SmallVector<Value> inames;
    for (const std::string &name : this->inames)
      if (InameOp iname = names.findIname(name))
        inames.push_back(iname);
    return inames.size() == this->inames.size() &&
           hasMatch(kernel, this->within) &&
           !findReductions(kernel.list<InstructionOp>(), inames).empty();
  }
  LogicalResult transform(KernelOp kernel) override {
    return splitReduction(kernel, this->inames, this->within, IsInward);
  }
};

struct InwardPass
    : SplitPass<impl::SplitReductionInwardBase<InwardPass>, true> {
  using SplitPass::SplitPass;
};

struct OutwardPass
    : SplitPass<impl::SplitReductionOutwardBase<OutwardPass>, false> {
  using SplitPass::SplitPass;
};
} // namespace

} // namespace mlir::loopy

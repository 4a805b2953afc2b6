// Splits a reduction over several inames into two nested ones.

#include "LoopyDialect/Analysis/Accesses.h"
#include "LoopyDialect/Analysis/Match.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/Reductions.h"
#include "LoopyDialect/Transforms/Transformation.h"
#include "Realization.h"

namespace mlir::loopy {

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
  if (split.keepsOrder() || CollectiveOpInterface(reduce).commutes())
    return success();
  auto refuse = [&] {
    return emitError(reduce.getLoc())
           << "cannot move " << quotedNames(split.outer) << " outside "
           << quotedNames(split.inner) << " in this '"
           << stringifyReductionKind(reduce.getKind()) << "', because ";
  };
  if (reduce.getKind() == ReductionKind::Custom)
    return refuse() << "its combiner is not declared 'commutative'";
  if (isSegmented(reduce.getKind()))
    return refuse() << "its result depends on the order";
  if (!hasGrowingIndex(sets, reduce))
    return refuse() << "its index does not tell the first of equal values";
  return success();
}

ReduceOp nestReduction(ReduceOp reduce, ValueRange outer, ValueRange inner) {
  OpBuilder builder(reduce);
  auto around = cast<ReduceOp>(builder.cloneWithoutRegions(*reduce));
  CollectiveOpInterface(reduce).copyDefinitionTo(around);
  around.getInamesMutable().assign(outer);
  reduce.getInamesMutable().assign(llvm::to_vector(inner));
  reduce->replaceAllUsesWith(around);
  Block *body = builder.createBlock(&around.getRegion());
  reduce->moveBefore(body, body->end());
  YieldOp::create(builder, reduce.getLoc(), reduce.getResults());
  return around;
}

static void apply(Split &split) {
  bool needsKeys =
      isArgumentReduction(split.reduce.getKind()) && !split.keepsOrder();
  ReduceOp outer = nestReduction(split.reduce, split.outer, split.inner);
  if (needsKeys)
    outer->setAttr(tiesByIndex, UnitAttr::get(outer.getContext()));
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

static LogicalResult splitReduction(KernelOp kernel, ValueRange inames,
                                    ArrayRef<InstructionOp> instructions,
                                    bool isInward) {
  auto plan = [&] {
    SmallVector<Split> splits;
    for (Operation *op : findReductions(instructions, inames)) {
      Split &split = splits.emplace_back(Split{cast<ReduceOp>(op)});
      for (Value iname : op->getOperands())
        (llvm::is_contained(inames, iname) == isInward ? split.inner
                                                       : split.outer)
            .push_back(iname);
    }
    return splits;
  };
  SmallVector<Split> splits = plan();
  if (splits.empty())
    return emitError(kernel.getLoc())
           << "kernel '" << kernel.getSymName() << "' has no reduction over "
           << quotedNames(inames);
  KernelSets sets(kernel);
  for (Split &split : splits)
    if (!split.inner.empty() && failed(checkOrder(sets, split)))
      return failure();

  if (llvm::any_of(splits, [](Split &split) {
        return split.reduce->getParentOfType<RuleOp>();
      })) {
    unshareRules(kernel, instructions);
    splits = plan();
  }
  // A reduction over just these inames is as asked already.
  for (Split &split : splits)
    if (!split.inner.empty() && !split.outer.empty())
      apply(split);
  return success();
}

static LogicalResult splitReduction(Transaction &edit, StringRef pass,
                                    ValueRange inames,
                                    ArrayRef<InstructionOp> within,
                                    bool isInward) {
  SmallVector<InstructionOp> all = edit.getKernel().list<InstructionOp>();
  return edit.apply(pass, "splitting the reduction", [&](Changes &changes) {
    changes.regroupsReductions = true;
    return splitReduction(edit.getKernel(), inames,
                          within.empty() ? all : within, isInward);
  });
}

LogicalResult splitReductionInward(Transaction &edit, ValueRange inames,
                                   ArrayRef<InstructionOp> within) {
  return splitReduction(edit, "split-reduction-inward", inames, within, true);
}

LogicalResult splitReductionOutward(Transaction &edit, ValueRange inames,
                                    ArrayRef<InstructionOp> within) {
  return splitReduction(edit, "split-reduction-outward", inames, within, false);
}

static bool hasReduction(Arguments &arguments) {
  return arguments.hasInames("inames") && arguments.hasMatch("within") &&
         !findReductions(arguments.getKernel().list<InstructionOp>(),
                         arguments.inames("inames", Arguments::Optional))
              .empty();
}

const Transformation SplitReductionInwardTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      SmallVector<Value> inames = arguments.inames("inames");
      auto within = arguments.instructions("within", Arguments::Optional);
      return arguments
                 ? LogicalResult(splitReductionInward(edit, inames, within))
                 : failure();
    },
    hasReduction};

const Transformation SplitReductionOutwardTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      SmallVector<Value> inames = arguments.inames("inames");
      auto within = arguments.instructions("within", Arguments::Optional);
      return arguments
                 ? LogicalResult(splitReductionOutward(edit, inames, within))
                 : failure();
    },
    hasReduction};

} // namespace mlir::loopy

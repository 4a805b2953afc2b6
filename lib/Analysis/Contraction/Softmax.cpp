// Reads a launch whose three loops over the keys can be one:
//
//   top = max(j, score(j))
//   total = sum(j, exp(score(j) - top))
//   result = sum(j, narrow(exp(score(j) - top)) * right(column, j))
//
// Here `score` is any expression in one sum of products over a further iname.

#include "LoopyDialect/Dialect/Editing.h"
#include "Parts.h"
#include "mlir/IR/Matchers.h"

namespace mlir::loopy {

using Axis = Contraction::Axis;
using Operand = Contraction::Operand;

/// The most terms of a score, and columns of the result, that registers hold.
static constexpr int64_t longestHead = 128;

namespace {

/// A fold over the keys, with the sum inside it.
struct KeyLoop {
  Fold outer, inner;
  /// The key, and the term of the score.
  SmallVector<Axis, 2> axes;
};

class SoftmaxReader {
public:
  SoftmaxReader(KernelSets &sets, Contraction &contraction, Refusal refuse)
      : sets(sets), contraction(contraction), refuse(refuse) {}

  LogicalResult findLoops(ArrayRef<Fold> folds, size_t sharedInames);
  LogicalResult readWeights();
  LogicalResult addOperands(const UnprovedAccesses &unproved);

private:
  bool isTop(Value value, const KeyLoop &reader);
  /// Whether `value` is `exp(score - top)` in `loop`.
  bool isWeight(Value value, const KeyLoop &loop);

  KernelSets &sets;
  Contraction &contraction;
  Refusal refuse;
  std::optional<KeyLoop> top, total, result;
  SmallVector<KeyLoop, 2> sums;
  SmallVector<Value> values;
};

} // namespace

static bool reads(Value root, Value variable) {
  return llvm::any_of(loadsOf(root), [&](LoadOp load) {
    return load.getVariable() == variable;
  });
}

LogicalResult SoftmaxReader::findLoops(ArrayRef<Fold> folds,
                                       size_t sharedInames) {
  auto isOuter = [&](Fold fold) {
    return fold.init.getWithin().size() == sharedInames;
  };
  for (Fold outer : llvm::make_filter_range(folds, isOuter)) {
    auto inner = llvm::filter_to_vector<1>(folds, [&](const Fold &fold) {
      return !isOuter(fold) && reads(outer.term, VariableOp(fold.accumulator));
    });
    if (inner.size() != 1 || inner[0].isMaximum || inner[0].loops.size() != 1 ||
        outer.loops.size() != 1 || !outer.accumulator.getDtype().isF32() ||
        !inner[0].accumulator.getDtype().isF32())
      return refuse(outer.update.getLoc())
             << "each loop of a softmax must hold one float32 sum over one "
                "iname";
    auto axes = measureTerms(sets, contraction, inner[0].update,
                             {outer.loops[0], inner[0].loops[0]}, refuse);
    if (failed(axes) || failed(measureTerms(sets, contraction, outer.update,
                                            outer.loops, refuse)))
      return failure();
    KeyLoop loop = {outer, inner[0], *axes};
    if (outer.isMaximum && !top)
      top = loop;
    else
      sums.push_back(loop);
  }
  if (!top || sums.size() != 2 || folds.size() != 6)
    return refuse(InstructionOp(folds[0].update).getLoc())
           << "a softmax has one maximum and two sums";
  return success();
}

bool SoftmaxReader::isTop(Value value, const KeyLoop &reader) {
  // It may have been copied to a temporary.
  auto load = value.getDefiningOp<LoadOp>();
  if (!load || load.getVariableOp() == top->outer.accumulator)
    return bool(load);
  auto stores = llvm::filter_to_vector(load.getVariable().getUsers(),
                                       llvm::IsaPred<StoreOp>);
  if (stores.size() != 1 || !load.getVariableOp().isTemporary() ||
      load.getVariableOp().getRank())
    return false;
  auto copy = cast<InstructionOp>(stores[0]->getParentOp());
  auto source = stores[0]->getOperand(0).getDefiningOp<LoadOp>();
  return source && source.getVariableOp() == top->outer.accumulator &&
         !copy.getCondition() &&
         sets.getOrder().precedes(copy, reader.outer.update);
}

bool SoftmaxReader::isWeight(Value value, const KeyLoop &loop) {
  auto power = value.getDefiningOp<math::ExpOp>();
  auto difference = power ? power.getOperand().getDefiningOp<arith::SubFOp>()
                          : arith::SubFOp();
  IRMapping renamed;
  renamed.map(loop.outer.loops, top->outer.loops);
  renamed.map(loop.inner.loops, top->inner.loops);
  renamed.map(VariableOp(loop.inner.accumulator).getResult(),
              top->inner.accumulator.getResult());
  return difference && !loop.outer.isMaximum &&
         isTop(difference.getRhs(), loop) &&
         haveSameRanges(loop.axes, top->axes) &&
         areEqualAfter(renamed, loop.inner.term, top->inner.term) &&
         areEqualAfter(renamed, difference.getLhs(), top->outer.term);
}

LogicalResult SoftmaxReader::readWeights() {
  for (const KeyLoop &loop : sums) {
    if (!total && isWeight(loop.outer.term, loop)) {
      total = loop;
      continue;
    }
    SmallVector<Value> factors = factorsOf(loop.outer.term);
    auto *weight = llvm::find_if(factors, [&](Value factor) {
      auto wide = factor.getDefiningOp<arith::ExtFOp>();
      auto narrow = wide ? wide.getIn().getDefiningOp<arith::TruncFOp>()
                         : arith::TruncFOp();
      return narrow && isWeight(narrow.getIn(), loop);
    });
    if (result || weight == factors.end() || factors.size() < 2)
      return refuse(InstructionOp(loop.outer.update).getLoc())
             << "of the sums of a softmax, one must add exp(score - maximum), "
                "and one its products after rounding it to 16 bits";
    contraction.softmax = {top->outer.term, top->outer.loops[0],
                           top->inner.accumulator,
                           weight->getDefiningOp()->getOperand(0).getType()};
    factors.erase(weight);
    values = factors;
    result = loop;
  }
  for (const KeyLoop *loop : {&*result, &*top, &*total})
    contraction.sums.push_back({loop->outer.accumulator, {}});
  return success();
}

LogicalResult SoftmaxReader::addOperands(const UnprovedAccesses &unproved) {
  const Axis &rows = contraction.axes[Contraction::Rows],
             &columns = contraction.axes[Contraction::Columns];
  unsigned keys = contraction.axes.size();
  SmallVector<Value> inames = {top->axes[0].iname, top->axes[1].iname};
  Operand left = {Contraction::Rows, {}, false, inames},
          right = {keys, {}, false, inames};
  for (Value factor : factorsOf(top->inner.term))
    (variesAlong(factor, top->axes[0]) ? right : left)
        .factors.push_back(factor);
  auto anyVaries = [](ArrayRef<Value> roots, const Axis &axis) {
    return llvm::any_of(roots,
                        [&](Value root) { return variesAlong(root, axis); });
  };
  Location loc = top->outer.update.getLoc();
  if (left.factors.empty() || right.factors.empty() ||
      anyVaries(right.factors, rows) || anyVaries(values, rows) ||
      anyVaries({top->inner.term, top->outer.term}, columns))
    return refuse(loc) << "a score must be a product of a row and a key, and a "
                          "value belong to a key and a column";
  if (top->axes[0].varies || columns.bound.value_or(INT64_MAX) > longestHead ||
      top->axes[1].bound.value_or(INT64_MAX) > longestHead)
    return refuse(loc)
           << "a softmax needs the same keys in all batches, and at most "
           << longestHead << " columns and terms of a score";

  addStrides(sets, contraction, unproved, top->inner.update, top->axes);
  addStrides(sets, contraction, unproved, result->outer.update,
             result->axes[0]);
  Contraction::Sweep scores = {top->axes, {}, {}},
                     weighted = {{result->axes[0]}, {}, {}};
  for (const Operand &operand : {left, right})
    scores.operands[addOperand(contraction, scores, operand)].runsAlongTerms =
        true;
  addOperand(contraction, weighted,
             {Contraction::Columns, values, false, result->outer.loops});
  contraction.sweeps = {scores, weighted};
  return success();
}

LogicalResult readSoftmax(KernelSets &sets, Contraction &contraction,
                          const UnprovedAccesses &unproved,
                          ArrayRef<Fold> folds, size_t sharedInames,
                          Refusal refuse) {
  SoftmaxReader reader(sets, contraction, refuse);
  return success(succeeded(reader.findLoops(folds, sharedInames)) &&
                 succeeded(reader.readWeights()) &&
                 succeeded(reader.addOperands(unproved)));
}

} // namespace mlir::loopy

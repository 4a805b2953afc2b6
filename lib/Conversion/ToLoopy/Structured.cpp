// Converts the ops of linalg.

#include "Converter.h"
#include "Folds.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::loopy {

class Converter::Structured {
public:
  Structured(Converter &converter, linalg::LinalgOp op)
      : c(converter), op(op), loc(op.getLoc()),
        maps(op.getIndexingMapsArray()) {}

  void convert();

private:
  void findLengths();
  void requireFit(OpOperand &operand);
  bool isReduced(unsigned loop) {
    return op.getIteratorTypesArray()[loop] == utils::IteratorType::reduction;
  }
  /// Whether each element of an output belongs to one point of the parallel
  /// loops.
  bool isCovered(OpOperand &output);
  /// Whether no other operand can see an output while it is being written.
  bool isApart(OpOperand &output);
  Indices placeOf(OpOperand &operand, ArrayRef<AffineExpr> loops) {
    return applyTo(maps[operand.getOperandNumber()], loops);
  }
  void defineElements(unsigned output);
  bool deferFilling();
  using Compute = function_ref<SmallVector<Value>(Emitter &, const Indices &,
                                                  ValueRange reduced)>;
  void addInstruction(ArrayRef<unsigned> outputs, bool reduces,
                      Compute compute);
  bool convertReductions();

  Converter &c;
  linalg::LinalgOp op;
  Location loc;
  SmallVector<AffineMap> maps;
  /// Null for a scalar.
  SmallVector<const Array *> operands;
  Indices lengths;
};

void Converter::Structured::findLengths() {
  lengths.resize(op.getNumLoops());
  for (auto [array, map] : llvm::zip(operands, maps))
    for (auto [axis, subscript] : llvm::enumerate(map.getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(subscript)) {
        AffineExpr &length = lengths[loop.getPosition()];
        if (length)
          c.equate(loc, length, array->shape[axis]);
        if (!length || c.sizes.toConstant(array->shape[axis]))
          length = array->shape[axis];
      }
}

void Converter::Structured::requireFit(OpOperand &operand) {
  const Array *array = operands[operand.getOperandNumber()];
  AffineMap map = maps[operand.getOperandNumber()];
  if (!array || map.isProjectedPermutation())
    return;
  c.require(loc, [&](KernelSets &sets) {
    // The dimensions of the op are further copies of a parameter.
    Value any =
        array->reads.empty() ? Value() : array->reads[0]->variable.getResult();
    if (!any)
      return sets.universe();
    isl::Set points = sets.universe(), outside = sets.nothing();
    SmallVector<isl::PwAff> loops;
    SmallVector<isl::Id> ids;
    for (AffineExpr length : lengths) {
      loops.push_back(sets.of(any, loops.size() + 1));
      ids.push_back(sets.id(any, loops.size()));
      points = points & isl::le(sets.constant(0), loops.back()) &
               isl::lt(loops.back(), c.sizes.toIsl(sets, length));
    }
    for (auto [subscript, extent] : llvm::zip(map.getResults(), array->shape)) {
      isl::PwAff at = c.sizes.toIsl(sets, subscript, loops);
      outside = outside | isl::lt(at, sets.constant(0)) |
                isl::le(c.sizes.toIsl(sets, extent), at);
    }
    return sets.universe() - isl::projectOut(points & outside, ids);
  });
}

bool Converter::Structured::isCovered(OpOperand &output) {
  AffineMap map = maps[output.getOperandNumber()];
  for (auto [subscript, size] :
       llvm::zip(map.getResults(), operands[output.getOperandNumber()]->shape))
    if (subscript == 0 && c.sizes.toConstant(size) != 1)
      return false;
  return map.isProjectedPermutation(/*allowZeroInResults=*/true) &&
         llvm::all_of(llvm::seq(op.getNumLoops()), [&](unsigned loop) {
           return map.isFunctionOfDim(loop) != isReduced(loop);
         });
}

bool Converter::Structured::isApart(OpOperand &output) {
  TensorBuffer *buffer = operands[output.getOperandNumber()]->buffer;
  if (isa<TensorType>(output.get().getType()))
    return true;
  bool isLoaded = false;
  op.getBlock()->walk([&](Operation *inner) {
    for (Value operand : inner->getOperands())
      isLoaded |= isa<MemRefType>(operand.getType()) &&
                  c.arrayOf(operand)->reads.contains(buffer);
  });
  return !isLoaded && llvm::all_of(op->getOpOperands(), [&](OpOperand &other) {
    const Array *array = operands[other.getOperandNumber()];
    return &other == &output || !array || !array->reads.contains(buffer) ||
           (other.get() == output.get() && !op.isDpsInit(&other) &&
            op.getNumReductionLoops() == 0 &&
            maps[other.getOperandNumber()] == maps[output.getOperandNumber()]);
  });
}

/// Makes a result of an op without reductions be computed where it is read.
void Converter::Structured::defineElements(unsigned output) {
  unsigned number = op.getDpsInitOperand(output)->getOperandNumber();
  SmallVector<const Array *> inputs;
  for (OpOperand *operand : op.getOpOperandsMatchingBBargs())
    if (operands[operand->getOperandNumber()] &&
        op.payloadUsesValueFromOperand(operand))
      inputs.push_back(operands[operand->getOperandNumber()]);
  const Array *array = c.computed(
      op, operands[number]->shape, inputs,
      [&c = c, op = op.getOperation(), arrays = operands, map = maps[number],
       value = op.getBlock()->getTerminator()->getOperand(output)](
          Emitter &b, const Indices &indices) {
        Indices loops(map.getNumDims());
        for (auto [subscript, index] : llvm::zip(map.getResults(), indices))
          if (auto loop = dyn_cast<AffineDimExpr>(subscript))
            loops[loop.getPosition()] = index;
        Scope scope = {b, {}, op, arrays, loops};
        return c.scalar(scope, value);
      },
      op->getResult(output).getType());
  c.define(op->getResult(output), array);
}

/// Notes what a `linalg.fill` stores, in case the next op overwrites it.
bool Converter::Structured::deferFilling() {
  const Array *array = operands.back();
  if (!isa<linalg::FillOp>(*op) || !array->isWhole ||
      op->getOperand(0).getType() != array->element ||
      array->buffer->variable.getRole() == Role::Table)
    return false;
  c.beginOverwrite(loc, *array);
  array->buffer->filling =
      c.keep({.element = array->element,
              .shape = array->buffer->shape,
              .compute = [&c = c, value = op->getOperand(0)](Emitter &b,
                                                             const Indices &) {
                return c.scalar(b, value);
              }});
  return true;
}

void Converter::Structured::addInstruction(ArrayRef<unsigned> outputs,
                                           bool reduces, Compute compute) {
  SmallVector<const Array *> targets;
  SmallVector<bool> areReplaced;
  for (unsigned output : outputs) {
    OpOperand &use = *op.getDpsInitOperand(output);
    const Array *&array = operands[use.getOperandNumber()];
    bool isReplaced = isCovered(use) && isApart(use) &&
                      (reduces || op.getNumReductionLoops() == 0);
    if (isa<TensorType>(use.get().getType())) {
      targets.push_back(isReplaced
                            ? c.addTemporary(loc, array->element, array->shape)
                            : array = c.copyToTemporary(loc, *array));
      c.arrays[op->getResult(output)] = targets.back();
      areReplaced.push_back(false);
      continue;
    }
    targets.push_back(array);
    areReplaced.push_back(isReplaced && array->isWhole &&
                          array->buffer->variable.getRole() != Role::Table);
    if (!areReplaced.back() && failed(c.beginUpdate(loc, *array)))
      return;
  }
  SmallVector<Value> inames, parallel, reduced;
  Indices loops = c.addLoops(loc, lengths, inames,
                             c.ops.size() > 1 || op.hasPureTensorSemantics());
  const auto *next = inames.begin();
  for (auto [loop, index] : llvm::enumerate(loops))
    if (index != 0)
      (reduces && isReduced(loop) ? reduced : parallel).push_back(*next++);
  Emitter b = c.addInstruction(loc, parallel);
  SmallVector<Value> values = compute(b, loops, reduced);
  for (auto [output, target, isReplaced, value] :
       llvm::zip(outputs, targets, areReplaced, values)) {
    if (isReplaced)
      c.beginOverwrite(loc, *target);
    c.store(b, value, *target, placeOf(*op.getDpsInitOperand(output), loops));
  }
}

bool Converter::Structured::convertReductions() {
  auto isLong = [&](unsigned loop) {
    return isReduced(loop) && c.sizes.toConstant(lengths[loop]) != 1;
  };
  if (llvm::none_of(llvm::seq(op.getNumLoops()), isLong) ||
      !llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &use) {
        return isCovered(use) && isApart(use);
      }))
    return false;
  auto loadOld = [&](Emitter &b, unsigned output, const Indices &loops) {
    OpOperand &use = *op.getDpsInitOperand(output);
    return c.load(b, *operands[use.getOperandNumber()], placeOf(use, loops));
  };
  auto evaluate = [&](Emitter &b, const Indices &loops, ValueRange terms) {
    Scope scope = {b, {}, op, operands, loops};
    return llvm::map_to_vector(
        terms, [&](Value term) { return c.scalar(scope, term); });
  };
  if (std::optional<Selection> selection = Selection::match(op)) {
    addInstruction(
        {0, 1}, true, [&](Emitter &b, const Indices &loops, ValueRange inames) {
          SmallVector<Value> old = {loadOld(b, 0, loops), loadOld(b, 1, loops)};
          return selection->build(b, old, inames, [&](Emitter &inner) {
            return evaluate(inner, loops, selection->terms);
          });
        });
    return true;
  }
  auto outputs = llvm::seq(unsigned(op.getNumDpsInits()));
  if (!llvm::all_of(outputs, [&](unsigned output) {
        return OutputFold::match(op, output).has_value();
      }))
    return false;
  for (unsigned output : outputs)
    addInstruction(
        output, true, [&](Emitter &b, const Indices &loops, ValueRange inames) {
          OutputFold fold = *OutputFold::match(op, output);
          return SmallVector<Value>{fold.build(
              b, loadOld(b, output, loops), inames, [&](Emitter &inner) {
                return evaluate(inner, loops, fold.term)[0];
              })};
        });
  return true;
}

void Converter::Structured::convert() {
  for (Operation &inner : *op.getBlock())
    if (failed(c.checkExpression(&inner)))
      return;
  if (!llvm::all_of(op.getDpsInits().getTypes(), llvm::IsaPred<ShapedType>) ||
      !op.getShapesToLoopsMap()) {
    std::ignore =
        c.refuse(loc, "no operand gives the size of one of its loops");
    return;
  }
  for (Value operand : op->getOperands())
    operands.push_back(isa<ShapedType>(operand.getType()) ? c.arrayOf(operand)
                                                          : nullptr);
  findLengths();
  for (OpOperand &operand : op->getOpOperands()) {
    requireFit(operand);
    AffineMap map = maps[operand.getOperandNumber()];
    bool isReadOnce =
        map.isProjectedPermutation(/*allowZeroInResults=*/true) &&
        llvm::all_of(llvm::seq(op.getNumLoops()), [&](unsigned loop) {
          return map.isFunctionOfDim(loop) ||
                 c.sizes.toConstant(lengths[loop]) == 1;
        });
    if (operands[operand.getOperandNumber()] && !isReadOnce &&
        !op.isDpsInit(&operand))
      operands[operand.getOperandNumber()] = c.forRereading(operand.get());
  }
  if (c.refusal || (op.hasPureBufferSemantics() && deferFilling()) ||
      convertReductions())
    return;
  auto outputs = llvm::to_vector(llvm::seq(unsigned(op.getNumDpsInits())));
  if (op.hasPureTensorSemantics() && op.getNumReductionLoops() == 0 &&
      llvm::all_of(op.getDpsInitsMutable(),
                   [&](OpOperand &use) { return isCovered(use); })) {
    for (unsigned output : outputs)
      defineElements(output);
    return;
  }
  addInstruction(outputs, false,
                 [&](Emitter &b, const Indices &loops, ValueRange) {
                   Scope scope = {b, {}, op, operands, loops};
                   return llvm::map_to_vector(
                       op.getBlock()->getTerminator()->getOperands(),
                       [&](Value value) { return c.scalar(scope, value); });
                 });
}

void Converter::convertSoftmax(Operation *op) {
  Location loc = op->getLoc();
  size_t axis = cast<linalg::SoftmaxOp>(op).getDimension();
  const Array *input = forRereading(op->getOperand(0));
  Type type = input->element;
  Indices rows = input->shape;
  rows[axis] = sizes.constant(1);
  auto rowOf = [&](Indices indices) {
    indices[axis] = sizes.constant(0);
    return indices;
  };
  auto reduce = [&](ReductionKind kind,
                    function_ref<Value(Emitter &, const Indices &)> term) {
    const Array *totals = addTemporary(loc, type, rows);
    SmallVector<Value> outer, inner;
    Indices row = addLoops(loc, rows, outer), indices = row;
    indices[axis] =
        addLoops(loc, input->shape[axis], inner, /*dropsUnits=*/false)[0];
    Emitter b = addInstruction(loc, outer);
    auto total = ReduceOp::create(b, type, kind, inner);
    Emitter body = Emitter::atBlockEnd(loc, total.getBody());
    YieldOp::create(body, term(body, indices));
    store(b, total.getResult(0), *totals, row);
    return totals;
  };
  const Array *peaks =
      reduce(ReductionKind::Max, [&](Emitter &b, const Indices &at) {
        return load(b, *input, at);
      });
  auto grow = [&](Emitter &b, const Indices &at) -> Value {
    Value x = load(b, *input, at);
    return math::ExpOp::create(
        b, arith::SubFOp::create(b, x, load(b, *peaks, rowOf(at))));
  };
  const Array *sums = reduce(ReductionKind::Sum, grow);
  const Array *output = op->getNumResults()
                            ? addTemporary(loc, type, input->shape)
                            : arrayOf(op->getOperand(1));
  for (auto [a, b] : llvm::zip(input->shape, arrayOf(op->getOperand(1))->shape))
    equate(loc, a, b);
  if (failed(beginUpdate(loc, *output)))
    return;
  forEachPoint(loc, input->shape, [&](Emitter &b, const Indices &at) {
    Value grown = grow(b, at);
    store(b, arith::DivFOp::create(b, grown, load(b, *sums, rowOf(at))),
          *output, at);
  });
  if (op->getNumResults())
    arrays[op->getResult(0)] = output;
}

bool Converter::convertLinalg(Operation *op) {
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    Structured(*this, structured).convert();
  else if (isa<linalg::SoftmaxOp>(op))
    convertSoftmax(op);
  else
    return false;
  return true;
}

} // namespace mlir::loopy

// Lowers the expressions of a contraction at its points.

#include "TileStatements.h"
#include "LoopyDialect/Analysis/Accesses.h"
#include "LoopyDialect/Conversion/GPUCommon.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"

namespace mlir::loopy {

static VariableOp variableOf(Operation *access) {
  return asVariable(access->getOperand(isa<StoreOp>(access)));
}

static bool isUnconditional(InstructionOp instruction) {
  return !instruction.getCondition() &&
         llvm::none_of(instruction.getBody()->getOps<StoreOp>(),
                       [](StoreOp store) { return store.getAtomic(); });
}

TileStatements::TileStatements(Emitter &emitter, const Contraction &contraction)
    : emitter(emitter), math(emitter.math), statements(emitter.statements),
      contraction(contraction) {
  if (contraction.shape)
    shape = SetExpression(contraction.shape, contraction.context);
  DenseSet<Value> written;
  DenseMap<Value, Operation *> lastAccess;
  for (InstructionOp instruction : contraction.epilogue)
    instruction.walk([&](Operation *op) {
      if (isa<LoadOp, StoreOp>(op))
        lastAccess[variableOf(op)] = op;
    });
  for (InstructionOp instruction : contraction.epilogue) {
    for (Operation &op : *instruction.getBody()) {
      if (!contraction.strides.contains(&op) || !isUnconditional(instruction))
        continue;
      auto load = dyn_cast<LoadOp>(op);
      if (load ? written.contains(load.getVariable())
               : lastAccess[variableOf(&op)] != &op)
        continue;
      if (load)
        early.push_back(load);
      if (contraction.isContiguous(&op, Contraction::Columns))
        merged.insert(&op);
    }
    written.insert_range(writtenVariables(instruction));
  }
}

Index TileStatements::evaluate(const isl::PwAff &function) {
  auto [entry, isNew] = expressions.try_emplace(function.get());
  if (isNew)
    entry->second = SetExpression(function, contraction.context);
  return {math, emitter.evaluate(entry->second)};
}

Index TileStatements::getLength(const Contraction::Axis &axis) {
  return evaluate(axis.length);
}

Point TileStatements::getLengths() {
  Point lengths;
  for (const Contraction::Axis &axis : contraction.axes)
    lengths.push_back(getLength(axis));
  return lengths;
}

Point TileStatements::getLengths(const Sweep &sweep, const Point &point) {
  bind(point);
  Point lengths = getLengths();
  for (const Contraction::Axis &axis : sweep.terms)
    lengths.push_back(getLength(axis));
  return lengths;
}

void TileStatements::bind(const Point &point, const Sweep *sweep,
                          const Operand *operand) {
  for (auto [axis, coordinate] : llvm::zip(contraction.axes, point)) {
    Value value = evaluate(axis.first) + coordinate;
    if (axis.outer) {
      Value length = math.index(plainTile);
      statements.bindIname(axis.outer, math.floorDiv(value, length));
      value = math.mod(value, length);
    }
    statements.bindIname(axis.iname, value);
  }
  if (sweep)
    for (auto [iname, axis, coordinate] :
         llvm::zip_equal(operand->terms, sweep->terms,
                         ArrayRef(point).drop_front(contraction.axes.size())))
      statements.bindIname(iname, evaluate(axis.first) + coordinate);
}

Value TileStatements::isInShape(const Point &point) {
  if (!contraction.shape)
    return allOf(math, {});
  bind(point);
  return emitter.evaluate(shape);
}

Value TileStatements::arrayOf(Operation *access) {
  return statements.addressOf(variableOf(access), math.index(0), 0).first;
}

Index TileStatements::strideOf(Operation *access, unsigned axis) {
  return {math, statements.extentValue(variableOf(access),
                                       contraction.strides.at(access)[axis])};
}

Index TileStatements::positionOf(Operation *access, const Point &point,
                                 const Sweep *sweep, const Operand *operand) {
  bind(Point(point.size(), {math, 0}), sweep, operand);
  ValueRange indices =
      access->getOperands().drop_front(isa<StoreOp>(access) + 1);
  statements.values.clear();
  for (Operation *op : expressionOps(indices))
    statements.lowerOp(op);
  Index position = {math, statements.positionOf(variableOf(access), indices,
                                                access->hasAttr("linear"))};
  // The batches come first, since all points of a tile share them.
  size_t count = point.size();
  for (size_t next : llvm::seq(count)) {
    unsigned axis = (next + Contraction::FirstBatch) % count;
    position = position + point[axis] * strideOf(access, axis);
  }
  return position;
}

Value TileStatements::isAligned(Operation *access, unsigned axis, int64_t width,
                                const Sweep *sweep, const Operand *operand) {
  int64_t bytes = dtypeSize(variableOf(access).getDtype());
  int64_t elements = std::min(width, widestAccess / bytes);
  unsigned count = contraction.strides.at(access).size();
  Index start = positionOf(access, Point(count, {math, 0}), sweep, operand);
  SmallVector<Value> tests = {(addressOf(math, arrayOf(access)) + start * bytes)
                                  .isMultipleOf(elements * bytes)};
  for (unsigned other : llvm::seq(count))
    if (other != axis)
      tests.push_back(strideOf(access, other).isMultipleOf(elements));
  return allOf(math, tests);
}

void TileStatements::read(LoadOp load, Run &run, const Sweep *sweep,
                          const Operand *operand) {
  Index position = positionOf(load, run.point, sweep, operand);
  Value array = arrayOf(load);
  Value whole = contraction.isContiguous(load, run.axis)
                    ? loadRun(math, array, position, run.width)
                    : Value();
  SmallVector<Value> &values = run.reads.emplace_back(load, 0).second;
  for (int64_t lane : llvm::seq(run.width))
    values.push_back(whole ? elementOf(math, whole, lane)
                           : loadRun(math, array,
                                     position + strideOf(load, run.axis) * lane,
                                     1));
}

void TileStatements::read(const Sweep &sweep, const Operand &operand,
                          Run &run) {
  for (LoadOp load : operand.loads)
    read(load, run, &sweep, &operand);
}

void TileStatements::read(Run &run) {
  for (LoadOp load : early)
    read(load, run, nullptr, nullptr);
}

void TileStatements::enter(const Run &run, int64_t lane, const Sweep *sweep,
                           const Operand *operand) {
  Point point = run.point;
  point[run.axis] = point[run.axis] + lane;
  bind(point, sweep, operand);
}

void TileStatements::recall(const Run &run, int64_t lane) {
  statements.values.clear();
  math.roundProducts();
  for (const auto &[load, values] : run.reads)
    statements.values[LoadOp(load)] = {values[lane]};
}

Value TileStatements::convertTo(Value value, Type type) {
  return convert(math.builder, math.loc, value, value.getType(), type);
}

Value TileStatements::multiply(ArrayRef<Value> factors, Value product) {
  for (Operation *op : expressionOps(factors))
    if (!statements.values.contains(op->getResult(0)))
      statements.lowerOp(op);
  for (Value factor : factors) {
    Value value = statements.valueOf(factor).re;
    product = product ? math.mul(product, convertTo(value, product.getType()))
                      : value;
  }
  return product;
}

SmallVector<Value> TileStatements::evaluate(const Sweep &sweep,
                                            const Operand &operand,
                                            const Run &run) {
  return llvm::map_to_vector(llvm::seq(run.width), [&](int64_t lane) {
    enter(run, lane, &sweep, &operand);
    recall(run, lane);
    Value value = multiply(operand.factors);
    return convertTo(operand.isNegated ? math.neg(value) : value,
                     contraction.element);
  });
}

Value TileStatements::evaluateScore(const Point &point, Value sum) {
  Contraction::Softmax softmax = *contraction.softmax;
  bind(point);
  statements.bindIname(softmax.key,
                       evaluate(contraction.sweeps[0].terms[0].first) +
                           point.back());
  recall({}, 0);
  statements.forwarded[softmax.inner] = {sum};
  return multiply(softmax.score);
}

void TileStatements::finish(const Run &run, ArrayRef<Value> sums) {
  llvm::MapVector<StoreOp, SmallVector<Value>> results;
  for (int64_t lane : llvm::seq(run.width)) {
    enter(run, lane);
    for (auto [sum, totals] : llvm::zip_equal(contraction.sums, sums)) {
      VariableOp accumulator = sum.accumulator;
      recall(run, lane);
      statements.forwarded[accumulator] = {
          convertTo(multiply(sum.scales, elementOf(math, totals, lane)),
                    accumulator.getValueType())};
    }
    for (InstructionOp instruction : contraction.epilogue) {
      if (!isUnconditional(instruction)) {
        statements.lower(instruction);
        continue;
      }
      recall(run, lane);
      for (Operation &op : *instruction.getBody()) {
        if (auto store = dyn_cast<StoreOp>(op); store && merged.contains(store))
          results[store].push_back(statements.toStored(
              statements.valueOf(store.getValue()).re, store.getVariableOp()));
        else if (!isa<LoadOp>(op) ||
                 !statements.values.contains(op.getResult(0)))
          statements.lowerOp(&op);
      }
    }
  }
  for (auto &[store, values] : results)
    storeRun(math, buildRun(math, values), arrayOf(store),
             positionOf(store, run.point));
}

} // namespace mlir::loopy

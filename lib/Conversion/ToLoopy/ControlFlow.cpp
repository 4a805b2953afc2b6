// Converts loops, and the values that they carry.

#include "Converter.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::loopy {

using namespace affine;

AffineExpr Converter::boundOf(Location loc, OpFoldResult given) {
  if (AffineExpr bound = indexOf(given))
    return bound;
  auto value = cast<Value>(given);
  VariableOp variable =
      addScalar(nextName("t"), Role::Temporary, value.getType());
  Emitter b = addInstruction(loc);
  StoreOp::create(b, castIndex(b, scalar(b, value), variable.getValueType()),
                  variable);
  return sizes.of(variable);
}

AffineExpr Converter::boundOf(Location loc, bool isMax, AffineMap map,
                              ValueRange operands) {
  Indices inputs = llvm::map_to_vector(
      operands, [&](Value value) { return boundOf(loc, value); });
  return sizes.extremum(isMax, applyTo(map, inputs));
}

AffineExpr Converter::enterLoop(Location loc, AffineExpr first, AffineExpr end,
                                AffineExpr step, bool counts) {
  Value iname = addIname(loc);
  KernelSets sets(*kernel);
  AffineExpr own = sizes.of(iname), index = counts ? first + own * step : own;
  auto at = [&](AffineExpr size) { return sizes.toIsl(sets, size); };
  isl::Set range = isl::le(at(first), at(index)) & isl::lt(at(index), at(end));
  if (!counts)
    range = range & isl::eq(at((index - first) % step), sets.constant(0));
  OpBuilder builder = atEnd();
  if (sizes.toConstant(step).value_or(0) < 1 || !range ||
      !sets.createDomain(builder, loc, iname, isl::coalesce(range)))
    std::ignore = refuse(loc, "a loop bound is not affine in the nest");
  within.push_back(iname);
  return index;
}

void Converter::convertBody(Block &body,
                            function_ref<void(Operation *)> finish) {
  Block *outer = std::exchange(block, &body);
  for (Operation &op : body.without_terminator())
    if (!refusal)
      convertOp(&op);
  if (!refusal) {
    for (TensorBuffer &buffer : buffers)
      if (buffer.home == &body)
        buffer.filling = nullptr;
    storeFillings();
    finish(body.getTerminator());
  }
  // The next iteration may need a fence as much as the next op does.
  if (!within.empty())
    addFence();
  block = outer;
}

static SmallVector<Value> scalarsAmong(ValueRange values) {
  return llvm::filter_to_vector(
      values, [](Value value) { return !isa<ShapedType>(value.getType()); });
}

void Converter::yieldTo(Operation *terminator, ValueRange targets) {
  Location loc = terminator->getLoc();
  SmallVector<std::pair<const Array *, const Array *>> copies;
  for (auto [target, value] : llvm::zip(targets, terminator->getOperands())) {
    if (!isa<TensorType>(value.getType()))
      continue;
    const Array *from = arrayOf(value), *to = yielded.lookup(target);
    if (!to) {
      to = yielded[target] = addTemporary(loc, from->element, from->shape);
      to->buffer->home = nullptr;
    }
    if (!llvm::equal(from->shape, to->shape, [&](AffineExpr a, AffineExpr b) {
          return sizes.areEqual(a, b);
        }))
      std::ignore =
          refuse(loc, "a loop or a branch yields tensors of different shapes");
    if (from->buffer == to->buffer && from->isWhole)
      continue;
    // All are assigned at once.
    if (llvm::any_of(targets, [&](Value other) {
          const Array *changed = yielded.lookup(other);
          return changed && from->reads.contains(changed->buffer);
        }))
      from = copyToTemporary(loc, *from);
    copies.emplace_back(from, to);
  }
  for (auto [from, to] : copies)
    copyArray(loc, *from, *to);
  assign(loc, scalarsAmong(targets), scalarsAmong(terminator->getOperands()));
}

void Converter::beginCarrying(LoopLikeOpInterface loop) {
  Location loc = loop.getLoc();
  assign(loc, scalarsAmong(loop->getResults()), scalarsAmong(loop.getInits()));
  for (auto [first, carried, result] :
       llvm::zip(loop.getInitsMutable(), loop.getRegionIterArgs(),
                 loop->getResults())) {
    if (isa<TensorType>(result.getType())) {
      const Array *array = claim(first);
      yielded[result] = array;
      arrays[carried] = array;
      array->buffer->home = carried.getParentBlock();
    } else if (isa<MemRefType>(result.getType())) {
      const Array *array = arrayOf(first.get());
      arrays[carried] = array;
    } else {
      VariableOp variable = temporaryFor(result);
      scalars[carried] = variable;
    }
  }
  storeFillings();
}

void Converter::endCarrying(Operation *op, size_t depth) {
  within.truncate(depth);
  for (Value result : op->getResults())
    if (const Array *array = yielded.lookup(result)) {
      yielded.erase(result);
      arrays[result] = array;
      array->buffer->home = block;
    }
}

bool swapsBuffers(scf::ForOp loop, SmallVectorImpl<unsigned> &sources) {
  auto carried = loop.getRegionIterArgs();
  for (auto [position, value] : llvm::enumerate(loop.getYieldedValues())) {
    sources.push_back(isa<MemRefType>(value.getType())
                          ? llvm::find(carried, value) - carried.begin()
                          : position);
    if (sources.back() == carried.size() ||
        llvm::count(sources, sources.back()) > 1)
      return false;
  }
  return true;
}

/// An iname's iteration is as many of the loop's as bring the buffers back.
void Converter::convertLoop(scf::ForOp loop) {
  constexpr size_t maxPeriod = 6;
  Location loc = loop.getLoc();
  SmallVector<unsigned> sources;
  // For each iteration of a period, the first value of what each carried one
  // is.
  SmallVector<SmallVector<unsigned>> turns = {
      llvm::to_vector(llvm::seq(loop.getNumResults()))};
  bool isKnown = swapsBuffers(loop, sources);
  while (isKnown && turns.size() <= maxPeriod) {
    auto next = llvm::map_to_vector(
        sources, [&](unsigned source) { return turns.back()[source]; });
    if (next == turns[0])
      break;
    turns.push_back(next);
  }
  if (!isKnown || turns.size() > maxPeriod || loop.getUnsignedCmp()) {
    std::ignore =
        refuse(loc, loop.getUnsignedCmp() ? "its bounds are unsigned"
                                          : "it chooses between memrefs");
    return;
  }
  AffineExpr first = boundOf(loc, loop.getLowerBound()),
             end = boundOf(loc, loop.getUpperBound()),
             step = boundOf(loc, loop.getStep());
  beginCarrying(loop);
  auto initial =
      llvm::map_to_vector(loop.getRegionIterArgs(),
                          [&](Value value) { return arrays.lookup(value); });
  auto period = int64_t(turns.size());
  size_t depth = within.size();
  AffineExpr start =
      enterLoop(loc, first, end, step * period, /*counts=*/step * period != 1);
  for (auto [turn, order] : llvm::enumerate(turns)) {
    AffineExpr index = loopIndices[loop.getInductionVar()] =
        start + step * int64_t(turn);
    knownIndices.clear();
    for (auto [carried, source] : llvm::zip(loop.getRegionIterArgs(), order))
      if (initial[source])
        arrays[carried] = initial[source];
    if (turn)
      conditions.emplace_back(
          [=](Emitter &b) { return isLess(b, index, end); });
    convertBody(*loop.getBody(),
                [&](Operation *yield) { yieldTo(yield, loop.getResults()); });
    if (turn)
      conditions.pop_back();
  }
  endCarrying(loop, depth);
  if (refusal)
    return;

  AffineExpr last =
      sizes.extremum(true, {sizes.constant(0), (end - first).ceilDiv(step)}) %
      period;
  for (OpResult result : loop.getResults()) {
    if (!isa<MemRefType>(result.getType()))
      continue;
    auto inTurn = [&](int64_t turn) {
      return initial[turns[turn][result.getResultNumber()]];
    };
    const Array *array = inTurn(sizes.toConstant(last).value_or(0));
    for (int64_t turn = 1; turn < period && !sizes.toConstant(last); ++turn) {
      const Array *earlier = array, *later = inTurn(turn);
      for (auto [a, b] : llvm::zip(earlier->shape, later->shape))
        equate(loc, a, b);
      Array either = {.element = array->element,
                      .shape = array->shape,
                      .reads = earlier->reads};
      either.reads.insert_range(later->reads);
      either.compute = [=](Emitter &b, const Indices &indices) {
        return choose(b, isLess(b, last, sizes.constant(turn)), later->element,
                      [&](Emitter &inner, bool isEarlier) {
                        return load(inner, isEarlier ? *earlier : *later,
                                    indices);
                      });
      };
      array = keep(either);
    }
    arrays[result] = array;
  }
}

/// Its iterations run in sequence, which a schedule is free to change.
void Converter::convertParallelLoop(LoopLikeOpInterface loop) {
  Location loc = loop.getLoc();
  if (isa<scf::ParallelOp>(*loop) && loop->getNumResults()) {
    std::ignore = refuse(loc, "an 'scf.parallel' has results");
    return;
  }
  auto bounds = [&](const std::optional<SmallVector<OpFoldResult>> &all) {
    return llvm::map_to_vector(
        all.value_or(SmallVector<OpFoldResult>()),
        [&](OpFoldResult bound) { return boundOf(loc, bound); });
  };
  Indices firsts = bounds(loop.getLoopLowerBounds()),
          ends = bounds(loop.getLoopUpperBounds()),
          steps = bounds(loop.getLoopSteps());
  beginCarrying(loop);
  // The body cannot take over what other iterations share.
  for (Value result : loop->getResults())
    yielded[result]->buffer->home = nullptr;
  size_t depth = within.size();
  Block &body = loop->getRegion(0).front();
  for (auto [index, first, end, step] :
       llvm::zip(body.getArguments(), firsts, ends, steps))
    loopIndices[index] = enterLoop(loc, first, end, step, /*counts=*/step != 1);
  convertBody(body, [&](Operation *terminator) {
    SmallVector<std::pair<const Array *, const Array *>> copies;
    for (Region &region : terminator->getRegions())
      for (auto insert : region.getOps<tensor::ParallelInsertSliceOp>()) {
        const Array *from = arrayOf(insert.getSource());
        if (llvm::any_of(loop->getResults(), [&](Value result) {
              return from->reads.contains(yielded[result]->buffer);
            }))
          from = copyToTemporary(insert.getLoc(), *from);
        copies.emplace_back(from, slice(*arrayOf(insert.getDest()), insert,
                                        insert.getDroppedDims()));
      }
    for (auto [from, to] : copies)
      copyArray(terminator->getLoc(), *from, *to);
  });
  endCarrying(loop, depth);
}

bool Converter::convertControlFlow(Operation *op) {
  Location loc = op->getLoc();
  size_t depth = within.size();
  if (auto loop = dyn_cast<AffineForOp>(op)) {
    if (llvm::any_of(op->getResultTypes(), llvm::IsaPred<MemRefType>))
      return failed(refuse(loc, "it chooses between memrefs"));
    AffineExpr first = boundOf(loc, true, loop.getLowerBoundMap(),
                               loop.getLowerBoundOperands());
    AffineExpr end = boundOf(loc, false, loop.getUpperBoundMap(),
                             loop.getUpperBoundOperands());
    beginCarrying(loop);
    loopIndices[loop.getInductionVar()] =
        enterLoop(loc, first, end, sizes.constant(loop.getStepAsInt()), false);
    convertBody(*loop.getBody(),
                [&](Operation *yield) { yieldTo(yield, op->getResults()); });
    endCarrying(op, depth);
  } else if (auto nest = dyn_cast<AffineParallelOp>(op)) {
    if (op->getNumResults())
      return failed(refuse(loc, "an 'affine.parallel' has results"));
    storeFillings();
    for (auto [axis, index] : llvm::enumerate(nest.getIVs())) {
      AffineExpr first = boundOf(loc, true, nest.getLowerBoundMap(axis),
                                 nest.getLowerBoundsOperands());
      AffineExpr end = boundOf(loc, false, nest.getUpperBoundMap(axis),
                               nest.getUpperBoundsOperands());
      loopIndices[index] = enterLoop(
          loc, first, end, sizes.constant(nest.getSteps()[axis]), false);
    }
    convertBody(*nest.getBody(), [](Operation *) {});
    within.truncate(depth);
  } else if (isa<scf::ForOp>(op)) {
    convertLoop(cast<scf::ForOp>(op));
  } else if (isa<scf::ForallOp, scf::ParallelOp>(op)) {
    convertParallelLoop(cast<LoopLikeOpInterface>(op));
  } else if (isa<cf::AssertOp>(op)) {
    convertAssertion(op);
  } else if (!isa<scf::IfOp, AffineIfOp>(op)) {
    return false;
  } else if (isa<AffineIfOp>(op) ||
             !convertBroadcastingBranch(cast<scf::IfOp>(op))) {
    convertBranch(op);
  }
  return true;
}

} // namespace mlir::loopy

// Converts loops, branches and the stores in them.

#include "Converter.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IntegerSet.h"
#include "llvm/ADT/ScopeExit.h"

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
  size_t count = buffers.size();
  for (Operation &op : body.without_terminator())
    if (!refusal)
      convertOp(&op);
  if (!refusal) {
    finish(body.getTerminator());
    for (Buffer &buffer : llvm::drop_begin(buffers, count))
      buffer.filling = nullptr;
    storeFillings();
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
    const Array *from = arrayOf(value), *to = arrays.lookup(target);
    if (!to) {
      to = arrays[target] = addTemporary(loc, from->element, from->shape);
      to->buffer->home = target.getParentBlock();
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
          const Array *changed = arrays.lookup(other);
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
      arrays[result] = array;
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

void Converter::endCarrying(Operation *loop, size_t depth) {
  within.truncate(depth);
  for (Value result : loop->getResults())
    if (isa<TensorType>(result.getType()))
      arrays[result]->buffer->home = block;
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
    arrays[result]->buffer->home = nullptr;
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
              return from->reads.contains(arrays[result]->buffer);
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

/// Front ends stretch an axis that may have length 1 with such a branch.
bool Converter::convertBroadcastingBranch(scf::IfOp choice) {
  auto test = choice.getCondition().getDefiningOp<arith::CmpIOp>();
  if (choice.getNumResults() != 1 || !test ||
      test.getPredicate() != arith::CmpIPredicate::eq ||
      !isOneInteger(test.getRhs()) || !test.getLhs().getType().isIndex())
    return false;
  Value kept = choice.elseYield().getOperand(0);
  auto copy =
      choice.thenYield().getOperand(0).getDefiningOp<linalg::GenericOp>();
  if (!copy || copy->getParentOp() != choice ||
      !llvm::hasSingleElement(*choice.elseBlock()) ||
      copy->getNumOperands() != 2 || copy->getOperand(0) != kept ||
      !copy.getIndexingMapsArray()[1].isIdentity() ||
      copy.getBody()->getTerminator()->getOperand(0) !=
          copy.getBody()->getArgument(0) ||
      !copy->getOperand(1).getDefiningOp<tensor::EmptyOp>() ||
      !isMemoryEffectFree(choice))
    return false;
  AffineMap map = copy.getIndexingMapsArray()[0];
  auto stretched = llvm::filter_to_vector(
      llvm::seq(map.getNumResults()), [&](unsigned axis) {
        return map.getResult(axis) != getAffineDimExpr(axis, map.getContext());
      });
  const Array &source = *arrayOf(kept);
  AffineExpr length = indexOf(test.getLhs());
  if (stretched.size() != 1 || map.getResult(stretched[0]) != 0 || !length ||
      !sizes.areEqual(length, source.shape[stretched[0]]))
    return false;
  Indices shape = arrayOf(copy->getOperand(1))->shape;
  unsigned axis = stretched[0];
  if (sizes.areEqual(shape[axis], length)) {
    define(choice.getResult(0), &source);
    return true;
  }
  require(
      choice.getLoc(),
      [&](KernelSets &sets) {
        isl::PwAff own = sizes.toIsl(sets, length);
        return isl::eq(own, sets.constant(1)) |
               isl::eq(own, sizes.toIsl(sets, shape[axis]));
      },
      /*isNeeded=*/true);
  define(choice.getResult(0),
         view(*forRereading(kept), shape, [=](Emitter &, Indices indices) {
           indices[axis] = sizes.extremum(false, {indices[axis], length - 1});
           return indices;
         }));
  return true;
}

Value Converter::buildCondition(Emitter &b, Operation *choice) {
  if (auto plain = dyn_cast<scf::IfOp>(choice))
    return scalar(b, plain.getCondition());
  IntegerSet set = cast<AffineIfOp>(choice).getIntegerSet();
  AffineMap map = AffineMap::get(set.getNumDims(), set.getNumSymbols(),
                                 set.getConstraints(), b.getContext());
  Scope scope = {b};
  Value zero = arith::ConstantIndexOp::create(b, 0), all;
  for (auto [term, isEquality] :
       llvm::zip(apply(scope, map, choice->getOperands()), set.getEqFlags())) {
    Value holds = arith::CmpIOp::create(
        b, isEquality ? arith::CmpIPredicate::eq : arith::CmpIPredicate::sge,
        sizes.build(b, b.getLoc(), term), zero);
    all = all ? arith::AndIOp::create(b, all, holds) : holds;
  }
  return all ? all : buildConstant(b, b.getLoc(), b.getI1Type(), 1);
}

void Converter::convertBranch(Operation *choice) {
  if (llvm::any_of(choice->getResultTypes(), llvm::IsaPred<MemRefType>)) {
    std::ignore = refuse(choice->getLoc(), "it chooses between memrefs");
    return;
  }
  storeFillings();
  for (Value result : choice->getResults())
    arrays.erase(result);
  for (Region &branch : choice->getRegions()) {
    if (branch.empty())
      continue;
    conditions.emplace_back([=, isElse = branch.getRegionNumber()](
                                Emitter &b) -> Value {
      Value test = buildCondition(b, choice);
      return isElse
                 ? arith::XOrIOp::create(
                       b, test, buildConstant(b, b.getLoc(), test.getType(), 1))
                 : test;
    });
    convertBody(branch.front(), [&](Operation *yield) {
      yieldTo(yield, choice->getResults());
    });
    conditions.pop_back();
  }
}

/// Has the call check a condition on sizes.
void Converter::convertAssertion(Operation *op) {
  require(
      op->getLoc(),
      [&](KernelSets &sets) {
        OpBuilder builder = atEnd();
        OwningOpRef<InstructionOp> scratch =
            InstructionOp::create(builder, op->getLoc(), "test", within);
        Emitter b = Emitter::atBlockEnd(op->getLoc(), scratch->getBody());
        Condition condition = sets.condition(scalar(b, op->getOperand(0)));
        sets.forgetExpressions();
        return condition.isExact && conditions.empty() ? condition.whenTrue
                                                       : isl::Set();
      },
      /*isNeeded=*/true);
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

bool Converter::convertStore(Operation *op) {
  if (!isa<AffineStoreOp, memref::StoreOp, memref::AtomicRMWOp,
           tensor::InsertOp>(op))
    return false;
  Location loc = op->getLoc();
  const Array *array =
      isa<tensor::InsertOp>(op) ? claim(op->getOpOperand(1)) : nullptr;
  // Arguments are named in the order of their use, so the value comes first.
  if (const Array *known = arrays.lookup(underlying(op->getOperand(1)));
      !array && known && known->buffer)
    storeFilling(*known->buffer);
  Scope scope = {addInstruction(loc)};
  Emitter &b = scope.b;
  Value value = scalar(scope, op->getOperand(0));
  ValueRange operands = op->getOperands().drop_front(2);
  auto affineStore = dyn_cast<AffineStoreOp>(op);
  Indices indices =
      apply(scope,
            affineStore ? affineStore.getMap()
                        : b.getMultiDimIdentityMap(operands.size()),
            operands);
  if (array)
    arrays[op->getResult(0)] = array;
  else if (failed(beginUpdate(loc, *(array = arrayOf(op->getOperand(1))))))
    return true;
  auto update = dyn_cast<memref::AtomicRMWOp>(op);
  if (!update) {
    store(b, value, *array, indices);
    return true;
  }
  Value old = load(b, *array, indices);
  bool assigns = update.getKind() == arith::AtomicRMWKind::assign;
  if (!assigns)
    value = arith::getReductionOp(update.getKind(), b, loc, old, value);
  if (!update.use_empty())
    StoreOp::create(b, old, temporaryFor(update));
  StoreOp result = store(b, value, *array, indices);
  // Atomic instances run in any order, which would show in a sequential loop.
  bool isOrdered = assigns || !update.use_empty();
  if (!isOrdered || isa<scf::ForallOp, scf::ParallelOp, AffineParallelOp>(
                        op->getParentOp())) {
    result.setAtomic(Atomicity::Update);
    array->buffer->variable.setAtomic(true);
  }
  return true;
}

} // namespace mlir::loopy

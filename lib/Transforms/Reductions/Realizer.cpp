// Builds the accumulators of reductions and the instructions that fill them.

#include "Realizer.h"
#include "LoopyDialect/Analysis/Collectives.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Reductions.h"

namespace mlir::loopy {

static SmallVector<Value> concatenate(ValueRange a, ValueRange b) {
  return llvm::to_vector(llvm::concat<Value>(a, b));
}

static std::string joinedNames(ValueRange inames) {
  return llvm::join(llvm::map_range(inames, nameOf), "_");
}

static SmallVector<Value> loadAll(OpBuilder &builder, Location loc,
                                  ArrayRef<VariableOp> variables) {
  return llvm::map_to_vector(variables, [&](VariableOp variable) -> Value {
    return LoadOp::create(builder, loc, variable);
  });
}

static void storeAll(OpBuilder &builder, Location loc, ValueRange values,
                     ArrayRef<VariableOp> variables) {
  for (auto [value, variable] : llvm::zip(values, variables))
    StoreOp::create(builder, loc, value, variable);
}

/// `instruction` and all that it depends on, directly or not.
static DenseSet<Value> ancestorsOf(InstructionOp instruction) {
  DenseSet<Value> seen = {instruction};
  for (SmallVector<Value> pending = {instruction}; !pending.empty();)
    for (Value earlier : asInstruction(pending.pop_back_val()).getAfter())
      if (seen.insert(earlier).second)
        pending.push_back(earlier);
  return seen;
}

Realizer::Realizer(Additions &additions)
    : additions(additions), order(additions.sets.getKernel()) {
  for (InstructionOp instruction : order.getSorted())
    if (BarrierOp barrier = instruction.getBarrier();
        barrier && barrier.isGlobal())
      launchStarts.push_back(instruction);
}

InstructionOp Realizer::addPart(ReduceOp reduce, StringRef role,
                                ValueRange within) {
  parts.push_back(additions.addInstruction(
      current,
      current.getName() + "_" + joinedNames(reduce.getInames()) + "_" + role,
      within));
  return parts.back();
}

/// The init waits for what precedes the whole loop anyway, which keeps it in
/// the launch of its update, and for the bounds of its own loops.
InstructionOp Realizer::addInit(ReduceOp reduce, ValueRange outer,
                                ValueRange inames) {
  SetVector<Value> after;
  auto add = [&](InstructionOp earlier) {
    if (llvm::none_of(inames, [&](Value iname) {
          return asIname(iname).isSequential() && earlier.isWithin(iname);
        }))
      after.insert(earlier);
  };
  for (Value earlier : current.getAfter())
    add(asInstruction(earlier));
  for (InstructionOp start : launchStarts)
    if (order.precedes(start, current))
      add(start);
  for (Value bound : additions.sets.dataParameters(outer)) {
    SmallVector<InstructionOp> writers;
    for (Operation *user : bound.getUsers())
      if (auto writer = dyn_cast<InstructionOp>(user->getParentOp());
          isa<StoreOp, SubarrayOp>(user) && order.precedes(writer, current))
        writers.push_back(writer);
    llvm::sort(writers,
               [](auto a, auto b) { return a.getName() < b.getName(); });
    llvm::for_each(writers, add);
  }
  inits.push_back(addPart(reduce, "init", outer));
  inits.back().getAfterMutable().assign(after.getArrayRef());
  return inits.back();
}

void Realizer::dependOnProducers(InstructionOp reader) {
  SetVector<Value> after(llvm::from_range, reader.getAfter());
  reader.walk([&](LoadOp load) {
    if (InstructionOp producer = producers.lookup(load.getVariable()))
      after.insert(producer);
  });
  reader.getAfterMutable().assign(after.getArrayRef());
}

void inheritConditions(InstructionOp part, Operation *op) {
  SmallVector<std::pair<Value, bool>> conditions = conditionsAround(op);
  for (auto [test, outcome] : llvm::reverse(conditions))
    addPredicate(
        part, [&, test = test, outcome = outcome](OpBuilder &builder) -> Value {
          Value copy = cloneExpression(builder, test);
          if (outcome)
            return copy;
          return arith::XOrIOp::create(
              builder, test.getLoc(), copy,
              buildConstant(builder, test.getLoc(), test.getType(), 1));
        });
}

/// Moves the body of `reduce` to the end of the builder's block, with copies of
/// what it takes from the expression around it, and returns what it yields.
static SmallVector<Value> moveBody(OpBuilder &builder, ReduceOp reduce) {
  IRMapping captured;
  reduce.getBody()->walk([&](Operation *op) {
    for (OpOperand &operand : op->getOpOperands()) {
      Operation *owner = operand.get().getParentBlock()->getParentOp();
      if (!isa<KernelOp>(owner) && !reduce->isAncestor(owner))
        operand.set(cloneExpression(builder, operand.get(), captured));
    }
  });
  Block *block = builder.getInsertionBlock();
  block->getOperations().splice(block->end(),
                                reduce.getBody()->getOperations());
  SmallVector<Value> values = block->back().getOperands();
  block->back().erase();
  return values;
}

Realizer::Variables Realizer::accumulate(ReduceOp reduce, ValueRange outer,
                                         ValueRange inames, TypeRange dtypes,
                                         Operands operands) {
  Location loc = reduce.getLoc();
  Variables accumulators;
  for (Type dtype : dtypes)
    accumulators.push_back(
        additions.addTemporary(loc, "acc_" + joinedNames(reduce.getInames()),
                               dtype, AddressSpace::Private));
  if (reduce.getKind() == ReductionKind::Sum && mayStall(dtypes[0]))
    accumulators[0]->setDiscardableAttr(accumulatorMark,
                                        UnitAttr::get(loc.getContext()));

  // No variable is an `index`, but the arithmetic on one stays so.
  SmallVector<Type> stored = llvm::map_to_vector(dtypes, signless),
                    computed = stored;
  computed[0] = reduce.getResult(0).getType();
  InstructionOp init = addInit(reduce, outer, inames);
  auto builder = OpBuilder::atBlockEnd(init.getBody());
  auto as = [&](ArrayRef<Type> types, SmallVector<Value> values) {
    for (auto [value, type] : llvm::zip(values, types))
      value = convert(builder, loc, value, value.getType(), type);
    return values;
  };
  CollectiveOpInterface combiner = reduce;
  storeAll(builder, loc,
           as(stored, combiner.buildNeutral(builder, loc, computed)),
           accumulators);

  InstructionOp update = addPart(reduce, "update", concatenate(outer, inames));
  update.getAfterMutable().assign(
      concatenate(current.getAfter(), init.getResult()));
  inheritConditions(update, reduce);
  builder.setInsertionPointToEnd(update.getBody());
  SmallVector<Value> next = as(computed, operands(builder));
  SmallVector<Value> old = as(computed, loadAll(builder, loc, accumulators));
  storeAll(builder, loc,
           as(stored, combiner.buildCombination(builder, loc, old, next)),
           accumulators);
  dependOnProducers(update);
  for (VariableOp accumulator : accumulators)
    producers[accumulator] = update;

  SmallVector<int64_t> axes;
  for (Value iname : inames)
    if (asIname(iname).isLocal())
      axes.push_back(asIname(iname).getTagAttr().getNumber());
  llvm::sort(axes);
  return axes.empty() ? accumulators
                      : combineWorkItems(reduce, outer, axes, accumulators);
}

/// Keys are carried on only for a reduction that has group axes left. Each
/// takes the place of the index in a combination of its own.
Realizer::Variables Realizer::combineWorkItems(ReduceOp reduce,
                                               ValueRange outer,
                                               ArrayRef<int64_t> axes,
                                               const Variables &shares) {
  Location loc = reduce.getLoc();
  size_t count = reduce.getNumResults();
  bool keepsKeys = llvm::any_of(reduce.getInames(), [&](Value iname) {
    return asIname(iname).isGroup() && llvm::is_contained(outer, iname);
  });
  Variables totals;
  for (size_t last = count - 1; last < (keepsKeys ? shares.size() : count);
       ++last) {
    Variables operands = shares, results;
    operands[count - 1] = shares[last];
    InstructionOp part = addPart(reduce, "combine", outer);
    auto builder = OpBuilder::atBlockEnd(part.getBody());
    SmallVector<Value> values = loadAll(builder, loc, operands);
    dependOnProducers(part);
    for (VariableOp operand : ArrayRef(operands).take_front(count)) {
      results.push_back(additions.addTemporary(loc, operand.getName() + "_all",
                                               operand.getDtype(),
                                               AddressSpace::Private));
      producers[results.back()] = part;
    }
    auto combined = GroupReduceOp::create(
        builder, loc, ValueRange(values).take_front(count).getTypes(),
        reduce.getKind(), axes, values, reduce.getIsUnsigned());
    CollectiveOpInterface(reduce).copyDefinitionTo(combined);
    storeAll(builder, loc, combined.getResults(), results);
    llvm::append_range(totals,
                       ArrayRef(results).drop_front(totals.empty() ? 0 : 1));
  }
  return totals;
}

InstructionOp Realizer::barrierAfter(InstructionOp store) {
  auto loops = llvm::filter_to_vector(store.getWithin(), [](Value iname) {
    return asIname(iname).isSequential();
  });
  DenseSet<Value> earlier = ancestorsOf(store);
  for (InstructionOp barrier : barriers) {
    auto isPassed = [&](InstructionOp start) {
      return earlier.contains(start) && !ancestorsOf(barrier).contains(start);
    };
    if (!earlier.contains(barrier) && llvm::equal(barrier.getWithin(), loops) &&
        llvm::none_of(launchStarts, isPassed)) {
      barrier.addDependency(store);
      return barrier;
    }
  }
  barriers.push_back(additions.addInstruction(
      current, current.getName() + "_barrier", loops, store.getResult()));
  barriers.back().setPartial(true);
  auto builder = OpBuilder::atBlockEnd(barriers.back().getBody());
  BarrierOp::create(builder, store.getLoc(), Scope::Global);
  return barriers.back();
}

FailureOr<Realizer::Variables>
Realizer::combineGroups(ReduceOp reduce, ValueRange outer, ValueRange groups,
                        const Variables &shares) {
  FailureOr<GroupResults> results =
      GroupResults::create(additions, reduce.getLoc(), outer, groups, shares);
  if (failed(results))
    return failure();
  InstructionOp store = addPart(reduce, "share", concatenate(outer, groups));
  auto builder = OpBuilder::atBlockEnd(store.getBody());
  results->buildStores(builder, shares);
  dependOnProducers(store);
  ownBarriers.push_back(barrierAfter(store));

  auto dtypes =
      llvm::map_to_vector(shares, [](VariableOp v) { return v.getDtype(); });
  ValueRange inames = results->getInames();
  auto loadResults = [&](OpBuilder &b) { return results->buildLoads(b); };
  // Work-items that took turns would change the order of the results.
  bool isStepwise = needsOrder(reduce) && asIname(inames.back()).isLocal();
  size_t firstInit = inits.size();
  Variables totals =
      isStepwise ? accumulate(reduce, concatenate(outer, inames.drop_back()),
                              inames.back(), dtypes, loadResults)
                 : accumulate(reduce, outer, inames, dtypes, loadResults);
  if (isStepwise)
    totals = accumulate(
        reduce, outer, inames.drop_back(), dtypes,
        [&](OpBuilder &b) { return loadAll(b, reduce.getLoc(), totals); });
  for (InstructionOp init : llvm::drop_begin(inits, firstInit))
    init.addDependency(ownBarriers.back());
  return totals;
}

/// The types of the accumulators: those of the results, then any keys.
static SmallVector<Type> accumulatorTypes(ReduceOp reduce) {
  Builder builder(reduce);
  SmallVector<Type> dtypes;
  for (Type type : reduce.getResultTypes())
    dtypes.push_back(type.isIndex() ? builder.getI64Type() : type);
  if (reduce.getIsUnsigned() && dtypes[0].isInteger() &&
      !dtypes[0].isInteger(1))
    dtypes[0] =
        builder.getIntegerType(dtypes[0].getIntOrFloatBitWidth(), false);
  if (reduce->hasAttr(tiesByIndex))
    dtypes.push_back(builder.getI64Type());
  else if (isArgumentReduction(reduce.getKind()) &&
           llvm::any_of(reduce.getInames(),
                        [](Value v) { return asIname(v).isHardware(); }))
    dtypes.append(reduce.getInames().size(), builder.getI64Type());
  return dtypes;
}

/// The key of `index`. The -1 of an empty inner reduction loses every tie.
static Value buildIndexKey(OpBuilder &builder, Location loc, Value index) {
  Type type = builder.getI64Type();
  Value key = convert(builder, loc, index, index.getType(), type);
  Value isNeutral =
      arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::eq, key,
                            buildConstant(builder, loc, type, -1));
  return arith::SelectOp::create(builder, loc, isNeutral,
                                 buildConstant(builder, loc, type, INT64_MAX),
                                 key);
}

LogicalResult Realizer::realize(ReduceOp reduce) {
  Location loc = reduce.getLoc();
  SmallVector<Value> outer = enclosingInames(reduce), groups, others;
  for (Value iname : reduce.getInames())
    (asIname(iname).isGroup() ? groups : others).push_back(iname);
  SmallVector<Type> dtypes = accumulatorTypes(reduce);
  auto operands = [&](OpBuilder &builder) {
    SmallVector<Value> values = moveBody(builder, reduce);
    if (reduce->hasAttr(tiesByIndex))
      values.push_back(buildIndexKey(builder, loc, values[1]));
    else if (values.size() < dtypes.size())
      llvm::append_range(values, reduce.getInames());
    return values;
  };
  FailureOr<Variables> totals =
      accumulate(reduce, concatenate(outer, groups), others, dtypes, operands);
  if (!groups.empty())
    totals = combineGroups(reduce, outer, groups, *totals);
  if (failed(totals))
    return failure();

  OpBuilder builder(reduce);
  for (auto [result, total] : llvm::zip(reduce.getResults(), *totals)) {
    Value value = LoadOp::create(builder, loc, total);
    if (result.getType().isIndex())
      value = convert(builder, loc, value, value.getType(), result.getType());
    result.replaceAllUsesWith(value);
  }
  reduce.erase();
  return success();
}

/// Of the results of a parallel reduction, one work-item stores those in
/// arguments, and all store those in temporaries. That takes two instructions.
static InstructionOp separateArguments(Additions &additions,
                                       InstructionOp instruction) {
  auto stores = llvm::to_vector(instruction.getBody()->getOps<StoreOp>());
  auto outputs = llvm::filter_to_vector(stores, [](StoreOp store) {
    return !store.getVariableOp().isTemporary();
  });
  SetVector<Value> read = readVariables(instruction);
  if (outputs.empty() || outputs.size() == stores.size() ||
      llvm::any_of(stores, [&](StoreOp store) {
        return read.contains(store.getVariable());
      }))
    return {};
  InstructionOp part =
      additions.addInstruction(instruction, instruction.getName() + "_store",
                               instruction.getWithin(), instruction.getAfter());
  inheritConditions(part, outputs[0]);
  auto builder = OpBuilder::atBlockEnd(part.getBody());
  IRMapping copied;
  for (StoreOp store : outputs)
    for (OpOperand &operand : store->getOpOperands())
      operand.set(cloneExpression(builder, operand.get(), copied));
  for (StoreOp store : outputs)
    store->moveBefore(part.getBody(), part.getBody()->end());
  eraseUnusedExpressions(instruction);
  instruction.addDependency(part);
  return part;
}

LogicalResult Realizer::realize(InstructionOp instruction,
                                ArrayRef<ReduceOp> reductions) {
  current = instruction;
  parts.clear();
  inits.clear();
  ownBarriers.clear();
  bool isParallel = false;
  instruction.walk([&](ReduceOp reduce) {
    isParallel |= llvm::any_of(reduce.getInames(),
                               [](Value v) { return asIname(v).isHardware(); });
  });
  if (isParallel)
    instruction.setPartial(true);
  for (ReduceOp reduce : reductions)
    if (failed(realize(reduce)))
      return failure();
  eraseUnusedExpressions(instruction);
  dependOnProducers(instruction);
  if (InstructionOp part =
          isParallel ? separateArguments(additions, instruction) : nullptr)
    parts.push_back(part);
  shareAttributes(instruction, parts);

  // An accumulator does not survive a barrier, so those that can start after
  // it.
  for (InstructionOp barrier : ownBarriers) {
    DenseSet<Value> earlier = ancestorsOf(barrier);
    for (InstructionOp init : inits)
      if (!earlier.contains(init) &&
          llvm::all_of(barrier.getWithin(),
                       [&](Value iname) { return init.isWithin(iname); }))
        init.addDependency(barrier);
  }
  if (!ownBarriers.empty())
    launchStarts.push_back(instruction);
  return success();
}

} // namespace mlir::loopy

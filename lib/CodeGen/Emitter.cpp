// Builds the loops and guards of a plan, and the frame of an entry point.

#include "Emitter.h"
#include "LongSums.h"
#include "LoopyDialect/Conversion/Lowering.h"
#include "LoopyDialect/Conversion/WorkItemMarks.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::loopy {

Location namedLoc(Value iname) {
  return NameLoc::get(asIname(iname).getNameAttr(), iname.getLoc());
}

Value Emitter::evaluate(const SetExpression &expression) {
  Value value = expression.build(math.builder, math.loc, [&](Value name) {
    return statements.indexValue(name);
  });
  if (value)
    return value;
  if (!statements.hasFailed())
    emitError(math.loc) << "a loop bound does not fit in 64 bits";
  statements.fail();
  return math.index(0);
}

void Emitter::bindAxis(const Grid::Axis &axis, Value index) {
  axisIndices[axis.tag] = index;
  for (Value iname : axis.inames) {
    math.loc = namedLoc(iname);
    statements.bindIname(
        iname, math.add(index, evaluate(launch->lowerBounds.at(iname))));
  }
}

scf::ForOp Emitter::buildLoop(Location name, Value begin, Value end,
                              int64_t stride, function_ref<void(Value)> body) {
  auto loop =
      scf::ForOp::create(math.builder, name, begin, end, math.index(stride));
  loop.getInductionVar().setLoc(name);
  statements.inBlock(loop.getBody(), [&] { body(loop.getInductionVar()); });
  return loop;
}

Value Emitter::tableOf(const Storage &storage) {
  Value &table = tables[&storage];
  if (!table)
    table = math.inPrologue([&]() -> Value {
      if (Value contents = buildTable(math, storage.variables[0]))
        return contents;
      statements.fail();
      return math.make<memref::AllocaOp>(MemRefType::get(1, storage.element));
    });
  return table;
}

void hintUnrolling(scf::ForOp loop, unsigned count) {
  Builder builder(loop.getContext());
  auto unroll = LLVM::LoopUnrollAttr::get(
      loop.getContext(), builder.getBoolAttr(false),
      count ? builder.getI32IntegerAttr(count) : IntegerAttr(), {}, {}, {}, {},
      {});
  loop->setDiscardableAttr(
      "loop_annotation",
      LLVM::LoopAnnotationAttr::get(loop.getContext(), {}, {}, {}, unroll, {},
                                    {}, {}, {}, {}, {}, {}, {}, {}, {}, {}));
}

void Emitter::emitBlocks(const Step &step, Value begin, Value end,
                         function_ref<void(Value, Value)> emitBlock) {
  int64_t length = step.count * step.stride;
  auto after = [&](Value first) { return math.add(first, math.index(length)); };
  auto forEachBlock = [&](Value first, Value last,
                          function_ref<void(Value)> body) {
    auto name = math.builder.getStringAttr(nameOf(step.iname) + "_block");
    return buildLoop(NameLoc::get(name, step.iname.getLoc()), first, last,
                     length, body);
  };
  if (!step.peelsBlock) {
    Value isLong = math.constant(math.builder.getBoolAttr(true));
    if (step.plainTrips)
      isLong = math.builder.createOrFold<arith::CmpIOp>(
          math.loc, arith::CmpIPredicate::sgt, math.sub(end, begin),
          math.index(step.plainTrips * step.stride));
    if (auto test = isLong.getDefiningOp<arith::CmpIOp>())
      test->setDiscardableAttr(longSumMark, math.builder.getUnitAttr());
    Value last = math.select(isLong, end, math.add(begin, math.index(1)));
    forEachBlock(begin, last, [&](Value first) {
      Value stop = math.select(isLong, math.min(after(first), end), end);
      emitBlock(first, stop);
      block = {math.sub(stop, first), math.less(stop, end)};
      emitSteps(step.afterBlock);
    });
    return;
  }
  emitBlock(begin, math.min(after(begin), end));
  forEachBlock(after(begin), end, [&](Value first) {
    block = {math.index(length), math.constant(math.builder.getBoolAttr(true))};
    emitSteps(step.afterBlock);
    emitBlock(first, math.min(after(first), end));
  })->setDiscardableAttr(laterBlocksAttrName, math.builder.getUnitAttr());
}

void Emitter::emitWhile(const Step &step, Value begin, Value end) {
  Location name = namedLoc(step.iname);
  Type index = begin.getType();
  auto loop = scf::WhileOp::create(math.builder, name, index, begin);
  for (Region &region : loop->getRegions())
    region.emplaceBlock().addArgument(index, name);
  statements.inBlock(loop.getBeforeBody(), [&] {
    Value counter = loop.getBeforeArguments()[0];
    Value goesOn = statements.loadAt(step.exitFlag, math.index(0)).re;
    if (end)
      goesOn = math.make<arith::AndIOp>(math.less(counter, end), goesOn);
    scf::ConditionOp::create(math.builder, name, goesOn, counter);
  });
  statements.inBlock(loop.getAfterBody(), [&] {
    Value counter = loop.getAfterArguments()[0];
    statements.bindIname(step.iname, counter);
    emitSteps(step.body);
    scf::YieldOp::create(math.builder, name,
                         math.add(counter, math.index(step.stride)));
  });
}

void Emitter::emitLoop(const Step &step) {
  Value begin = evaluate(step.lower[0]);
  Value end = step.upper.empty() ? Value() : evaluate(step.upper[0]);
  for (const SetExpression &bound : llvm::drop_begin(step.lower))
    begin = math.max(begin, evaluate(bound));
  for (const SetExpression &bound : llvm::drop_begin(step.upper, bool(end)))
    end = math.min(end, evaluate(bound));
  if (step.stride > 1)
    begin = math.add(begin, math.mod(math.sub(evaluate(step.phase), begin),
                                     math.index(step.stride)));

  if (step.exitFlag)
    return emitWhile(step, begin, end);

  InameOp iname = asIname(step.iname);
  if (step.slab != Step::Slab::Whole) {
    Value bulkBegin = math.add(begin, math.index((*iname.getSlabs())[0]));
    Value bulkEnd = math.sub(end, math.index((*iname.getSlabs())[1]));
    if (step.slab == Step::Slab::First)
      end = math.min(bulkBegin, end);
    else if (step.slab == Step::Slab::Last)
      begin = math.max(bulkBegin, bulkEnd);
    else
      std::tie(begin, end) = std::pair(bulkBegin, bulkEnd);
  }
  auto emitRange = [&](Value first, Value stop) {
    scf::ForOp loop =
        buildLoop(namedLoc(iname), first, stop, step.stride, [&](Value index) {
          statements.bindIname(iname, index);
          emitSteps(step.body);
        });
    if (iname.hasTag(TagKind::UnrollHint))
      hintUnrolling(loop, iname.getTagAttr().getNumber());
  };
  if (step.count)
    emitBlocks(step, begin, end, emitRange);
  else
    emitRange(begin, end);
}

void Emitter::emitStatement(const Step &step) {
  InstructionOp instruction = step.instruction;
  Value always = math.constant(math.builder.getBoolAttr(true)),
        isChosen = always;
  if (instruction.getPartial())
    for (const Grid::Axis &axis : launch->grid.getAxes())
      if (axis.runsOnce(instruction))
        isChosen = math.builder.createOrFold<arith::AndIOp>(
            math.loc, math.equal(axisIndices[axis.tag], math.index(0)),
            isChosen);
  statements.buildIf(isChosen, [&] {
    if (step.kind == Step::Kind::Statement)
      return statements.lower(instruction);
    statements.lowerVector(
        instruction, step.iname, evaluate(step.lower[0]), step.count,
        [&] { return step.test ? evaluate(step.test) : always; });
  });
}

void Emitter::emitSteps(ArrayRef<Step> steps) {
  for (const Step &step : steps) {
    math.loc = step.loc;
    switch (step.kind) {
    case Step::Kind::Statement:
    case Step::Kind::VectorStatement:
      emitStatement(step);
      break;
    case Step::Kind::Guard: {
      auto otherwise = [&] { emitSteps(step.otherwise); };
      statements.buildIf(
          evaluate(step.test), [&] { emitSteps(step.body); },
          step.otherwise.empty() ? nullptr : function_ref<void()>(otherwise));
      break;
    }
    case Step::Kind::Loop:
      emitLoop(step);
      break;
    case Step::Kind::Unrolled: {
      Value first = evaluate(step.lower[0]);
      for (int64_t copy = 0; copy < step.count; ++copy) {
        statements.bindIname(step.iname, math.add(first, math.index(copy)));
        emitSteps(step.body);
      }
      break;
    }
    case Step::Kind::StartSum:
      startSum(*step.sum);
      break;
    case Step::Kind::CarrySum:
      carrySum(*step.sum);
      break;
    case Step::Kind::FinishSum:
      finishSum(*step.sum);
      break;
    default:
      emitTargetStep(step);
    }
  }
}

SetVector<const Storage *> storagesUnder(const Step &step,
                                         const StorageMap &storages) {
  SetVector<const Storage *> used;
  step.walk([&](const Step &inner) {
    if (const LongSum *sum = inner.sum)
      for (VariableOp variable :
           {sum->accumulator, sum->total, sum->pending, sum->carries})
        if (variable)
          used.insert(&storages.of(variable));
    if (InstructionOp instruction = inner.instruction)
      instruction.walk([&](Operation *op) {
        if (isa<LoadOp, StoreOp, SubarrayOp>(op))
          used.insert(
              &storages.of(asVariable(op->getOperand(isa<StoreOp>(op)))));
      });
  });
  return used;
}

EntryEmitter::EntryEmitter(KernelOp kernel, func::FuncOp function,
                           SymbolTable &symbols, const StorageMap &storages)
    : Emitter(&function.front(), symbols, kernel.getLoc(), storages),
      kernel(kernel), function(function) {
  auto *next = function.args_begin();
  for (VariableOp variable : kernel.getArguments()) {
    bool isPair =
        variable.isScalarArgument() && isa<ComplexType>(variable.getDtype());
    Value re = *next++;
    arguments[variable] = {re, isPair ? *next++ : Value()};
  }
}

Value EntryEmitter::globalMemref(const Storage &storage) {
  return storage.isTemporary() ? temporaries.lookup(&storage)
                               : arguments.lookup(storage.variables[0]).re;
}

void EntryEmitter::withExtents(const Step &step,
                               function_ref<void(ArrayRef<Value>)> build) {
  launch = step.launch.get();
  SmallVector<Value> extents;
  Value hasWork = math.constant(math.builder.getBoolAttr(true));
  for (auto [axis, extent] :
       llvm::zip(launch->grid.getAxes(), launch->extents)) {
    extents.push_back(evaluate(extent));
    if (!axis.isLocal())
      hasWork = math.builder.createOrFold<arith::AndIOp>(
          math.loc, math.less(math.index(0), extents.back()), hasWork);
  }
  statements.buildIf(hasWork, [&] { build(extents); });
}

/// The first and the last of `steps` that use each global temporary.
static llvm::MapVector<const Storage *, std::pair<size_t, size_t>>
findLiveRanges(KernelOp kernel, ArrayRef<Step> steps,
               const StorageMap &storages) {
  llvm::MapVector<const Storage *, std::pair<size_t, size_t>> ranges;
  auto isGlobalTemporary = [](const Storage &storage) {
    return storage.isTemporary() && storage.space == AddressSpace::Global;
  };
  if (steps.empty() ||
      llvm::none_of(kernel.getOps<VariableOp>(), [&](VariableOp variable) {
        return isGlobalTemporary(storages.of(variable));
      }))
    return ranges;
  for (auto [position, step] : llvm::enumerate(steps))
    for (const Storage *storage : storagesUnder(step, storages))
      if (isGlobalTemporary(*storage))
        ranges.try_emplace(storage, position, position).first->second.second =
            position;
  // Loops read their bounds outside any statement.
  for (DomainOp domain : kernel.getOps<DomainOp>())
    for (Value parameter : domain.getParameters())
      if (const Storage &storage = storages.of(asVariable(parameter));
          isGlobalTemporary(storage))
        ranges[&storage] = {0, steps.size() - 1};
  return ranges;
}

LogicalResult EntryEmitter::emitKernel(ArrayRef<Step> steps) {
  std::vector<SmallVector<const Storage *, 1>> births(steps.size()),
      deaths(steps.size());
  for (auto [storage, range] : findLiveRanges(kernel, steps, storages)) {
    births[range.first].push_back(storage);
    deaths[range.second].push_back(storage);
  }
  for (auto [step, born, dead] : llvm::zip(steps, births, deaths)) {
    for (const Storage *storage : born)
      temporaries[storage] = allocate(*storage, statements.sizeOf(*storage));
    emitSteps(step);
    for (const Storage *storage : dead)
      deallocate(temporaries[storage]);
  }
  func::ReturnOp::create(math.builder, function.getLoc());
  math.cleanUp();
  return failure(statements.hasFailed());
}

} // namespace mlir::loopy

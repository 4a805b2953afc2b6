// Realizes scans one step after another, and those along plain loops.

#include "Scanner.h"
#include "LoopyDialect/Analysis/LoopNesting.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/Inames.h"

namespace mlir::loopy {

Scanner::Scanner(ScanOp scan, bool refusesRaces)
    : scan(scan), combiner(scan),
      instruction(scan->getParentOfType<InstructionOp>()), loc(scan.getLoc()),
      refusesRaces(refusesRaces), additions(instruction.getParentOp()),
      inames(scan.getInames()) {
  nest = LoopNesting(additions.sets)
             .sort(llvm::filter_to_vector(instruction.getWithin(), [](Value v) {
               return asIname(v).isSequential();
             }));
}

static SmallVector<Value> subscriptsOf(OpBuilder &builder, Location loc,
                                       const InameBox &box, ValueRange inames,
                                       const IRMapping &copies) {
  return box.buildSubscripts(builder, loc,
                             llvm::map_to_vector(inames, [&](Value iname) {
                               return copies.lookupOrDefault(iname);
                             }));
}

Scanner::Values Scanner::Cells::load(OpBuilder &builder, Location loc,
                                     const IRMapping &copies) const {
  Values subscripts = subscriptsOf(builder, loc, box, inames, copies), values;
  for (VariableOp variable : variables)
    values.push_back(LoadOp::create(builder, loc, variable, subscripts));
  return values;
}

void Scanner::Cells::store(OpBuilder &builder, Location loc, ValueRange values,
                           const IRMapping &copies) const {
  Values subscripts = subscriptsOf(builder, loc, box, inames, copies);
  for (auto [value, variable] : llvm::zip_equal(values, variables))
    StoreOp::create(builder, loc, value, variable, subscripts);
}

InFlightDiagnostic Scanner::refuse() {
  return emitError(loc) << "cannot scan along " << quotedNames(inames)
                        << ", because ";
}

FailureOr<Scanner::Cells> Scanner::addCells(StringRef role, AddressSpace space,
                                            ValueRange subscripts) {
  Cells cells{{}, subscripts, {}};
  if (Value iname = cells.box.measure(additions.sets, subscripts))
    return refuse() << "the kernel's arguments do not bound '" << nameOf(iname)
                    << "'";
  for (Value result : scan.getResults())
    cells.variables.push_back(
        additions.addTemporary(loc, nameOf(inames[0]) + "_" + role,
                               dtypeOf(result), space, cells.box.layout));
  return cells;
}

InstructionOp Scanner::addPart(StringRef role, ValueRange within,
                               ValueRange after) {
  InstructionOp part = parts.emplace_back(additions.addInstruction(
      instruction, instruction.getName() + "_" + nameOf(inames[0]) + "_" + role,
      within, after));
  part.setPartial(llvm::any_of(
      inames, [](Value iname) { return asIname(iname).isHardware(); }));
  return part;
}

ScanOp Scanner::buildScan(OpBuilder &builder, ValueRange along,
                          ValueRange terms, bool isExclusive) {
  auto simpler = ScanOp::create(builder, loc, scan.getKind(), along, terms);
  simpler.setExclusive(isExclusive);
  simpler.setIsUnsigned(scan.getIsUnsigned());
  simpler->setDiscardableAttr(ignoresOwnFlag, builder.getUnitAttr());
  combiner.copyDefinitionTo(simpler);
  return simpler;
}

void Scanner::replace(ValueRange results) {
  scan->replaceAllUsesWith(results);
  scan.erase();
  eraseUnusedExpressions(instruction);
}

void Scanner::replaceByRest(const Cells &earlier, ValueRange rest) {
  OpBuilder builder(scan);
  Values results = earlier.load(builder, loc), own = scan.getValues();
  if (!rest.empty())
    own = buildScan(builder, rest, own, scan.getExclusive()).getResults();
  if (!rest.empty() || !scan.getExclusive())
    results = combiner.buildCombination(builder, loc, results, own);
  replace(results);
}

LogicalResult Scanner::checkNesting(ValueRange loops) {
  if (loops.empty())
    return success();
  for (auto [outer, inner] : llvm::zip(loops, loops.drop_front()))
    if (llvm::find(nest, outer) > llvm::find(nest, inner)) {
      InFlightDiagnostic error = refuse();
      error << "the loop '" << nameOf(inner) << "' is outside '"
            << nameOf(outer) << "'";
      error.attachNote() << "nest the loops in the order of the scan";
      return error;
    }
  return success();
}

FailureOr<std::pair<Scanner::Cells, InstructionOp>>
Scanner::startTotal(ValueRange loops) {
  if (failed(checkNesting(loops)))
    return failure();
  // A row whose loop is further in takes turns with the others.
  Values inside(llvm::find(nest, loops[0]), nest.end());
  Values rows = without(inside, inames);
  FailureOr<Cells> total = addCells("total", AddressSpace::Private, rows);
  if (failed(total))
    return failure();
  if (scan.getKind() == ReductionKind::Sum && mayStall(scan.getType(0)))
    total->variables[0]->setDiscardableAttr(accumulatorMark,
                                            UnitAttr::get(loc.getContext()));

  InstructionOp start =
      addPart("start", without(instruction.getWithin(), inames));
  auto builder = OpBuilder::atBlockEnd(start.getBody());
  total->store(builder, loc,
               combiner.buildNeutral(builder, loc, scan.getResultTypes()));
  // Bounds that are read inside the loops are not known yet.
  Values bounds = llvm::filter_to_vector(
      additions.sets.dataParameters(rows), [&](Value bound) {
        return llvm::any_of(bound.getUsers(), [&](Operation *user) {
          return isa<StoreOp>(user) &&
                 cast<InstructionOp>(user->getParentOp()).isWithin(loops[0]);
        });
      });
  IRMapping copies;
  if (failed(copyLoops(rows, start.getWithin(), copies, bounds)) ||
      failed(relocate(start, copies)))
    return failure();
  addPrerequisites(start, inside);
  return std::pair(*total, start);
}

static bool restartsAtOwnFlag(ScanOp scan) {
  return scan.getExclusive() && isSegmented(scan.getKind()) &&
         !scan->hasAttr(ignoresOwnFlag);
}

/// Makes the `results` of `scan` neutral if `flag` starts a segment.
static void restart(OpBuilder &builder, ScanOp scan, Value flag,
                    MutableArrayRef<Value> results) {
  Location loc = scan.getLoc();
  flag = convert(builder, loc, flag, flag.getType(), builder.getI1Type());
  SmallVector<Value> neutral = CollectiveOpInterface(scan).buildNeutral(
      builder, loc, scan.getResultTypes());
  for (auto [result, start] : llvm::zip(results.drop_back(), neutral))
    result = arith::SelectOp::create(builder, loc, flag, start, result);
}

LogicalResult Scanner::scanLoops() {
  auto started = startTotal(inames);
  if (failed(started) || failed(checkInputs({}, /*copiesReductions=*/false)))
    return failure();
  auto &[total, start] = *started;
  InstructionOp step =
      addPart("step", instruction.getWithin(), instruction.getAfter());
  step.addDependency(start);
  inheritConditions(step, scan);
  auto builder = OpBuilder::atBlockEnd(step.getBody());
  IRMapping copied;
  Values terms = llvm::map_to_vector(scan.getValues(), [&](Value term) {
    return cloneExpression(builder, term, copied);
  });
  Values next =
      combiner.buildCombination(builder, loc, total.load(builder, loc), terms);
  Cells result = total;
  if (scan.getExclusive()) {
    result = *addCells("before", AddressSpace::Private);
    Values before = total.load(builder, loc);
    if (restartsAtOwnFlag(scan))
      restart(builder, scan, terms.back(), before);
    result.store(builder, loc, before);
  }
  total.store(builder, loc, next);
  instruction.addDependency(step);
  builder.setInsertionPoint(scan);
  replace(result.load(builder, loc));
  return success();
}

FailureOr<SmallVector<InstructionOp>> Scanner::run() {
  auto has = [&](bool (InameOp::*isOfKind)()) {
    return llvm::any_of(inames,
                        [&](Value v) { return (asIname(v).*isOfKind)(); });
  };
  if (inames.empty()) {
    OpBuilder builder(scan);
    replace(scan.getExclusive()
                ? combiner.buildNeutral(builder, loc, scan.getResultTypes())
                : Values(scan.getValues()));
  } else if (failed(checkAxes(additions.sets, combiner)) ||
             failed(has(&InameOp::isGroup)   ? scanGroups()
                    : has(&InameOp::isLocal) ? scanItems()
                                             : scanLoops())) {
    return failure();
  }
  shareAttributes(instruction, parts);
  return parts;
}

/// Gives `scan` the form that `Scanner` takes.
static void normalize(ScanOp scan) {
  Location loc = scan.getLoc();
  for (Value iname : scan.getInames())
    asIname(iname).setTagAttr(tagWithoutLanes(asIname(iname)));
  OpBuilder before(scan), after(scan->getBlock(), ++scan->getIterator());
  auto changeResult = [&](Value result, function_ref<Value()> build) {
    auto uses = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
    Value changed = build();
    for (OpOperand *use : uses)
      use->set(changed);
  };
  for (auto [term, result] :
       llvm::zip(scan.getValuesMutable(), scan.getResults())) {
    Type type = result.getType(), wide = before.getI64Type();
    if (!type.isIndex())
      continue;
    term.set(convert(before, loc, term.get(), type, wide));
    result.setType(wide);
    changeResult(result, [&, result = result] {
      return convert(after, loc, result, wide, type);
    });
  }
  // A running total does this as it goes.
  if (!restartsAtOwnFlag(scan) ||
      llvm::none_of(scan.getInames(),
                    [](Value iname) { return asIname(iname).isHardware(); }))
    return;
  after.setInsertionPointAfter(scan);
  auto uses = llvm::to_vector(llvm::make_pointer_range(scan->getUses()));
  SmallVector<Value> results = scan.getResults();
  restart(after, scan, scan.getValues().back(), results);
  for (OpOperand *use : uses)
    use->set(results[cast<OpResult>(use->get()).getResultNumber()]);
}

FailureOr<SmallVector<InstructionOp>>
realizeScans(KernelOp kernel, ArrayRef<InstructionOp> within,
             bool refusesRaces) {
  auto firstScan = [](InstructionOp instruction) {
    ScanOp found;
    instruction.walk([&](ScanOp scan) {
      found = scan;
      return WalkResult::interrupt();
    });
    return found;
  };
  // Those whose results others take in come first.
  SmallVector<InstructionOp> pending, added;
  if (llvm::none_of(within, firstScan))
    return added;
  if (failed(expandAllRules(kernel)))
    return failure();
  InstructionOrder order(kernel);
  for (InstructionOp instruction : llvm::reverse(order.getSorted()))
    if (llvm::is_contained(within, instruction) && firstScan(instruction))
      pending.push_back(instruction);
  while (!pending.empty()) {
    ScanOp scan = firstScan(pending.back());
    if (!scan) {
      pending.pop_back();
      continue;
    }
    normalize(scan);
    auto parts = Scanner(scan, refusesRaces).run();
    if (failed(parts))
      return failure();
    added.append(*parts);
    llvm::copy_if(*parts, std::back_inserter(pending), firstScan);
  }
  return added;
}

} // namespace mlir::loopy

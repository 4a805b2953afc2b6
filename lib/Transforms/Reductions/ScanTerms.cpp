// Computes the terms of a scan ahead of its instruction, in other loops.

#include "LoopyDialect/Analysis/Collectives.h"
#include "LoopyDialect/Analysis/Execution.h"
#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Dialect/Checkpoint.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "Scanner.h"

namespace mlir::loopy {

/// The most operations that inlining may add to the terms.
static constexpr size_t maxInlinedOps = 20'000;

/// Visits the ops that compute the terms of `scan` and its conditions.
template <typename Visit>
static void walkTerms(ScanOp scan, Visit visit) {
  SmallVector<Value> roots = scan.getValues();
  for (auto [test, outcome] : conditionsAround(scan))
    roots.push_back(test);
  for (Operation *op : expressionOps(roots))
    op->walk(visit);
}

SmallVector<LoadOp> Scanner::findInputs() {
  SetVector<LoadOp> loads;
  walkTerms(scan, [&](LoadOp load) { loads.insert(load); });
  return llvm::to_vector(loads);
}

static SmallVector<InstructionOp> writersOf(VariableOp variable) {
  return llvm::filter_to_vector(
      variable.getParentOp().getOps<InstructionOp>(), [&](InstructionOp op) {
        return llvm::any_of(writtenVariables(op), [&](Value target) {
          return asVariable(target).getStorageName() ==
                 variable.getStorageName();
        });
      });
}

/// The store whose expression gives in `reader` what `variable` holds there.
static StoreOp findDefinition(KernelSets &sets, VariableOp variable,
                              InstructionOp reader, ValueRange along) {
  if (!variable.isTemporary() || variable.getRank() ||
      variable.getEffectiveSpace() != AddressSpace::Private)
    return {};
  SmallVector<InstructionOp> writers = writersOf(variable);
  if (writers.size() != 1)
    return {};
  InstructionOp writer = writers[0];
  InstructionOrder &order = sets.getOrder();
  auto stores = writer.getBody()->getOps<StoreOp>();
  auto *store = llvm::find_singleton<Operation>(stores, [&](StoreOp op, bool) {
    return op.getVariableOp() == variable ? op.getOperation() : nullptr;
  });
  if (!store || !without(writer.getWithin(), reader.getWithin()).empty() ||
      without(along, writer.getWithin()).size() == along.size() ||
      writer.getCondition() || !order.precedes(writer, reader) ||
      findGroupOperation(writer) ||
      writer.walk([](ScanOp) { return WalkResult::interrupt(); })
          .wasInterrupted())
    return {};
  bool hasSameLoops = writer.getWithin().size() == reader.getWithin().size();
  for (const Access &read : collectAccesses(writer, sets))
    for (InstructionOp other :
         read.isWrite ? SmallVector<InstructionOp>() : writersOf(read.variable))
      if (!order.precedes(other, writer) &&
          !(hasSameLoops && (other == reader || order.precedes(reader, other))))
        return {};
  return cast<StoreOp>(store);
}

void Scanner::inlineScalars() {
  SetVector<StoreOp> inlined;
  for (size_t added = 0, before = 1;
       added != before && added < maxInlinedOps;) {
    before = added;
    for (LoadOp load : findInputs()) {
      StoreOp store = findDefinition(additions.sets, load.getVariableOp(),
                                     instruction, inames);
      if (!store)
        continue;
      OpBuilder builder(load);
      Value copy = cloneExpression(builder, store.getValue());
      if (isa<FloatType, ComplexType>(copy.getType()) &&
          copy.getParentBlock() == load->getBlock())
        copy.getDefiningOp()->setDiscardableAttr(roundedMark,
                                                 builder.getUnitAttr());
      load.replaceAllUsesWith(copy);
      load.erase();
      added += expressionOps(copy).size() + 1;
      inlined.insert(store);
    }
  }
  for (StoreOp store : inlined) {
    auto writer = cast<InstructionOp>(store->getParentOp());
    if (VariableOp variable = store.getVariableOp();
        variable->hasOneUse() &&
        llvm::hasSingleElement(writer.getBody()->getOps<StoreOp>())) {
      // The instruction stays, for the order that it gives others.
      writer.getBody()->clear();
      eraseDeclaration(variable);
    }
  }
  additions.sets.refresh();
}

LogicalResult Scanner::checkInputs(ValueRange moved, bool copiesReductions) {
  Values left = moved;
  DenseSet<Operation *> inputs(llvm::from_range, findInputs());
  if (copiesReductions)
    walkTerms(scan, [&](ReduceOp reduce) {
      llvm::copy_if(reduce.getInames(), std::back_inserter(left),
                    [](Value v) { return !asIname(v).isHardware(); });
    });
  std::optional<Execution> execution;
  for (const Access &input : collectAccesses(instruction, additions.sets)) {
    if (input.isWrite ||
        (!inputs.contains(input.op) && input.op != instruction))
      continue;
    for (InstructionOp writer : writersOf(input.variable)) {
      if (without(left, writer.getWithin()).size() == left.size() &&
          (writer != instruction || !refusesRaces))
        continue;
      if (!execution)
        execution.emplace(instruction.getParentOp());
      KernelSets &sets = execution->getSets();
      for (const Access &write : execution->getAccesses().of(writer)) {
        if (!write.isWrite || VariableOp(write.variable).getStorageName() !=
                                  VariableOp(input.variable).getStorageName())
          continue;
        Values same = llvm::filter_to_vector(
            without(nest, moved), [&](Value v) { return writer.isWithin(v); });
        if (isl::isEmpty(execution->conflicts(write, input).set &
                         execution->before(write, 0, input, 1) &
                         sameIteration(sets, same)) == isl::Answer::Yes)
          continue;
        InFlightDiagnostic error = refuse();
        error << "its terms are needed early, and may read the '"
              << VariableOp(input.variable).getName() << "' that '"
              << writer.getName() << "' writes in the same loops";
        error.attachNote(write.op->getLoc())
            << "store the terms in an array first, in loops of their own, or "
               "leave the scan sequential";
        return error;
      }
    }
  }
  return success();
}

Scanner::Values Scanner::buildTerms(OpBuilder &builder) {
  OpBuilder::InsertionGuard guard(builder);
  IRMapping copied;
  Values results;
  auto give = [&](ValueRange values) {
    if (results.empty())
      results = values;
    else
      scf::YieldOp::create(builder, loc, values);
  };
  for (auto [test, outcome] : conditionsAround(scan)) {
    auto choice =
        scf::IfOp::create(builder, loc, scan.getResultTypes(),
                          cloneExpression(builder, test, copied),
                          /*addThenBlock=*/true, /*addElseBlock=*/true);
    give(choice.getResults());
    builder.setInsertionPointToEnd(&choice->getRegion(outcome).front());
    give(combiner.buildNeutral(builder, loc, scan.getResultTypes()));
    builder.setInsertionPointToEnd(&choice->getRegion(!outcome).front());
  }
  give(llvm::map_to_vector(scan.getValues(), [&](Value term) {
    return cloneExpression(builder, term, copied);
  }));
  return results;
}

Scanner::Values Scanner::buildTotal(OpBuilder &builder, ValueRange over) {
  if (over.empty())
    return buildTerms(builder);
  auto reduce = ReduceOp::create(builder, loc, scan.getResultTypes(),
                                 scan.getKind(), over);
  reduce.setIsUnsigned(scan.getIsUnsigned());
  combiner.copyDefinitionTo(reduce);
  auto inside = OpBuilder::atBlockEnd(reduce.getBody());
  YieldOp::create(inside, loc, buildTerms(inside));
  return reduce.getResults();
}

LogicalResult Scanner::copyLoops(ValueRange originals, ValueRange all,
                                 IRMapping &copies, ValueRange ignored) {
  if (originals.empty())
    return success();
  Values fresh, from, to, outer;
  for (Value iname : originals) {
    InameOp copy = additions.addIname(iname.getLoc(), nameOf(iname),
                                      asIname(iname).getTagAttr());
    copies.map(iname, fresh.emplace_back(copy));
  }
  for (Value iname : all) {
    from.push_back(iname);
    to.push_back(copies.lookupOrDefault(iname));
    outer.append(!llvm::is_contained(originals, iname), to.back());
  }
  KernelSets &sets = additions.sets;
  isl::Set points = isl::projectOut(sets.instances(from), sets.ids(ignored));
  return additions.addDomain(loc, fresh, outer,
                             substitute(sets, points, from, to));
}

LogicalResult Scanner::relocate(InstructionOp part, IRMapping copies) {
  auto useCopies = [](Operation *op, const IRMapping &mapping) {
    for (OpOperand &operand : op->getOpOperands())
      operand.set(mapping.lookupOrDefault(operand.get()));
  };
  // Each reduction's copies hold inside it. Their domains need the originals
  // around them, so nothing is replaced until all are made.
  DenseMap<Operation *, IRMapping> scopes = {{part, copies}};
  auto scopeOf = [&](Operation *op) -> IRMapping & {
    while (!scopes.contains(op))
      op = op->getParentOp();
    return scopes[op];
  };
  WalkResult result = part.walk<WalkOrder::PreOrder>([&](ReduceOp reduce) {
    Values all = enclosingInames(reduce);
    llvm::append_range(all, reduce.getInames());
    IRMapping own = scopeOf(reduce);
    return WalkResult(copyLoops(reduce.getInames(), all, scopes[reduce] = own));
  });
  part.walk([&](Operation *op) { useCopies(op, scopeOf(op)); });
  return failure(result.wasInterrupted());
}

void Scanner::addPrerequisites(InstructionOp part, ValueRange moved) {
  DenseSet<StringAttr> needed;
  for (const Access &access : collectAccesses(part, additions.sets))
    if (!access.isWrite)
      needed.insert(VariableOp(access.variable).getStorageName());
  auto isNeeded = [&](InstructionOp earlier) {
    BarrierOp barrier = earlier.getBarrier();
    return (barrier && barrier.isGlobal()) ||
           llvm::any_of(writtenVariables(earlier), [&](Value target) {
             return needed.contains(asVariable(target).getStorageName());
           });
  };
  Values loops = llvm::filter_to_vector(
      moved, [](Value iname) { return asIname(iname).isSequential(); });
  SetVector<Value> ancestors(llvm::from_range, instruction.getAfter());
  for (size_t next = 0; next < ancestors.size(); ++next) {
    InstructionOp earlier = asInstruction(ancestors[next]);
    ancestors.insert_range(earlier.getAfter());
    if (!llvm::is_contained(parts, earlier) && isNeeded(earlier) &&
        without(loops, earlier.getWithin()).size() == loops.size())
      part.addDependency(earlier);
  }
}

} // namespace mlir::loopy

// Keeps one copy of what fused kernels have in common, and renames the rest.

#include "Fusion.h"
#include "LoopyDialect/Analysis/Accesses.h"
#include "LoopyDialect/Analysis/LoopNesting.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Transforms/Additions.h"
#include "LoopyDialect/Transforms/Variables.h"

namespace mlir::loopy {

Fusion::Fusion(KernelOp fused, ArrayRef<KernelOp> sources) : fused(fused) {
  for (KernelOp source : sources) {
    Part &part = parts.emplace_back(Part{source});
    OwningOpRef<KernelOp> copy = source.clone();
    pinNesting(*copy);
    dropSchedule(*copy);
    for (Operation &op : *copy->getBody()) {
      origins[&op] = parts.size() - 1;
      if (auto instruction = dyn_cast<InstructionOp>(op))
        part.instructions[instruction.getNameAttr()] = instruction;
    }
    fused.getBody()->getOperations().splice(fused.getBody()->end(),
                                            copy->getBody()->getOperations());
    adoptUnchecked(fused, source);
  }
  for (InstructionOp instruction : fused.list<InstructionOp>())
    instruction->moveBefore(fused.getBody(), fused.getBody()->end());
  mergeConstants();
}

void Fusion::mergeConstants() {
  DenseMap<std::pair<Attribute, Type>, Operation *> kept;
  for (Operation &op : llvm::make_early_inc_range(*fused.getBody())) {
    if (!op.hasTrait<OpTrait::ConstantLike>())
      continue;
    auto [entry, isNew] = kept.try_emplace(
        {op.getAttrDictionary(), op.getResult(0).getType()}, &op);
    if (!isNew) {
      op.replaceAllUsesWith(entry->second);
      op.erase();
    }
  }
}

InFlightDiagnostic Fusion::refuse(Operation *a, Operation *b) {
  InFlightDiagnostic error = emitError(b->getLoc());
  error << "cannot fuse '" << sourceOf(a) << "' and '" << sourceOf(b)
        << "', because ";
  return error;
}

LogicalResult Fusion::mergeArguments() {
  llvm::StringMap<VariableOp> kept;
  // Shapes compare only once their parameters are merged.
  for (bool scalars : {true, false})
    for (VariableOp argument : fused.getArguments()) {
      if (argument.isScalarArgument() != scalars)
        continue;
      auto [entry, isNew] = kept.try_emplace(argument.getName(), argument);
      if (isNew)
        continue;
      if (StringRef what = findDifference(entry->second, argument);
          !what.empty())
        return refuse(entry->second, argument)
               << "they differ in the " << what << " of '" << argument.getName()
               << "'";
      mergeVariables(entry->second, argument);
    }
  for (InameOp iname : fused.getOps<InameOp>())
    if (VariableOp argument = kept.lookup(iname.getName()))
      return refuse(argument, iname) << "'" << iname.getName()
                                     << "' is an argument of one and an iname "
                                        "of the other";
  return success();
}

void Fusion::mergeEqualTables() {
  DenseMap<Attribute, SmallVector<VariableOp, 1>> kept;
  for (VariableOp table : fused.list<VariableOp>()) {
    if (!table.getContents())
      continue;
    auto &candidates = kept[table.getContentsAttr()];
    auto equal = llvm::filter_to_vector(candidates, [&](VariableOp other) {
      return origins[other] != origins[table] &&
             findDifference(other, table).empty();
    });
    auto *namesake = llvm::find_if(equal, [&](VariableOp other) {
      return other.getName() == table.getName();
    });
    if (equal.empty())
      candidates.push_back(table);
    else
      mergeVariables(namesake != equal.end() ? *namesake : equal[0], table);
  }
}

SmallVector<InstructionOp> Fusion::copiesOf(StringRef id) {
  SetVector<InstructionOp, SmallVector<InstructionOp>> copies;
  for (Part &part : parts)
    if (InstructionOp copy =
            part.instructions.lookup(StringAttr::get(fused.getContext(), id)))
      copies.insert(copy);
  return copies.takeVector();
}

LogicalResult Fusion::mergeResultsOf(ArrayRef<std::string> ids) {
  SetVector<Value> results;
  for (const std::string &id : ids) {
    SmallVector<InstructionOp> copies = copiesOf(id);
    if (copies.size() < 2)
      return emitError(fused.getLoc())
             << "cannot collapse '" << id
             << "', because no two of the kernels have such an instruction";
    for (InstructionOp copy : copies)
      for (Value variable : writtenVariables(copy))
        if (asVariable(variable).isTemporary())
          results.insert(variable);
  }
  for (InstructionOp writer : fused.getOps<InstructionOp>())
    for (Value variable : writtenVariables(writer))
      if (results.contains(variable) &&
          !llvm::is_contained(ids, writer.getName()))
        return emitError(writer.getLoc())
               << "cannot keep one copy of '" << nameOf(variable)
               << "', because '" << writer.getName()
               << "' writes it too and is not collapsed";

  llvm::StringMap<VariableOp> kept;
  for (Value result : results) {
    VariableOp temporary = asVariable(result);
    auto [entry, isNew] = kept.try_emplace(temporary.getName(), temporary);
    // Temporaries that stay apart make their instructions differ.
    if (!isNew && findDifference(entry->second, temporary).empty() &&
        !temporary.getBaseStorage() && !entry->second.getBaseStorage())
      mergeVariables(entry->second, temporary);
  }
  return success();
}

static bool areEqual(Region &a, Region &b) {
  return OperationEquivalence::isRegionEquivalentTo(
      &a, &b, OperationEquivalence::IgnoreLocations);
}

void Fusion::mergeEqualRules() {
  // Merging a rule can make those that use it equal.
  for (bool changed = true; std::exchange(changed, false);) {
    llvm::StringMap<SmallVector<RuleOp>> kept;
    for (RuleOp rule : fused.list<RuleOp>()) {
      SmallVector<RuleOp> &versions = kept[rule.getName()];
      auto *equal = llvm::find_if(versions, [&](RuleOp other) {
        return origins[other] != origins[rule] &&
               areEqual(other.getRegion(), rule.getRegion());
      });
      if (equal == versions.end()) {
        versions.push_back(rule);
        continue;
      }
      rule.replaceAllUsesWith(equal->getResult());
      rule.erase();
      changed = true;
    }
  }
}

LogicalResult Fusion::collapse(ArrayRef<std::string> ids) {
  for (const std::string &id : ids) {
    SmallVector<InstructionOp> copies = copiesOf(id);
    InstructionOp kept = copies[0];
    for (InstructionOp copy : llvm::drop_begin(copies)) {
      if (!std::is_permutation(kept.getWithin().begin(), kept.getWithin().end(),
                               copy.getWithin().begin(),
                               copy.getWithin().end()) ||
          !areEqual(kept.getPredicate(), copy.getPredicate()) ||
          !areEqual(kept.getRegion(), copy.getRegion()))
        return refuse(kept, copy) << "their instructions '" << id
                                  << "' differ and cannot collapse";
      copy.replaceAllUsesWith(kept.getResult());
      for (Value earlier : copy.getAfter())
        kept.addDependency(asInstruction(earlier));
      shareAttributes(copy, kept);
      parts[origins[copy]].instructions[copy.getNameAttr()] = kept;
      replacements[copy] = kept;
      copy.erase();
    }
  }
  if (InstructionOrder(fused).hasCycle())
    return emitError(fused.getLoc())
           << "the kernels disagree on the order of the collapsed instructions";
  return success();
}

void Fusion::renameApart(ArrayRef<std::string> suffixes) {
  // Each name, with the parts that still have something of their own by it.
  llvm::StringMap<llvm::SmallSetVector<unsigned, 2>> owners;
  llvm::StringSet<> used, usedIds;
  for (Operation &op : *fused.getBody()) {
    auto variable = dyn_cast<VariableOp>(op);
    if (!isa<VariableOp, InameOp, RuleOp>(op))
      continue;
    owners[nameOf(op.getResult(0))].insert(origins[&op]);
    if (variable)
      owners[variable.getStorageName()].insert(origins[&op]);
    if (variable ? variable.isArgument() : isa<InameOp>(op))
      used.insert(nameOf(op.getResult(0)));
  }

  KernelNames names(fused);
  DenseMap<std::pair<unsigned, StringRef>, std::string> renamed;
  auto rename = [&](Operation *op, StringRef name) {
    unsigned part = origins[op];
    std::string &fresh = renamed[{part, name}];
    if (!fresh.empty())
      return fresh;
    if (owners[name].size() > 1 && !suffixes.empty() && !suffixes[part].empty())
      return fresh = names.freshName(name + suffixes[part]);
    return fresh =
               used.insert(name).second ? name.str() : names.freshName(name);
  };
  for (Operation &op : *fused.getBody()) {
    if (auto rule = dyn_cast<RuleOp>(op)) {
      rule.setName(rename(rule, rule.getName()));
    } else if (auto instruction = dyn_cast<InstructionOp>(op)) {
      if (!usedIds.insert(instruction.getName()).second)
        instruction.setName(names.freshId(instruction.getName()));
    } else if (auto variable = dyn_cast<VariableOp>(op);
               variable && !variable.isArgument()) {
      variable.setName(rename(variable, variable.getName()));
      if (variable.getBaseStorage())
        variable.setBaseStorage(rename(variable, *variable.getBaseStorage()));
    }
  }
}

} // namespace mlir::loopy

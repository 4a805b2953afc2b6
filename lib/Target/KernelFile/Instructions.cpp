// Builds the instructions, in an order that lets it infer the types of what
// they write.

#include "Importer.h"

namespace mlir::loopy::knl {

LogicalResult KernelImporter::createInstructions() {
  inheritInames();
  if (!syntax.hasWholeDomains && failed(nestReductionDomains()))
    return failure();
  auto list = [&](ArrayRef<StringRef> words) {
    return words.empty() ? ArrayAttr() : builder.getStrArrayAttr(words);
  };
  for (Instruction &instruction : instructions) {
    const Attributes &attributes = instruction.syntax->attributes;
    auto within = llvm::map_to_vector(
        instruction.within, [&](unsigned i) -> Value { return inames[i].op; });
    InstructionOp op = instruction.op =
        InstructionOp::create(builder, source.locate(instruction.syntax->start),
                              attributes.id, within);
    if (attributes.priority)
      op.setPriority(attributes.priority);
    op.setTagsAttr(list(attributes.tags));
    op.setGroupsAttr(list(attributes.groups));
    op.setConflictsAttr(list(attributes.conflicts));
    op.setPartial(attributes.isPartial);
  }
  names.emplace(kernel);
  for (auto [position, instruction] : llvm::enumerate(instructions)) {
    const Attributes &attributes = instruction.syntax->attributes;
    if (attributes.id.empty())
      instruction.op.setName(names->freshId(
          attributes.idPrefix.empty() ? "insn" : attributes.idPrefix));
    auto [entry, isNew] = ids.try_emplace(instruction.op.getName(), position);
    if (isNew)
      continue;
    InFlightDiagnostic diagnostic = error(attributes.id);
    diagnostic << "the instruction id '" << attributes.id << "' is used twice";
    diagnostic.attachNote(instructions[entry->second].op.getLoc())
        << "first used here";
    return diagnostic;
  }
  return success();
}

/// Runs `build` at the end of the body, with names meaning what they do there.
LogicalResult
KernelImporter::withScopeOf(Instruction &instruction,
                            function_ref<LogicalResult(OpBuilder &)> build) {
  auto bindCopies = [&](bool toCopy) {
    for (auto [old, copy] : instruction.renamed)
      expressions->bind(inames[old].name, inames[toCopy ? copy : old].op);
    if (!instruction.renamed.empty() && instruction.uses.hasRules)
      expressions->forgetRuleVersions();
  };
  bindCopies(true);
  expressions->setLoops(instruction.op.getWithin());
  auto body = OpBuilder::atBlockEnd(instruction.op.getBody());
  LogicalResult result = build(body);
  bindCopies(false);
  return result;
}

LogicalResult KernelImporter::buildValues(Instruction &instruction) {
  const Statement &statement = *instruction.syntax;
  if (!statement.value || instruction.callee)
    return success();
  instruction.op.getBody()->clear();
  return withScopeOf(instruction, [&](OpBuilder &body) {
    instruction.values = expressions->buildValues(body, *statement.value,
                                                  statement.targets.size());
    return failure(instruction.values.empty());
  });
}

LogicalResult KernelImporter::buildPredicate(Instruction &instruction) {
  ArrayRef<Guard> guards = instruction.syntax->attributes.guards;
  if (guards.empty())
    return success();
  auto inside =
      OpBuilder::atBlockEnd(&instruction.op.getPredicate().emplaceBlock());
  Value all;
  for (const Guard &guard : guards)
    if (!(all = expressions->buildGuard(inside, all, guard.test,
                                        guard.isNegated)))
      return failure();
  YieldOp::create(inside, source.locate(guards.back().test.text), all);
  return success();
}

LogicalResult KernelImporter::buildStores(Instruction &instruction,
                                          OpBuilder &body) {
  const Statement &statement = *instruction.syntax;
  // All subscripts are computed before the first store.
  SmallVector<std::pair<Value, SmallVector<Value, 4>>, 1> stores;
  for (auto [target, index, operand] :
       llvm::zip(statement.targets, instruction.targets, instruction.values)) {
    if (target.element.is(Expr::Kind::Subarray))
      return error(target.element.text)
             << "only a call of a function can assign to a part of an array";
    VariableOp variable = variables[index].op;
    auto &[value, subscripts] = stores.emplace_back();
    value = expressions->materialize(body, instruction.op.getLoc(), operand,
                                     variable.getDtype());
    if (failed(expressions->buildSubscripts(body, target.element, variable,
                                            subscripts)))
      return failure();
  }
  for (auto [target, index, parts] :
       llvm::zip(statement.targets, instruction.targets, stores)) {
    const Expr &element = target.element;
    VariableOp variable = variables[index].op;
    auto store = StoreOp::create(body, instruction.op.getLoc(), parts.first,
                                 variable, parts.second);
    store.setLinear(element.isLinear);
    // The targets before the last one may keep its old value.
    bool isLast = &target == &statement.targets.back();
    store.setAtomic(isLast ? statement.attributes.atomicity : std::nullopt);
    if (statement.attributes.atomicity && !isLast &&
        index == instruction.targets.back())
      return error(element.text)
             << "an atomic update can store only one element of '"
             << element.text << "'";
    if (element.tagLength)
      store.setTagsAttr(builder.getStrArrayAttr(element.getTags()));
    if (store.getAtomic() && !variable.getAtomic()) {
      InFlightDiagnostic diagnostic = error(element.text);
      diagnostic << "an atomic store needs an atomic variable, and '"
                 << element.text << "' is none";
      diagnostic.attachNote(variable.getLoc()) << "declare it with '{atomic}'";
      return diagnostic;
    }
  }
  return success();
}

/// `known` promoted with `next`. Either may be null.
static SourceType join(SourceType known, SourceType next) {
  return known.dtype && next.dtype ? promote(known, next)
         : known.dtype             ? known
                                   : next;
}

/// Whether nothing outside the kernel's expressions depends on the width of a
/// variable.
bool KernelImporter::mayBeExact(unsigned index) const {
  const Variable &variable = variables[index];
  VariableOp op = variable.op;
  return variable.isTemporary && !(variable.isPassed && op.getRank()) &&
         !op.getAtomic() && !op.getBaseStorage();
}

/// The type of what `writer` assigns to `variable`, or null if it is not built.
SourceType KernelImporter::writtenType(unsigned variable,
                                       const Instruction &writer) {
  SourceType type;
  for (auto [target, value] : llvm::zip(writer.targets, writer.values))
    if (target == variable)
      type = join(type, value.type);
  // A scalar that only names a number joins in exact arithmetic as that does.
  if (type.isWeak && type.isInteger() && !variables[variable].op.getRank() &&
      variables[variable].writers.size() == 1)
    type.origin = Origin::Size;
  if (!type.comesFromSize() || !mayBeExact(variable) ||
      type.dtype.isUnsignedInteger(64))
    type.origin = Origin::Data;
  return type;
}

/// Infers the `unknown` variables, whose writers among `members` read them in
/// turn. A type stays weak until the end, so that `t = 0` does not widen the
/// sum that follows it.
LogicalResult KernelImporter::inferTogether(ArrayRef<unsigned> members,
                                            ArrayRef<unsigned> unknown) {
  DenseMap<unsigned, SourceType> types;
  DenseMap<unsigned, Indices> readers;
  bool hasRules = false;
  auto assume = [&](unsigned variable, SourceType type) {
    expressions->setInferredType(variables[variable].op, type);
    if (hasRules)
      expressions->forgetRuleVersions();
  };
  for (unsigned member : members)
    hasRules |= instructions[member].uses.hasRules;
  for (unsigned variable : unknown) {
    SourceType &type = types[variable];
    for (unsigned writer : variables[variable].writers)
      type = join(type, writtenType(variable, instructions[writer]));
    assume(variable,
           type.dtype ? type : SourceType{builder.getI32Type(), true});
  }
  for (unsigned member : members)
    for (unsigned read : instructions[member].uses.reads)
      if (types.contains(read))
        readers[read].push_back(member);

  // An instruction waits for the types that it reads, unless all are waiting.
  auto isReady = [&](unsigned member) {
    return llvm::all_of(instructions[member].uses.reads, [&](unsigned read) {
      return !types.contains(read) || types[read].dtype;
    });
  };
  SetVector<unsigned> pending;
  auto update = [&](Instruction &instruction) {
    if (failed(buildValues(instruction)))
      return failure();
    for (unsigned target : instruction.targets) {
      auto known = types.find(target);
      if (known == types.end())
        continue;
      SourceType type = join(known->second, writtenType(target, instruction));
      if (std::exchange(known->second, type) == type)
        continue;
      assume(target, type);
      pending.insert_range(readers[target]);
    }
    return success();
  };
  pending.insert_range(members);
  for (unsigned waiting : members) {
    while (!pending.empty())
      for (unsigned member : pending.takeVector())
        if ((isReady(member) || !instructions[member].values.empty()) &&
            failed(update(instructions[member])))
          return failure();
    if (instructions[waiting].values.empty() &&
        failed(update(instructions[waiting])))
      return failure();
  }
  while (!pending.empty())
    if (failed(update(instructions[pending.pop_back_val()])))
      return failure();

  for (unsigned variable : unknown) {
    SourceType type = types[variable];
    assume(variable, {type.dtype, false,
                      type.comesFromSize() ? type.origin : Origin::Data});
    variables[variable].dtype = variables[variable].op.getDtype();
  }
  for (unsigned member : members)
    if (failed(buildValues(instructions[member])))
      return failure();
  return success();
}

LogicalResult KernelImporter::buildInstructions() {
  if (instructions.empty())
    return success();
  expressions.emplace(kernel, source);
  expressions->shareConstants(instructions[0].op);
  for (const RuleDefinition &rule : syntax.rules)
    expressions->define(rule);
  for (const ExternalFunction &function : syntax.externals)
    expressions->define(function);
  for (CombinerDefinition combiner : syntax.combiners) {
    if (!find(combiner.name.text, Symbol::Kind::Rule))
      combiner.function = functions.lookup(combiner.name.text);
    expressions->define(combiner);
  }

  // An instruction needs the types that it reads, and a type its writers.
  unsigned count = instructions.size();
  std::vector<Indices> needs(count + variables.size());
  for (auto [instruction, needed] : llvm::zip(instructions, needs))
    for (unsigned read :
         llvm::concat<unsigned>(instruction.uses.reads, instruction.bounds))
      if (!variables[read].dtype)
        needed.push_back(count + read);
  for (auto [position, variable] : llvm::enumerate(variables))
    if (!variable.dtype)
      needs[count + position] = variable.writers;

  for (Indices &group : findComponents(needs)) {
    auto *firstVariable = llvm::lower_bound(group, count);
    ArrayRef<unsigned> members(group.begin(), firstVariable);
    MutableArrayRef<unsigned> unknown(firstVariable, group.end());
    for (unsigned &variable : unknown)
      variable -= count;
    if (unknown.empty() ? failed(buildValues(instructions[members[0]]))
                        : !variables[unknown[0]].dtype &&
                              failed(inferTogether(members, unknown)))
      return failure();
  }

  for (Instruction &instruction : instructions) {
    const Statement &statement = *instruction.syntax;
    auto finish = [&](OpBuilder &body) {
      if (failed(buildPredicate(instruction)))
        return failure();
      if (statement.barrier)
        BarrierOp::create(body, instruction.op.getLoc(), *statement.barrier)
            .setMemKind(statement.attributes.memoryKind);
      return instruction.callee ? buildCall(instruction, body)
                                : buildStores(instruction, body);
    };
    if (failed(withScopeOf(instruction, finish)))
      return failure();
  }
  return success();
}

} // namespace mlir::loopy::knl

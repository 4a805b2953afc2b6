// Finds what each name stands for, and what each statement reads and writes.

#include "Importer.h"
#include "LoopyDialect/Dialect/Reductions.h"
#include "LoopyDialect/Language/Functions.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::loopy::knl {

using Kind = Expr::Kind;

LogicalResult KernelImporter::define(StringRef name, Symbol::Kind kind,
                                     unsigned index) {
  if (!isValidName(name))
    return error(name) << "'" << name << "' is reserved";
  auto [entry, isNew] = symbols.try_emplace(name, Symbol{kind, index, name});
  if (isNew)
    return success();
  static constexpr StringLiteral kinds[] = {"an iname", "a variable", "a rule"};
  InFlightDiagnostic diagnostic = error(name);
  diagnostic << "'" << name << "' is already "
             << kinds[size_t(entry->second.kind)];
  diagnostic.attachNote(source.locate(entry->second.place)) << "declared here";
  return diagnostic;
}

std::optional<unsigned> KernelImporter::find(StringRef name,
                                             Symbol::Kind kind) const {
  auto entry = symbols.find(name);
  if (entry == symbols.end() || entry->second.kind != kind)
    return std::nullopt;
  return entry->second.index;
}

FailureOr<unsigned> KernelImporter::requireIname(StringRef name) const {
  if (std::optional<unsigned> iname = find(name, Symbol::Kind::Iname))
    return *iname;
  InFlightDiagnostic diagnostic = error(name);
  diagnostic << "no domain has the iname '" << name << "'";
  suggestNearest(diagnostic, name,
                 llvm::map_to_vector(
                     inames, [](const Iname &iname) { return iname.name; }));
  return failure();
}

/// A name that nothing declares is an argument.
FailureOr<unsigned> KernelImporter::mentionVariable(StringRef name) {
  if (std::optional<unsigned> known = find(name, Symbol::Kind::Variable))
    return *known;
  if (failed(define(name, Symbol::Kind::Variable, variables.size())))
    return failure();
  variables.push_back({name});
  return unsigned(variables.size() - 1);
}

LogicalResult KernelImporter::defineSymbols() {
  auto add = [&](const Variable &variable) {
    variables.push_back(variable);
    return define(variable.name, Symbol::Kind::Variable, variables.size() - 1);
  };
  for (const Declaration &declared : syntax.declarations)
    if (failed(add({declared.name, &declared, declared.dtype,
                    declared.kind == Declaration::Kind::Temporary})))
      return failure();
  for (const Statement &statement : syntax.statements)
    for (const Target &target : statement.targets)
      if (target.declares &&
          failed(add({target.access().text, nullptr, target.dtype, true})))
        return failure();
  for (auto [position, rule] : llvm::enumerate(syntax.rules))
    if (failed(define(rule.name, Symbol::Kind::Rule, position)))
      return failure();
  ruleUses.resize(syntax.rules.size());
  return success();
}

LogicalResult KernelImporter::scanLayouts() {
  for (const Declaration &declared : syntax.declarations) {
    SmallVector<const Expr *> pending;
    auto add = [&](ArrayRef<Expr> exprs) {
      llvm::append_range(pending, llvm::make_pointer_range(exprs));
    };
    add(declared.shape.value_or(ArrayRef<Expr>()));
    add(declared.strides);
    if (declared.offset)
      add(*declared.offset);
    while (!pending.empty()) {
      const Expr &expr = *pending.pop_back_val();
      add(expr.operands);
      if (!expr.is(Kind::Name))
        continue;
      if (find(expr.text, Symbol::Kind::Iname))
        return error(expr.text)
               << "the size of '" << declared.name
               << "' cannot depend on the iname '" << expr.text << "'";
      FailureOr<unsigned> size = mentionVariable(expr.text);
      if (failed(size))
        return failure();
      variables[*size].sizeUse = expr.text;
    }
  }
  return success();
}

void KernelImporter::noteSubscripts(Variable &variable, const Expr &access) {
  variable.hasLinearUse |= access.isLinear;
  if (access.is(Kind::Subscript) && !access.isLinear && !variable.rank)
    variable.rank = access.operands.size();
}

LogicalResult KernelImporter::scanAll(ArrayRef<Expr> exprs, Scope &scope,
                                      Uses &uses) {
  for (const Expr &expr : exprs)
    if (failed(scan(expr, scope, uses)))
      return failure();
  return success();
}

/// Scans `exprs` inside a reduction or a sweep over `names`.
LogicalResult KernelImporter::scanBound(const Expr &names, ArrayRef<Expr> exprs,
                                        Scope &scope, Uses &uses,
                                        bool isReduction) {
  for (const Expr &name : names.asList()) {
    if (!name.is(Kind::Name))
      return error(name.text) << "expected an iname";
    FailureOr<unsigned> iname = requireIname(name.text);
    if (failed(iname))
      return failure();
    scope.bound.push_back(*iname);
    uses.reduced.push_back(*iname);
  }
  if (isReduction)
    uses.nests.push_back(scope.bound);
  LogicalResult result = scanAll(exprs, scope, uses);
  scope.bound.pop_back_n(names.asList().size());
  return result;
}

LogicalResult KernelImporter::scan(const Expr &expr, Scope &scope, Uses &uses) {
  llvm::SaveAndRestore deeper(depth, depth + 1);
  if (depth > 3 * maxNesting)
    return error(expr.text)
           << "the expression nests too deep, counting the rules it uses";
  if (expr.is(Kind::Call))
    return scanCall(expr, scope, uses);
  if (expr.is(Kind::Subarray))
    return scanBound(expr.operands[0], expr.operands[1], scope, uses);
  if ((expr.is(Kind::Name) || expr.is(Kind::Subscript)) &&
      failed(scanName(expr, scope, uses)))
    return failure();
  return scanAll(expr.operands, scope, uses);
}

LogicalResult KernelImporter::scanName(const Expr &expr, Scope &scope,
                                       Uses &uses) {
  if (llvm::is_contained(scope.parameters, expr.text))
    return success();
  auto entry = symbols.find(expr.text);
  if (entry == symbols.end()) {
    if (expr.is(Kind::Name) && Literal::named(kernel.getContext(), expr.text))
      return success();
    if (failed(mentionVariable(expr.text)))
      return failure();
    entry = symbols.find(expr.text);
  }
  unsigned index = entry->second.index;
  if (entry->second.kind == Symbol::Kind::Rule)
    return scanRule(expr.text, index, scope, uses);
  if (entry->second.kind == Symbol::Kind::Variable) {
    noteSubscripts(variables[index], expr);
    uses.reads.push_back(index);
  } else if (!llvm::is_contained(scope.bound, index)) {
    uses.inames.push_back(index);
  }
  return success();
}

LogicalResult KernelImporter::scanCall(const Expr &call, Scope &scope,
                                       Uses &uses) {
  if (std::optional<unsigned> rule = find(call.text, Symbol::Kind::Rule))
    return success(succeeded(scanRule(call.text, *rule, scope, uses)) &&
                   succeeded(scanAll(call.operands, scope, uses)));
  if (functions.contains(call.text) &&
      !isBuiltIn(kernel.getContext(), call.text))
    return error(call.text) << "a call of the function '" << call.text
                            << "' must be the whole right side";
  std::optional<Reduction> reduction = Reduction::match(call);
  if (reduction && isExtremum(call) && !reduction->over->is(Kind::Tuple)) {
    const Expr &first = *reduction->over;
    std::optional<unsigned> iname = find(first.text, Symbol::Kind::Iname);
    if (!first.is(Kind::Name) || !iname || call.operands.size() != 2 ||
        llvm::is_contained(scope.parameters, first.text) ||
        llvm::is_contained(scope.loops, *iname) ||
        llvm::is_contained(scope.bound, *iname))
      reduction.reset();
    else
      uses.doubtful.push_back(*iname);
  }
  uses.mayDiscard |= call.text == "imag";
  if (!reduction)
    return scanAll(call.operands.drop_front(call.text == "bitcast" &&
                                            call.operands.size() == 2),
                   scope, uses);
  uses.isCollective |= reduction->isAcrossGroup || reduction->isScan;
  if (isUserDefined(reduction->kind) &&
      failed(scanCombiner(reduction->name->text, uses)))
    return failure();
  if (reduction->isAcrossGroup)
    return scanAll(reduction->operands, scope, uses);
  if (reduction->isScan) {
    for (const Expr &name : reduction->over->asList())
      if (!name.is(Kind::Name))
        return error(name.text) << "expected an iname";
      else if (failed(requireIname(name.text)) ||
               failed(scan(name, scope, uses)))
        return failure();
    return scanAll(reduction->operands, scope, uses);
  }
  return scanBound(*reduction->over, reduction->operands, scope, uses,
                   /*isReduction=*/true);
}

LogicalResult KernelImporter::scanCombiner(StringRef name, Uses &uses) {
  Scope none;
  uses.mayDiscard = true;
  for (const CombinerDefinition &combiner : syntax.combiners)
    if (combiner.name.text == name &&
        failed(scanAll(combiner.neutral, none, uses)))
      return failure();
  std::optional<unsigned> rule = find(name, Symbol::Kind::Rule);
  return rule ? scanRule(name, *rule, none, uses) : success();
}

LogicalResult KernelImporter::scanRule(StringRef use, unsigned rule,
                                       Scope &scope, Uses &uses) {
  if (!ruleUses[rule]) {
    if (!openRules.insert(rule).second)
      return error(use) << "the rule '" << use << "' uses itself";
    Scope own = {syntax.rules[rule].parameters};
    Uses found;
    if (failed(scan(syntax.rules[rule].body, own, found)))
      return failure();
    for (Indices *list : {&found.inames, &found.reduced, &found.reads})
      sortUnique(*list);
    ruleUses[rule] = std::move(found);
  }
  uses.hasRules = true;
  uses.mayDiscard |= ruleUses[rule]->mayDiscard;
  uses.isCollective |= ruleUses[rule]->isCollective;
  uses.reads.append(ruleUses[rule]->reads);
  uses.reduced.append(ruleUses[rule]->reduced);
  for (Indices nest : ruleUses[rule]->nests) {
    nest.append(scope.bound);
    sortUnique(nest);
    if (!llvm::is_contained(uses.nests, nest))
      uses.nests.push_back(nest);
  }
  for (unsigned iname : ruleUses[rule]->inames)
    if (!llvm::is_contained(scope.bound, iname))
      uses.inames.push_back(iname);
  return success();
}

LogicalResult KernelImporter::scanTarget(const Target &target,
                                         Instruction &instruction,
                                         Scope &scope) {
  const Expr &access = target.access();
  if (auto entry = symbols.find(access.text);
      entry != symbols.end() && entry->second.kind != Symbol::Kind::Variable)
    return error(access.text)
           << "cannot assign to the "
           << (entry->second.kind == Symbol::Kind::Iname ? "iname" : "rule")
           << " '" << access.text << "'";
  FailureOr<unsigned> variable = mentionVariable(access.text);
  if (failed(variable))
    return failure();
  noteSubscripts(variables[*variable], access);
  instruction.targets.push_back(*variable);
  if (target.element.is(Kind::Subarray))
    return scanBound(target.element.operands[0], access.operands, scope,
                     instruction.uses);
  return scanAll(access.operands, scope, instruction.uses);
}

LogicalResult KernelImporter::scanExpressions(Instruction &instruction,
                                              Scope &scope) {
  const Statement &statement = *instruction.syntax;
  Uses &uses = instruction.uses = {};
  instruction.targets.clear();
  for (const Target &target : statement.targets)
    if (failed(scanTarget(target, instruction, scope)))
      return failure();
  instruction.targetInames = uses.inames;

  size_t guardReads = uses.reads.size();
  for (const Guard &guard : statement.attributes.guards)
    if (failed(scan(guard.test, scope, uses)))
      return failure();
  for (unsigned read : llvm::drop_begin(uses.reads, guardReads))
    if (llvm::is_contained(instruction.targets, read)) {
      InFlightDiagnostic diagnostic = error(statement.start);
      diagnostic << "the instruction writes '" << variables[read].name
                 << "', which its own condition reads";
      diagnostic.attachNote()
          << "each instruction tests the condition anew; assign it to a "
             "temporary first, or write 'a if condition else b'";
      return diagnostic;
    }

  if (statement.value &&
      failed(instruction.callee
                 ? scanAll(statement.value->operands, scope, uses)
                 : scan(*statement.value, scope, uses)))
    return failure();
  for (Indices *list : {&uses.inames, &uses.reduced, &uses.reads})
    sortUnique(*list);
  return success();
}

LogicalResult KernelImporter::scanStatement(Instruction &instruction) {
  const Statement &statement = *instruction.syntax;
  if (statement.value && statement.value->is(Kind::Call) &&
      !find(statement.value->text, Symbol::Kind::Rule))
    instruction.callee = functions.lookup(statement.value->text);

  Indices &within = instruction.within;
  auto enter = [&](unsigned iname) {
    if (!llvm::is_contained(within, iname))
      within.push_back(iname);
  };
  for (StringRef name : statement.attributes.inames) {
    FailureOr<unsigned> iname = requireIname(name);
    if (failed(iname))
      return failure();
    enter(*iname);
  }
  instruction.listed = within.size();

  // `min(i, x)` is no reduction if `i` turns out to be a loop around it.
  auto isLoop = [&](unsigned i) { return llvm::is_contained(within, i); };
  do {
    Scope scope = {{}, within};
    if (failed(scanExpressions(instruction, scope)))
      return failure();
    llvm::for_each(instruction.uses.inames, enter);
  } while (llvm::any_of(instruction.uses.doubtful, isLoop));

  if (statement.controlsLoop && within.size() > instruction.listed) {
    StringRef stray = inames[within.back()].name;
    return error(statement.start)
           << "this loop's condition uses '" << stray
           << "', so it must stand in 'for " << stray << "'";
  }

  unsigned position = &instruction - instructions.data();
  for (unsigned read : instruction.uses.reads) {
    variables[read].isRead = true;
    variables[read].isPassed |= bool(instruction.callee);
  }
  for (unsigned target : instruction.targets)
    if (Indices &writers = variables[target].writers;
        writers.empty() || writers.back() != position)
      writers.push_back(position);
  return instruction.callee ? checkSignature(instruction) : success();
}

} // namespace mlir::loopy::knl

// Declares the inames and their domains, and finds each statement's loops.

#include "Importer.h"
#include "LoopyDialect/Analysis/InameRanges.h"

namespace mlir::loopy::knl {

LogicalResult KernelImporter::parseDomains() {
  for (StringRef text : syntax.domains) {
    FailureOr<ParsedSet> parsed =
        parseSet(source, text, sets.getContext(), false);
    if (failed(parsed))
      return failure();
    Domain &domain = domains.emplace_back(Domain{text, std::move(*parsed)});
    for (StringRef name : domain.parsed.inames) {
      if (failed(define(name, Symbol::Kind::Iname, inames.size())))
        return failure();
      domain.inames.push_back(inames.size());
      inames.push_back({name, unsigned(domains.size() - 1)});
    }
  }
  return success();
}

LogicalResult KernelImporter::resolveDomainParameters() {
  std::vector<Indices> parents;
  for (Domain &domain : domains) {
    parents.emplace_back();
    for (StringRef name : domain.parsed.parameters) {
      if (std::optional<unsigned> outer = find(name, Symbol::Kind::Iname)) {
        domain.outer.push_back(*outer);
        parents.back().push_back(inames[*outer].domain);
        continue;
      }
      FailureOr<unsigned> parameter = mentionVariable(name);
      if (failed(parameter))
        return failure();
      domain.parameters.push_back(*parameter);
      if (variables[*parameter].boundUse.empty())
        variables[*parameter].boundUse = name;
    }
  }
  for (const Indices &group : findComponents(parents))
    if (group.size() > 1) {
      InFlightDiagnostic diagnostic = error(domains[group[0]].text);
      diagnostic << "two domains are bounded by each other's inames";
      diagnostic.attachNote(source.locate(domains[group[1]].text))
          << "join it with this one";
      return diagnostic;
    }
  return success();
}

/// The set, with the kernel's inames and variables in place of their names.
isl::Set KernelImporter::bindNames(const isl::Set &named) {
  isl_set *set = named.copy();
  for (int i = 0, e = isl_set_dim(set, isl_dim_param); i < e && set; ++i) {
    const Symbol &symbol =
        symbols.at(isl_set_get_dim_name(set, isl_dim_param, i));
    Value value = symbol.kind == Symbol::Kind::Iname
                      ? Value(inames[symbol.index].op)
                      : Value(variables[symbol.index].op);
    set = isl_set_set_dim_id(set, isl_dim_param, i, sets.id(value).release());
  }
  return isl::own(set);
}

LogicalResult KernelImporter::createDomains() {
  for (Iname &iname : inames)
    iname.op = InameOp::create(builder, source.locate(iname.name), iname.name);
  for (Domain &domain : domains) {
    sets.getContext().renewBudget();
    isl::Set set = bindNames(domain.parsed.set);
    for (const isl::Set &conjunct : domain.parsed.conjuncts)
      domain.conjuncts.push_back(bindNames(conjunct));
    if (domain.inames.empty()) {
      if (isl::isUniverse(set))
        continue;
      return error(domain.text)
             << "a domain without inames cannot have constraints; use 'assume'";
    }
    auto values = llvm::map_to_vector(
        domain.inames, [&](unsigned i) -> Value { return inames[i].op; });
    domain.op =
        sets.createDomain(builder, source.locate(domain.text), values, set);
    if (!domain.op)
      return error(domain.text) << "the set is too complex for isl's budget";
  }
  std::optional<KernelNames> taken;
  for (Instruction &instruction : instructions)
    for (auto [old, fresh] : instruction.syntax->attributes.duplicates)
      if (failed(duplicateIname(instruction, old, fresh,
                                taken ? *taken : taken.emplace(kernel))))
        return failure();
  return applySettings();
}

LogicalResult KernelImporter::createAssumptions() {
  for (StringRef text : syntax.assumptions) {
    FailureOr<ParsedSet> parsed =
        parseSet(source, text, sets.getContext(), true);
    if (failed(parsed))
      return failure();
    for (StringRef name :
         llvm::concat<StringRef>(parsed->inames, parsed->parameters)) {
      std::optional<unsigned> known = find(name, Symbol::Kind::Variable);
      if (!known || !variables[*known].op.isScalarArgument() ||
          !parsed->inames.empty())
        return error(name) << "an assumption can only be about scalar "
                              "arguments, and '"
                           << name << "' is none";
      variables[*known].sizeUse = name;
    }
    if (failed(checkParameterTypes()))
      return failure();
    if (!sets.createAssumption(builder, source.locate(text),
                               bindNames(parsed->set)))
      return error(text) << "the set is too complex for isl's budget";
    if (isl::isEmpty(sets.assumptions()) == isl::Answer::Yes)
      return error(text) << "the assumptions never hold";
  }
  return success();
}

LogicalResult KernelImporter::applySettings() {
  for (const InameSetting &setting : syntax.settings) {
    FailureOr<unsigned> found = requireIname(setting.iname);
    if (failed(found))
      return failure();
    InameOp iname = inames[*found].op;
    if (!setting.isTag)
      iname.setSlabs(ArrayRef<int64_t>(setting.slabs));
    else if (iname.getTagAttr() && iname.getTagAttr() != setting.tag)
      return error(setting.iname)
             << "'" << setting.iname << "' already has the tag '"
             << iname.getTagAttr().str() << "'";
    else
      iname.setTagAttr(setting.tag);
  }
  for (const Names &priority : syntax.priorities) {
    SmallVector<Value> nest;
    for (StringRef name : priority) {
      FailureOr<unsigned> found = requireIname(name);
      if (failed(found))
        return failure();
      if (llvm::is_contained(nest, Value(inames[*found].op)))
        return error(name) << "the iname '" << name << "' is listed twice";
      nest.push_back(inames[*found].op);
    }
    PriorityOp::create(builder, source.locate(priority[0]), nest);
  }
  return success();
}

LogicalResult KernelImporter::duplicateIname(Instruction &instruction,
                                             StringRef oldName, StringRef fresh,
                                             KernelNames &taken) {
  FailureOr<unsigned> old = requireIname(oldName);
  if (failed(old))
    return failure();
  Indices loops = instruction.within;
  loops.append(instruction.uses.reduced);
  for (unsigned other : loops)
    if (llvm::is_contained(domains[inames[other].domain].outer, *old))
      return error(oldName)
             << "cannot duplicate '" << oldName << "', which bounds '"
             << inames[other].name << "' in another domain";

  unsigned copy = inames.size(), home = inames[*old].domain;
  Location loc = source.locate(oldName);
  StringRef name = fresh;
  if (fresh.empty()) {
    do
      name = builder.getStringAttr(taken.freshName(oldName));
    while (symbols.contains(name));
    symbols[name] = {Symbol::Kind::Iname, copy, oldName};
  } else if (failed(define(fresh, Symbol::Kind::Iname, copy))) {
    return failure();
  }
  OpBuilder declarations(domains[home].op);
  InameOp op = InameOp::create(declarations, loc, name);
  isl::Set set = sets.domain(domains[home].op);
  isl::Set copied = substitute(sets, set, {inames[*old].op}, {op});
  SmallVector<isl::Set> conjuncts;
  for (const isl::Set &conjunct : domains[home].conjuncts)
    conjuncts.push_back(
        isl::uses(conjunct, sets.id(inames[*old].op))
            ? substitute(sets, conjunct, {inames[*old].op}, {op})
            : conjunct);
  if (domains[home].inames.size() == 1) {
    domains.push_back(Domain(domains[home]));
    home = domains.size() - 1;
    domains[home].inames = {copy};
    domains[home].conjuncts = conjuncts;
    domains[home].op = sets.createDomain(builder, loc, {op}, copied);
  } else {
    auto values = llvm::to_vector_of<Value>(domains[home].op.getInames());
    values.push_back(op);
    domains[home].inames.push_back(copy);
    for (const isl::Set &conjunct : conjuncts)
      if (isl::uses(conjunct, sets.id(op)))
        domains[home].conjuncts.push_back(conjunct);
    domains[home].op =
        sets.replaceDomain(domains[home].op, values, set & copied);
  }
  if (!domains[home].op)
    return error(oldName) << "the set is too complex for isl's budget";
  inames.push_back({name, home, op});
  instruction.renamed.emplace_back(*old, copy);
  for (Indices *list : {&instruction.within, &instruction.targetInames,
                        &instruction.uses.reduced})
    llvm::replace(*list, *old, copy);
  for (Indices &nest : instruction.uses.nests)
    llvm::replace(nest, *old, copy);
  return success();
}

/// Puts a statement that reduces over `reduced` within `more` as well.
static bool enterLoops(Indices &within, ArrayRef<unsigned> more,
                       ArrayRef<unsigned> reduced) {
  size_t before = within.size();
  for (unsigned iname : more)
    if (!llvm::is_contained(within, iname) &&
        !llvm::is_contained(reduced, iname))
      within.push_back(iname);
  return within.size() != before;
}

/// A reader joins the loops in which all writers overwrite the same elements.
void KernelImporter::inheritFromWriters() {
  std::vector<Indices> readers(variables.size());
  SetVector<unsigned> pending;
  for (auto [position, instruction] : llvm::enumerate(instructions))
    if (instruction.syntax->attributes.inheritsInames)
      for (unsigned read : instruction.uses.reads)
        if (!variables[read].writers.empty()) {
          readers[read].push_back(position);
          pending.insert(read);
        }
  std::vector<size_t> passedOn(variables.size());
  while (!pending.empty())
    for (unsigned variable : pending.takeVector()) {
      const Indices &writers = variables[variable].writers;
      Indices common = instructions[writers[0]].within;
      for (size_t i = 0; i < writers.size() && !common.empty(); ++i)
        llvm::erase_if(common, [&](unsigned iname) {
          const Instruction &writer = instructions[writers[i]];
          return !llvm::is_contained(writer.within, iname) ||
                 llvm::is_contained(writer.targetInames, iname);
        });
      if (std::exchange(passedOn[variable], common.size()) == common.size())
        continue;
      for (unsigned position : readers[variable])
        if (Instruction &reader = instructions[position];
            enterLoops(reader.within, common, reader.uses.reduced))
          for (unsigned target : reader.targets)
            pending.insert(target);
    }
}

/// A statement joins the loops in which the bounds of its own vary.
bool KernelImporter::inheritFromDomains() {
  bool hasChanged = false;
  for (Instruction &instruction : instructions) {
    if (!instruction.syntax->attributes.inheritsInames)
      continue;
    for (size_t i = 0; i < instruction.within.size(); ++i) {
      const Domain &domain = domains[inames[instruction.within[i]].domain];
      Indices more = domain.outer;
      for (unsigned parameter : domain.parameters)
        for (unsigned writer : variables[parameter].writers)
          more.append(instructions[writer].within);
      hasChanged |=
          enterLoops(instruction.within, more, instruction.uses.reduced);
    }
  }
  return hasChanged;
}

void KernelImporter::inheritInames() {
  do
    inheritFromWriters();
  while (inheritFromDomains());
  // A copy by `dup` nests where its original would.
  auto place = llvm::to_vector(llvm::seq<unsigned>(inames.size()));
  for (Instruction &instruction : instructions)
    for (auto [old, copy] : instruction.renamed)
      place[copy] = place[old];
  for (Instruction &instruction : instructions) {
    llvm::stable_sort(
        llvm::drop_begin(instruction.within, instruction.listed),
        [&](unsigned a, unsigned b) { return place[a] < place[b]; });
    findBounds(instruction);
  }
}

void KernelImporter::findBounds(Instruction &instruction) {
  llvm::SmallSetVector<unsigned, 8> reached;
  for (unsigned iname :
       llvm::concat<unsigned>(instruction.within, instruction.uses.reduced))
    reached.insert(inames[iname].domain);
  for (size_t i = 0; i < reached.size(); ++i) {
    const Domain &domain = domains[reached[i]];
    for (unsigned outer : domain.outer)
      reached.insert(inames[outer].domain);
    for (unsigned parameter : domain.parameters)
      if (variables[parameter].isTemporary)
        instruction.bounds.push_back(parameter);
  }
  sortUnique(instruction.bounds);
}

} // namespace mlir::loopy::knl

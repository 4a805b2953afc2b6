// Lets an instruction run where its reduction is empty. An instruction runs
// over its domain projected onto its inames, so in
//
//   {[i, j]: 0 <= i < n and 0 <= j < i}    x[i] = sum(j, ...)
//
// it would miss i = 0. The inames that it is not within therefore get domains
// of their own, with the constraints that mention them:
//
//   {[i]: 0 <= i < n}    [i] -> {[j]: 0 <= j < i}

#include "Importer.h"
#include "LoopyDialect/Analysis/Accesses.h"
#include "llvm/ADT/BitVector.h"

namespace mlir::loopy::knl {

using Inames = SmallVector<Value>;

/// The inames of one domain over which an instruction or a reduction runs.
struct Level {
  Inames inames;
  /// The statement, if it reduces over an iname of the domain.
  StringRef reducer;
  /// Whether they are all loops of one instruction.
  bool isLoopNest = false;
};

namespace {

/// Inames that are in the same levels, and get one domain.
struct Part {
  llvm::BitVector levels;
  Inames inames;
  isl::Set set;
  /// Whether it has the inames of no reducing statement. Those stay together,
  /// and keep all their constraints.
  bool isRest = false;
};

/// One domain that has reduced inames.
class DomainNesting {
public:
  DomainNesting(KernelSets &sets, DomainOp domain, ArrayRef<isl::Set> conjuncts,
                ArrayRef<Level> levels)
      : sets(sets), domain(domain), all(domain.getInames()),
        whole(sets.domain(domain)), conjuncts(conjuncts), levels(levels) {
    for (const Level &level : levels)
      used.insert_range(level.inames);
  }

  /// Whether the text gives a reducing statement points that the domain lacks.
  bool losesPoints();
  /// Inames that bound each other, and of which each is reduced in the other's
  /// loop. Neither can nest in the other.
  Inames findEntangled();
  LogicalResult nest();
  /// The points that the statement of `level` seems to be meant for and lacks.
  isl::Set findMissing(const Level &level);

private:
  Inames inamesIn(const isl::Set &set) {
    return llvm::filter_to_vector<6>(
        all, [&](Value iname) { return isl::uses(set, sets.id(iname)); });
  }
  /// The inames in `set` that something runs over, less `kept`.
  Inames othersIn(const isl::Set &set, ArrayRef<Value> kept) {
    return llvm::filter_to_vector<6>(inamesIn(set), [&](Value iname) {
      return used.contains(iname) && !llvm::is_contained(kept, iname);
    });
  }
  isl::Set projectOnto(const isl::Set &set, ArrayRef<Value> kept) {
    return isl::projectOut(
        set, sets.ids(llvm::filter_to_vector(all, [&](Value iname) {
          return !llvm::is_contained(kept, iname);
        })));
  }
  bool bounds(const isl::Set &set, ArrayRef<Value> inames) {
    return isl_set_is_bounded(isl::toDimensions(set, sets.ids(inames)).get()) ==
           isl_bool_true;
  }
  /// The points of `level` by the conjuncts that have no other inames.
  isl::Set writtenPoints(const Level &level);
  /// The parts, each after those that are in more levels.
  SmallVector<Part> findParts();
  SmallVector<Part *> partsIn(MutableArrayRef<Part> parts, const isl::Set &set);
  /// The levels that have all of `parts`.
  llvm::BitVector levelsOf(ArrayRef<Part *> parts) const;
  void addMissingBounds(Part &part, ArrayRef<Part> later);

  KernelSets &sets;
  DomainOp domain;
  Inames all;
  isl::Set whole;
  ArrayRef<isl::Set> conjuncts;
  ArrayRef<Level> levels;
  /// Any other iname is as good as quantified.
  SetVector<Value> used;
};

} // namespace

isl::Set DomainNesting::writtenPoints(const Level &level) {
  sets.getContext().renewBudget();
  isl::Set points = sets.universe();
  for (const isl::Set &conjunct : conjuncts)
    if (othersIn(conjunct, level.inames).empty())
      points = points & conjunct;
  return projectOnto(points, level.inames);
}

bool DomainNesting::losesPoints() {
  return llvm::any_of(levels, [&](const Level &level) {
    if (level.reducer.empty() || level.inames.size() == all.size())
      return false;
    // Another sum may lose points where one that bounds the loop does not.
    isl::Set points = writtenPoints(level);
    for (Value iname : used)
      if (!bounds(points, level.inames)) {
        Level wider = level;
        wider.inames.push_back(iname);
        isl::Set bounded = projectOnto(writtenPoints(wider), level.inames);
        points = bounds(bounded, level.inames) ? bounded : points;
      }
    return bounds(points, level.inames) &&
           isl::isSubset(points & sets.assumptions(),
                         projectOnto(whole, level.inames)) != isl::Answer::Yes;
  });
}

isl::Set DomainNesting::findMissing(const Level &level) {
  isl::Set points = writtenPoints(level);
  if (!bounds(points, level.inames)) {
    // In `0 <= j < i < n`, the loop `i` is taken to start where `j` does.
    isl::Set guess = sets.universe();
    for (const isl::Set &conjunct : conjuncts) {
      Inames named = inamesIn(conjunct);
      if (named.size() < 2 || othersIn(conjunct, level.inames).empty())
        guess = guess & conjunct;
      else if (named.size() == 2)
        guess = guess & isl::eq(sets.of(named[0]), sets.of(named[1]));
    }
    points = points & projectOnto(guess, level.inames);
  }
  if (!bounds(points, level.inames))
    return sets.nothing();
  // The outer inames stay parameters.
  isl::Set actual = sets.universe();
  for (DomainOp part : sets.domainsOf(level.inames)) {
    isl::Set &side =
        llvm::is_contained(all, part.getInames()[0]) ? actual : points;
    side = side & sets.domain(part);
  }
  return (points & sets.assumptions()) - projectOnto(actual, level.inames);
}

SmallVector<Part> DomainNesting::findParts() {
  SmallVector<Part> parts;
  for (Value iname : all) {
    llvm::BitVector holders;
    for (const Level &level : levels)
      holders.push_back(!used.contains(iname) ||
                        llvm::is_contained(level.inames, iname));
    bool isRest = llvm::all_of(holders.set_bits(), [&](unsigned level) {
      return levels[level].reducer.empty();
    });
    if (isRest)
      holders.reset();
    Part *part = llvm::find_if(
        parts, [&](const Part &known) { return known.levels == holders; });
    if (part == parts.end())
      part = &parts.emplace_back(Part{holders, {}, sets.universe(), isRest});
    part->inames.push_back(iname);
  }
  llvm::stable_sort(parts, [](const Part &a, const Part &b) {
    return a.levels.count() > b.levels.count();
  });
  return parts;
}

SmallVector<Part *> DomainNesting::partsIn(MutableArrayRef<Part> parts,
                                           const isl::Set &set) {
  Inames named = inamesIn(set);
  return llvm::filter_to_vector<6>(
      llvm::make_pointer_range(parts), [&](const Part *part) {
        return llvm::any_of(part->inames, [&](Value iname) {
          return llvm::is_contained(named, iname);
        });
      });
}

llvm::BitVector DomainNesting::levelsOf(ArrayRef<Part *> parts) const {
  llvm::BitVector shared(levels.size(), true);
  for (const Part *part : parts)
    shared &= part->levels;
  return shared;
}

Inames DomainNesting::findEntangled() {
  SmallVector<Part> parts = findParts();
  Inames entangled;
  for (const isl::Set &conjunct : conjuncts) {
    SmallVector<Part *> touched = partsIn(parts, conjunct);
    llvm::BitVector shared = levelsOf(touched);
    if (touched.empty() || shared.none() || shared == touched.back()->levels ||
        llvm::any_of(shared.set_bits(),
                     [&](unsigned level) { return levels[level].isLoopNest; }))
      continue;
    llvm::append_range(entangled, othersIn(conjunct, {}));
  }
  return entangled;
}

/// Where the text bounds `part` only by way of other inames, it keeps the
/// projection of those.
void DomainNesting::addMissingBounds(Part &part, ArrayRef<Part> later) {
  Inames kept = inamesIn(part.set);
  kept.append(part.inames);
  auto candidates = llvm::map_to_vector(later, [](auto &p) { return p.set; });
  candidates.push_back(whole);
  for (const isl::Set &others : candidates) {
    if (bounds(part.set, part.inames))
      return;
    isl::Set bounded = projectOnto(part.set & others, kept);
    if (bounds(bounded, part.inames) || &others == &candidates.back())
      part.set = bounded;
  }
}

LogicalResult DomainNesting::nest() {
  SmallVector<Part> parts = findParts();
  for (const isl::Set &conjunct : conjuncts) {
    SmallVector<Part *> touched = partsIn(parts, conjunct);
    for (Part &part : parts)
      if (touched.empty() ||
          (&part == touched.back() && (part.isRest || levelsOf(touched).any())))
        part.set = part.set & conjunct;
  }
  OpBuilder builder(domain);
  for (auto [position, part] : llvm::enumerate(parts)) {
    sets.getContext().renewBudget();
    addMissingBounds(part, ArrayRef(parts).drop_front(position + 1));
    if (!sets.createDomain(builder, domain.getLoc(), part.inames, part.set))
      return emitError(domain.getLoc(),
                       "the set is too complex for isl's budget");
  }
  domain.erase();
  return success();
}

/// The levels of a domain, each once.
void KernelImporter::findLevels(unsigned domain,
                                SmallVectorImpl<Level> &levels) {
  auto ownInames = [&](const Indices &some, const Indices &more) {
    Inames found;
    for (unsigned iname : domains[domain].inames)
      if (llvm::is_contained(some, iname) || llvm::is_contained(more, iname))
        found.push_back(inames[iname].op);
    return found;
  };
  for (const Instruction &instruction : instructions) {
    StringRef reducer;
    for (const Indices &nest : instruction.uses.nests)
      if (!ownInames(nest, {}).empty())
        reducer = instruction.syntax->start;
    auto add = [&](const Indices &nest, bool isLoopNest) {
      Inames own = ownInames(instruction.within, nest);
      if (own.empty())
        return;
      Level *level = llvm::find_if(
          levels, [&](const Level &known) { return known.inames == own; });
      if (level == levels.end())
        level = &levels.emplace_back(Level{own});
      level->reducer = level->reducer.empty() ? reducer : level->reducer;
      level->isLoopNest |= isLoopNest;
    };
    add({}, /*isLoopNest=*/true);
    if (instruction.callee)
      add(instruction.uses.reduced, /*isLoopNest=*/true);
    for (const Indices &nest : instruction.uses.nests)
      add(nest, /*isLoopNest=*/false);
  }
}

/// Gives each instruction that reduces over one of `entangled` a copy of it.
LogicalResult KernelImporter::copyReducedInames(ArrayRef<Value> entangled) {
  KernelNames taken(kernel);
  for (Instruction &instruction : instructions)
    for (unsigned old : Indices(instruction.uses.reduced)) {
      Iname iname = inames[old];
      auto isBoundedByIt = [&](const Domain &domain) {
        return llvm::is_contained(domain.outer, old);
      };
      if (!llvm::is_contained(entangled, iname.op.getResult()) ||
          llvm::is_contained(llvm::make_second_range(instruction.renamed),
                             old) ||
          llvm::any_of(domains, isBoundedByIt))
        continue;
      if (failed(duplicateIname(instruction, iname.name, "", taken)))
        return failure();
      inames.back().op.setTagAttr(iname.op.getTagAttr());
    }
  return success();
}

LogicalResult KernelImporter::nestReductionDomain(unsigned domain) {
  SmallVector<Level> levels;
  std::optional<DomainNesting> nesting;
  auto survey = [&] {
    levels.clear();
    findLevels(domain, levels);
    nesting.emplace(sets, domains[domain].op, domains[domain].conjuncts,
                    levels);
  };
  survey();
  if (nesting->losesPoints()) {
    if (Inames entangled = nesting->findEntangled(); !entangled.empty()) {
      if (failed(copyReducedInames(entangled)))
        return failure();
      survey();
    }
    if (failed(nesting->nest()))
      return failure();
  }
  for (const Level &level : levels) {
    if (level.reducer.empty() ||
        level.inames.size() == domains[domain].inames.size())
      continue;
    isl::Set missing = nesting->findMissing(level);
    if (isl::isEmpty(missing) != isl::Answer::No)
      continue;
    Witness witness(sets, missing);
    InFlightDiagnostic warning = emitWarning(source.locate(level.reducer));
    warning << "this instruction leaves out " << witness.iteration(level.inames)
            << witness.arguments()
            << ", where the other inames of its domain have no value";
    warning.attachNote(source.locate(domains[domain].text))
        << "bound " << quotedNames(level.inames)
        << " without them, as in '0 <= i < n and 0 <= j < i', or give them a "
           "domain of their own";
  }
  return success();
}

LogicalResult KernelImporter::nestReductionDomains() {
  llvm::SmallSetVector<unsigned, 8> shared;
  for (const Instruction &instruction : instructions)
    for (const Indices &nest : instruction.uses.nests)
      for (unsigned iname : nest)
        if (unsigned domain = inames[iname].domain;
            domains[domain].inames.size() > 1)
          shared.insert(domain);
  return success(llvm::all_of(shared, [&](unsigned domain) {
    return succeeded(nestReductionDomain(domain));
  }));
}

} // namespace mlir::loopy::knl

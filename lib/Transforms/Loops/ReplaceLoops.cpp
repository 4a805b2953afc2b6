// Replaces inames by others everywhere, or erases them.

#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/Inames.h"

namespace mlir::loopy {

using isl::own;

namespace {

/// What is to become of a domain. Without inames it is erased.
struct DomainEdit {
  DomainOp domain;
  SmallVector<Value> inames;
  isl::Set set;
};

} // namespace

static isl::Set eliminate(KernelSets &sets, const isl::Set &set,
                          ValueRange inames) {
  return isl::coalesce(own(isl_set_remove_redundancies(
      isl::projectOut(set, sets.ids(inames)).release())));
}

static SmallVector<Value> without(ValueRange inames, ValueRange removed) {
  return llvm::filter_to_vector(
      inames, [&](Value iname) { return !llvm::is_contained(removed, iname); });
}

static bool areComputed(ArrayRef<DomainEdit> edits) {
  return llvm::all_of(edits, [](const DomainEdit &edit) { return edit.set; });
}

static void apply(KernelSets &sets, ArrayRef<DomainEdit> edits) {
  for (const DomainEdit &edit : edits)
    if (DomainOp domain =
            sets.replaceDomain(edit.domain, edit.inames, edit.set);
        edit.inames.empty())
      eraseDeclaration(domain);
}

/// With one home, the new inames take the place of the old ones in it.
static DomainEdit mapHome(KernelSets &sets, DomainOp home, ValueRange from,
                          ValueRange to, const isl::Set &relation) {
  SetVector<Value> inames;
  for (Value iname : home.getInames())
    inames.insert_range(llvm::is_contained(from, iname) ? to
                                                        : ValueRange(iname));
  return {home, llvm::to_vector(inames),
          eliminate(sets, sets.domain(home) & relation, from)};
}

/// Several homes keep their other inames, and the new ones get a new domain.
static isl::Set mergeHomes(KernelSets &sets, ArrayRef<DomainOp> homes,
                           ValueRange from, ValueRange to,
                           const isl::Set &relation,
                           SmallVectorImpl<DomainEdit> &edits) {
  isl::Set all = relation;
  SmallVector<Value> others;
  for (DomainOp home : homes) {
    isl::Set nested = sets.universe();
    for (DomainOp part : sets.domainsOf(home.getInames()))
      if (llvm::is_contained(homes, part))
        nested = nested & sets.domain(part);
    edits.push_back(
        {home, without(home.getInames(), from), eliminate(sets, nested, from)});
    llvm::append_range(others, edits.back().inames);
    all = all & nested;
  }
  all = eliminate(sets, all, from);
  isl::Set alone = eliminate(sets, all, others);
  bool isProduct =
      isl::isSubset(alone & eliminate(sets, all, to), all) == isl::Answer::Yes;
  return isProduct ? alone : all;
}

/// The values of a swept iname are the subscripts that the function sees, so
/// they may be shifted but not arranged in another way.
static LogicalResult checkSweeps(KernelSets &sets, ValueRange from,
                                 ValueRange to, const isl::Set &relation) {
  auto isShift = [&] {
    if (from.size() != 1 || to.size() != 1)
      return false;
    auto distance = [&](unsigned copy) {
      return sets.of(to[0], copy) - sets.of(from[0], copy);
    };
    isl::Set other = sets.rename(sets.rename(relation, from, 1), to, 1);
    return isl::isSubset(relation & other, isl::eq(distance(0), distance(1))) ==
           isl::Answer::Yes;
  };
  for (Value iname : from)
    for (OpOperand &use : iname.getUses())
      if (isa<SubarrayOp>(use.getOwner()) && !isValueUse(use) && !isShift()) {
        InFlightDiagnostic error = emitError(use.getOwner()->getLoc());
        error << "cannot rearrange '" << nameOf(iname).rtrim('\'')
              << "', because it sweeps this sub-array";
        error.attachNote() << "transform the loops of the function, or inline "
                              "it with --inline-callable-kernel";
        return error;
      }
  return success();
}

LogicalResult replaceLoops(KernelSets &sets, ValueRange from, ValueRange to,
                           const isl::Set &relation, FormerValue build) {
  auto eraseNew = [&] {
    for (Value iname : to)
      eraseDeclaration(iname.getDefiningOp());
    return failure();
  };
  if (failed(checkSweeps(sets, from, to, relation)))
    return eraseNew();
  SetVector<DomainOp> homes, nested;
  for (Value iname : from)
    homes.insert(sets.domainOf(iname));
  for (Value iname : from)
    for (Operation *user : iname.getUsers())
      if (auto domain = dyn_cast<DomainOp>(user);
          domain && !homes.count(domain))
        nested.insert(domain);

  SmallVector<DomainEdit> edits;
  isl::Set merged = sets.universe();
  if (homes.size() == 1)
    edits.push_back(mapHome(sets, homes[0], from, to, relation));
  else
    merged = mergeHomes(sets, homes.getArrayRef(), from, to, relation, edits);
  for (DomainOp domain : nested)
    edits.push_back(
        {domain, domain.getInames(),
         isl::gist(eliminate(sets, sets.domain(domain) & relation, from),
                   eliminate(sets, relation, from))});
  if (!merged || !areComputed(edits)) {
    (void)reportHardDomain(sets.getKernel(), from);
    return eraseNew();
  }

  if (homes.size() > 1) {
    OpBuilder builder(homes[0]);
    sets.createDomain(builder, DomainOp(homes[0]).getLoc(), to, merged);
  }
  apply(sets, edits);
  // The ranges may be operand lists that are about to change.
  for (auto [position, iname] : llvm::enumerate(llvm::to_vector(from))) {
    replaceValueUses(
        iname, [&, position = position](OpBuilder &builder, Location loc) {
          return build(builder, loc, position);
        });
    replaceLoopUses(iname, to);
    eraseDeclaration(iname.getDefiningOp());
  }
  return success();
}

FailureOr<Halves> splitLoop(KernelSets &sets, Changes &changes, Value iname,
                            int64_t length, StringRef outerName,
                            StringRef innerName) {
  SmallVector<Value> halves =
      createInames(iname, {outerName.str(), innerName.str()});
  Value outer = halves[0], inner = halves[1];
  isl::Set relation =
      isl::eq(sets.of(iname), sets.of(outer) * length + sets.of(inner)) &
      isl::le(sets.constant(0), sets.of(inner)) &
      isl::lt(sets.of(inner), sets.constant(length));
  auto build = [&](OpBuilder &builder, Location loc, unsigned) -> Value {
    Value step = arith::ConstantIndexOp::create(builder, loc, length);
    Value start = arith::MulIOp::create(builder, loc, outer, step);
    return arith::AddIOp::create(builder, loc, inner, start);
  };
  for (StringRef name : {independentMark, dependentMark})
    if (Attribute mark = asIname(iname)->getDiscardableAttr(name))
      for (Value half : halves)
        asIname(half)->setDiscardableAttr(name, mark);
  changes.split(iname, halves, sets.of(outer) * length + sets.of(inner));
  if (failed(replaceLoops(sets, iname, halves, relation, build)))
    return failure();
  return Halves{asIname(outer), asIname(inner)};
}

/// The inames that instructions run over, or that bound those.
static DenseSet<Value> neededInames(KernelSets &sets) {
  SetVector<Value> loops;
  for (InstructionOp instruction : sets.getKernel().getOps<InstructionOp>())
    loops.set_union(loopsOf(instruction));
  DenseSet<Value> needed(loops.begin(), loops.end());
  for (DomainOp domain : sets.domainsOf(loops.getArrayRef()))
    needed.insert_range(domain.getOuter());
  return needed;
}

/// Keeps what the other inames' domains and the kernel's rules still mention.
static void dropMentioned(KernelSets &sets, SetVector<Value> &unused) {
  auto isMentioned = [&](Operation *user) {
    auto domain = dyn_cast<DomainOp>(user);
    return domain ? llvm::any_of(domain.getInames(),
                                 [&](Value v) { return !unused.contains(v); })
                  : !isa<PriorityOp>(user);
  };
  for (bool changed = true; changed;) {
    DenseSet<Value> kept;
    for (Value iname : unused)
      for (Operation *user : iname.getUsers())
        if (user != sets.domainOf(iname) && isMentioned(user))
          kept.insert(iname);
    changed = unused.remove_if([&](Value v) { return kept.contains(v); });
  }
}

LogicalResult eraseUnusedInames(KernelSets &sets, ValueRange candidates) {
  DenseSet<Value> needed = neededInames(sets);
  SetVector<Value> unused;
  for (Value iname : candidates)
    if (!needed.contains(iname))
      unused.insert(iname);
  dropMentioned(sets, unused);

  llvm::MapVector<DomainOp, SmallVector<Value>> removed;
  for (Value iname : unused)
    removed[sets.domainOf(iname)].push_back(iname);
  SmallVector<DomainEdit> edits;
  for (auto &[home, inames] : removed) {
    edits.push_back({home, without(home.getInames(), inames),
                     eliminate(sets, sets.domain(home), inames)});
    if (!edits.back().set)
      return reportHardDomain(sets.getKernel(), inames);
  }
  apply(sets, edits);
  for (Value iname : unused) {
    replaceLoopUses(iname, {});
    eraseDeclaration(iname.getDefiningOp());
  }
  for (PriorityOp priority : sets.getKernel().list<PriorityOp>())
    if (!unused.empty() && priority.getInames().size() < 2)
      eraseDeclaration(priority);
  return success();
}

} // namespace mlir::loopy

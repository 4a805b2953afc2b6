// Compares the order of dependent instances before and after an edit.
//
// Both versions of the kernel are put side by side in one scratch kernel, with
// the same scalar arguments, so that one isl set can speak of both.

#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Names.h"
#include "LoopyDialect/Transforms/Legality.h"

namespace mlir::loopy {

FormerIname FormerIname::renamed(Value from, Value to) {
  return {nameOf(from).str(),
          getAffineSymbolExpr(0, from.getContext()),
          {nameOf(to).str()}};
}

FormerIname FormerIname::computed(StringRef name, const isl::PwAff &function) {
  FormerIname result = {name.str()};
  isl_pw_aff *named = isl_pw_aff_drop_unused_params(function.copy());
  for (int at = 0; at < isl_pw_aff_dim(named, isl_dim_param); ++at) {
    isl::Id id = isl::own(isl_pw_aff_get_dim_id(named, isl_dim_param, at));
    result.symbols.push_back(nameOf(KernelSets::valueOf(id)).str());
    std::string symbol = "p" + std::to_string(at);
    named = isl_pw_aff_set_dim_id(
        named, isl_dim_param, at,
        isl_id_alloc(isl_id_get_ctx(id.get()), symbol.c_str(), nullptr));
  }
  result.function = isl::toString(isl::own(named));
  return result;
}

/// The value of `entry`, given what its symbols stand for.
static isl::PwAff evaluate(KernelSets &sets, const FormerIname &entry,
                           ValueRange symbols) {
  if (entry.value)
    return sets.affine(entry.value, symbols);
  isl_pw_aff *function =
      isl_pw_aff_read_from_str(sets.getContext().get(), entry.function.c_str());
  for (auto [at, symbol] : llvm::enumerate(symbols))
    function = isl_pw_aff_set_dim_id(function, isl_dim_param, at,
                                     sets.id(symbol).release());
  return isl::own(function);
}

/// Lanes are taken together, except that each has its own value of a temporary
/// that they do not subscript. Such lanes are compared as plain loops. So are
/// the parallel inames in `left`, which some statements have left for a loop:
/// a store that they do not subscript goes to a copy each, or is a race.
static void untagLoopsWithCopies(KernelOp kernel, ArrayRef<StringRef> left) {
  kernel.walk([&](StoreOp store) {
    Access write = {store, nullptr, store.getVariableOp(), store.getIndices()};
    bool isPrivate =
        store.getVariableOp().getEffectiveSpace() == AddressSpace::Private;
    for (Value iname : write.getInames())
      if (((isPrivate && asIname(iname).isLane()) ||
           llvm::is_contained(left, nameOf(iname))) &&
          !isSubscriptedBy(write, iname))
        asIname(iname).removeTagAttr();
  });
}

namespace {

/// Checks the pairs of accesses of the old version against the new version.
class OrderComparison {
public:
  /// Moves the contents of `after` into `before`.
  OrderComparison(KernelOp before, KernelOp after, const FormerInames &former);

  LogicalResult check(const Twine &action);

private:
  /// The same access in the new version.
  Access translate(Access access) const;
  const FormerIname *findFormer(Value iname) const;
  bool isRenaming(Value old, Value now, const Access &access) const;
  SmallVector<Value> sharedLoops(const Access &a, const Access &b);
  bool keepsLoops(const Access &a, const Access &b);
  isl::Set link(const Access &access, unsigned copy);
  isl::Set liveConflicts(const Access &a, const Access &b, isl::Set pairs);
  LogicalResult checkPair(const Twine &action, const Access &first,
                          const Access &second);

  const FormerInames &former;
  KernelNames oldNames, newNames;
  std::optional<Dependences> flow;
  DenseMap<Operation *, Operation *> counterparts;
};

} // namespace

static SmallVector<Operation *> accessOps(InstructionOp instruction) {
  SmallVector<Operation *> ops;
  instruction.walk([&](Operation *op) {
    auto load = dyn_cast<LoadOp>(op);
    if (load ? !load.getVariableOp().isScalarArgument()
             : isa<StoreOp, SubarrayOp, InstructionOp>(op))
      ops.push_back(op);
  });
  return ops;
}

OrderComparison::OrderComparison(KernelOp before, KernelOp after,
                                 const FormerInames &former)
    : former(former), oldNames(before), newNames(after) {
  SmallVector<InstructionOp> instructions = before.list<InstructionOp>();
  for (InstructionOp old : instructions)
    for (auto [op, counterpart] :
         llvm::zip_equal(accessOps(old),
                         accessOps(newNames.findInstruction(old.getName()))))
      counterparts[op] = counterpart;
  for (VariableOp variable : after.getOps<VariableOp>())
    if (VariableOp old = oldNames.findVariable(variable.getName());
        old && old.isScalarArgument())
      variable.replaceAllUsesWith(old.getResult());
  before.getBody()->getOperations().splice(before.getBody()->end(),
                                           after.getBody()->getOperations());
  SmallVector<StringRef> left;
  for (const FormerIname &entry : former)
    if (InameOp old = oldNames.findIname(entry.name);
        old && !old.isSequential() &&
        llvm::none_of(entry.symbols, [&](StringRef name) {
          InameOp now = newNames.findIname(name);
          return now && now.getTagAttr() == old.getTagAttr();
        }))
      left.push_back(entry.name);
  untagLoopsWithCopies(before, left);
  flow.emplace(before, instructions);
}

Access OrderComparison::translate(Access access) const {
  access.op = counterparts.at(access.op);
  access.instruction = cast<InstructionOp>(counterparts.at(access.instruction));
  return access;
}

const FormerIname *OrderComparison::findFormer(Value iname) const {
  auto *found = llvm::find_if(former, [&](const FormerIname &entry) {
    return entry.name == nameOf(iname);
  });
  return found == former.end() ? nullptr : found;
}

/// Whether `now` has the value of `old` in the translation of `access`.
bool OrderComparison::isRenaming(Value old, Value now,
                                 const Access &access) const {
  if (nameOf(old) == nameOf(now))
    return true;
  const FormerIname *entry = findFormer(old);
  auto symbol =
      entry ? dyn_cast_if_present<AffineSymbolExpr>(entry->value) : nullptr;
  return symbol && entry->symbols[symbol.getPosition()] == nameOf(now) &&
         llvm::none_of(translate(access).getInames(),
                       [&](Value v) { return nameOf(v) == nameOf(old); });
}

SmallVector<Value> OrderComparison::sharedLoops(const Access &a,
                                                const Access &b) {
  SmallVector<Value> others = b.getInames();
  return flow->getNesting().sort(
      llvm::filter_to_vector(a.getInames(), [&](Value iname) {
        return asIname(iname).isSequential() &&
               llvm::is_contained(others, iname);
      }));
}

/// Whether the two share the same loops as before, in the same order.
bool OrderComparison::keepsLoops(const Access &a, const Access &b) {
  return llvm::equal(sharedLoops(a, b), sharedLoops(translate(a), translate(b)),
                     [&](Value old, Value now) {
                       return isRenaming(old, now, a) &&
                              isRenaming(old, now, b);
                     });
}

/// Pairs each instance of `access` with the same instance in the new version.
/// The old inames become `copy`, and the new ones the other copy, because the
/// new version is asked about the opposite order.
isl::Set OrderComparison::link(const Access &access, unsigned copy) {
  KernelSets &sets = flow->getSets();
  SmallVector<Value> inames = translate(access).getInames();
  auto lookUp = [&](StringRef name) -> Value {
    if (InameOp iname = newNames.findIname(name))
      return iname;
    return oldNames.findVariable(name);
  };
  isl::Set set = sets.withoutData(sets.instances(inames));
  for (Value old : access.getInames()) {
    InameOp same = newNames.findIname(nameOf(old));
    if (same && llvm::is_contained(inames, same.getResult()))
      set = set & isl::eq(sets.of(old), sets.of(same));
    else if (const FormerIname *entry = findFormer(old))
      set =
          set & isl::eq(sets.of(old),
                        evaluate(sets, *entry,
                                 llvm::map_to_vector(entry->symbols, lookUp)));
  }
  return sets.rename(set, copy ? access.getInames() : inames, 1);
}

/// Leaves out the pairs in different iterations of the loops that a temporary
/// is private to, if the new version still finishes one before the next.
isl::Set OrderComparison::liveConflicts(const Access &a, const Access &b,
                                        isl::Set pairs) {
  SmallVector<Value> loops = flow->privateLoops(a.variable);
  if (loops.empty())
    return pairs;
  SmallVector<Value> newLoops = translate(a).getInames();
  for (const Access &access : flow->accessesTo(a.variable)) {
    SmallVector<Value> inames = translate(access).getInames();
    llvm::erase_if(newLoops,
                   [&](Value v) { return !llvm::is_contained(inames, v); });
  }
  KernelSets &sets = flow->getSets();
  isl::Set together = sameIteration(sets, loops);
  isl::Answer staysApart =
      isl::isEqual(pairs & together, pairs & sameIteration(sets, newLoops));
  return staysApart == isl::Answer::Yes ? pairs & together : pairs;
}

LogicalResult OrderComparison::checkPair(const Twine &action,
                                         const Access &first,
                                         const Access &second) {
  Estimate pairs = findConflicts(flow->getSets(), first, second);
  AddressSpace space = VariableOp(first.variable).getEffectiveSpace();
  if (!pairs.isExact &&
      (declaresNosync(first.instruction, second.instruction, space) ||
       declaresNosync(second.instruction, first.instruction, space)))
    return success();
  pairs.set = pairs.set & link(first, 0) & link(second, 1);
  pairs.set = liveConflicts(first, second, pairs.set);

  LoopNesting &nesting = flow->getNesting();
  pairs.set = pairs.set & nesting.happensBefore(first, second) &
              nesting.happensBefore(translate(second), translate(first));
  return flow->refuseReversal(action, first, second, pairs);
}

LogicalResult OrderComparison::check(const Twine &action) {
  InstructionOrder &order = flow->getSets().getOrder();
  auto direction = [&](const Access &a, const Access &b) {
    return int(order.precedes(a.instruction, b.instruction)) -
           int(order.precedes(b.instruction, a.instruction));
  };
  return flow->forEachPair([&](const Access &a, const Access &b) {
    // Instructions that nothing orders have no result to keep.
    if (a.instruction != b.instruction && !direction(a, b))
      return success();
    if (direction(a, b) == direction(translate(a), translate(b)) &&
        keepsLoops(a, b) && keepsLoops(b, a))
      return success();
    return success(flow->commute(a, b) ||
                   (succeeded(checkPair(action, a, b)) &&
                    (&a == &b || succeeded(checkPair(action, b, a)))));
  });
}

LogicalResult
editKeepingOrder(KernelOp kernel, const Twine &action,
                 function_ref<LogicalResult(FormerInames &)> edit) {
  OwningOpRef<KernelOp> before = expandedCopy(kernel);
  if (!before)
    return failure();
  return editOrRestore(kernel, [&] {
    FormerInames former;
    if (failed(edit(former)))
      return failure();
    OwningOpRef<KernelOp> after = expandedCopy(kernel);
    return after ? OrderComparison(*before, *after, former).check(action)
                 : failure();
  });
}

} // namespace mlir::loopy

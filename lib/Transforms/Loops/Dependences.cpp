// How values flow between the accesses of a kernel.

#include "Branches.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/Legality.h"

namespace mlir::loopy {

using isl::own;

OwningOpRef<KernelOp> expandedCopy(KernelOp kernel) {
  OwningOpRef<KernelOp> copy = kernel.clone();
  if (Block *module = kernel->getBlock())
    module->push_back(*copy);
  dropSchedule(*copy);
  if (failed(expandAllRules(*copy)))
    return nullptr;
  return copy;
}

Dependences::Dependences(KernelOp kernel, ArrayRef<InstructionOp> instructions)
    : sets(kernel), nesting(sets) {
  SmallVector<InstructionOp> all = kernel.list<InstructionOp>();
  for (InstructionOp instruction : instructions.empty() ? all : instructions)
    for (Access &access : collectAccesses(instruction, sets))
      accesses[access.variable.getStorageName()].push_back(access);
}

ArrayRef<Access> Dependences::accessesTo(VariableOp variable) const {
  auto found = accesses.find(variable.getStorageName());
  return found == accesses.end() ? ArrayRef<Access>() : found->second;
}

LogicalResult Dependences::forEachPair(
    function_ref<LogicalResult(const Access &, const Access &)> visit) {
  for (auto &[storage, list] : accesses)
    for (const Access &write : list) {
      if (!write.isWrite)
        continue;
      for (const Access &other : list)
        if (!(other.isWrite && &other < &write) &&
            !areTriviallyDisjoint(write, other) && failed(visit(write, other)))
          return failure();
    }
  return success();
}

/// The elements that `write` has written when `read` happens.
isl::Set Dependences::surelyWritten(const Access &write, const Access &read) {
  SmallVector<Value> readLoops = read.getInames();
  auto ownLoops = llvm::filter_to_vector(write.getInames(), [&](Value iname) {
    return !llvm::is_contained(readLoops, iname);
  });
  auto isBoundByData = [&](Value iname) {
    return llvm::any_of(sets.domainOf(iname).getParameters(),
                        [](Value v) { return asVariable(v).isTemporary(); });
  };
  Estimate written = footprint(sets, write);
  bool isSure = written.isExact ||
                (someWriterRuns(*this, write.instruction, read) &&
                 llvm::none_of(ownLoops, isBoundByData) &&
                 llvm::all_of(write.indices,
                              [&](Value index) { return sets.affine(index); }));
  return isSure ? isl::projectOut(written.set, sets.ids(ownLoops)) : isl::Set();
}

/// `elements` without those outside the constant extents of `variable`.
static isl::Set clip(isl::Set elements, VariableOp variable) {
  for (auto [axis, extent] : llvm::enumerate(variable.getShape().getResults()))
    if (auto constant = dyn_cast<AffineConstantExpr>(extent);
        constant && llvm::isInt<32>(constant.getValue()) &&
        !variable.getUnsized())
      elements = own(isl_set_upper_bound_si(
          isl_set_lower_bound_si(elements.release(), isl_dim_set, axis, 0),
          isl_dim_set, axis, constant.getValue() - 1));
  return elements;
}

bool Dependences::isFreshlyWritten(const Access &read,
                                   function_ref<bool(InstructionOp)> counts) {
  SmallVector<Value> loops = read.getInames();
  SmallVector<const Access *> writes;
  SmallVector<InstructionOp> branches;
  for (const Access &write : accessesTo(read.variable)) {
    if (!write.isWrite || write.variable != read.variable || write.isLinear ||
        (counts && !counts(write.instruction)) ||
        areTriviallyDisjoint(write, read) ||
        !sets.getOrder().precedes(write.instruction, read.instruction))
      continue;
    if (!read.isLinear && isa<StoreOp>(write.op) &&
        llvm::equal(write.indices, read.indices, areEquivalent) &&
        llvm::all_of(write.getInames(),
                     [&](Value v) { return llvm::is_contained(loops, v); })) {
      if (someWriterRuns(*this, write.instruction, read))
        return true;
      branches.push_back(write.instruction);
    }
    writes.push_back(&write);
  }
  if (branches.size() > 1 && someWriterRuns(*this, branches, read))
    return true;
  if (read.isLinear)
    return false;
  isl::Set missing =
      clip(footprint(sets, read).set, read.variable) & sets.assumptions();
  for (const Access *write : writes)
    if (isl::Set written = surelyWritten(*write, read))
      missing = missing - written;
  return isl::isEmpty(missing) == isl::Answer::Yes;
}

SmallVector<Value> Dependences::privateLoops(VariableOp variable) {
  auto [entry, isNew] =
      knownPrivateLoops.try_emplace(variable.getStorageName());
  ArrayRef<Access> all = accessesTo(variable);
  if (!isNew || !variable.isTemporary() || all.empty())
    return entry->second;
  SmallVector<Value> common = all.front().getInames();
  for (const Access &access : all) {
    SmallVector<Value> loops = access.getInames();
    llvm::erase_if(common,
                   [&](Value v) { return !llvm::is_contained(loops, v); });
    if (common.empty() || !(access.isWrite || isFreshlyWritten(access)))
      return {};
  }
  return entry->second = common;
}

/// Whether `term` is one of the terms that `sum` adds up.
static bool isTermOf(Value term, Value sum) {
  while (term != sum && term.hasOneUse()) {
    OpOperand &use = *term.use_begin();
    Operation *user = use.getOwner();
    if (!isa<arith::AddFOp, arith::AddIOp, complex::AddOp>(user) &&
        !(isa<arith::SubFOp, arith::SubIOp, complex::SubOp>(user) &&
          use.getOperandNumber() == 0))
      return false;
    term = user->getResult(0);
  }
  return term == sum && sum.hasOneUse();
}

bool Dependences::isIncrement(const Access &access) {
  auto own = llvm::filter_to_vector(
      collectAccesses(access.instruction, sets), [&](Access other) {
        return other.variable.getStorageName() ==
               VariableOp(access.variable).getStorageName();
      });
  if (own.size() != 2 || own[0].variable != own[1].variable)
    return false;
  auto load = dyn_cast<LoadOp>(own[0].op);
  auto store = dyn_cast<StoreOp>(own[1].op);
  return load && store && load.getLinear() == store.getLinear() &&
         llvm::equal(load.getIndices(), store.getIndices(), areEquivalent) &&
         isTermOf(load, store.getValue());
}

bool Dependences::commute(const Access &a, const Access &b) {
  return a.variable == b.variable &&
         ((a.isAtomic && b.isAtomic) || (isIncrement(a) && isIncrement(b)));
}

LogicalResult Dependences::refuseReversal(const Twine &action,
                                          const Access &first,
                                          const Access &second,
                                          const Estimate &broken) {
  isl::Answer isKept = isl::isEmpty(broken.set);
  if (isKept == isl::Answer::Yes)
    return success();
  InstructionOp earlier = first.instruction, later = second.instruction;
  VariableOp variable = second.variable;
  InFlightDiagnostic error = emitError(later.getLoc());
  if (isKept == isl::Answer::GaveUp)
    return error << action << " may change the result: the accesses to '"
                 << variable.getName() << "' are too complex to compare";

  Witness witness(sets, broken.set);
  auto at = [&](const Access &access, unsigned copy) {
    std::string iteration = witness.iteration(access.getInames(), copy);
    return iteration.empty() ? iteration : " at " + iteration;
  };
  error << action << (broken.isExact ? " would" : " may")
        << " change the result: '" << later.getName() << "'" << at(second, 1)
        << (broken.isExact ? " would" : " might")
        << (second.isWrite ? " write " : " read ") << witness.element(variable)
        << " before '" << earlier.getName() << "'" << at(first, 0)
        << (first.isWrite ? " writes" : " reads") << " it"
        << witness.arguments();
  if (earlier != later)
    error.attachNote(earlier.getLoc())
        << "'" << earlier.getName() << "' is here";
  if (!broken.isExact)
    error.attachNote() << "a subscript, bound or condition depends on data; "
                          "--add-nosync declares that the accesses never meet";
  return error;
}

} // namespace mlir::loopy

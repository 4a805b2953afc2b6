// What instructions read and write, and which instances touch the same element.

#include "LoopyDialect/Analysis/Accesses.h"
#include "Digits.h"
#include "LoopyDialect/Analysis/FrozenSets.h"
#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "Residues.h"
#include <numeric>

namespace mlir::loopy {

SmallVector<Value> Access::getInames() const {
  if (auto whole = dyn_cast<InstructionOp>(op))
    return whole.getWithin();
  return enclosingInames(op);
}

/// Visits each subarray of `call`, once for reading and once for writing as far
/// as the function does these.
static void forEachSubarray(CallOp call,
                            function_ref<void(SubarrayOp, bool)> visit) {
  SmallVector<VariableOp> formals = call.getCalleeOp().getArguments();
  for (bool isWrite : {false, true})
    for (auto [formal, actual] : llvm::zip(formals, call.getArguments()))
      if (auto part = actual.getDefiningOp<SubarrayOp>())
        if (formal.getRole() != (isWrite ? Role::Input : Role::Output))
          visit(part, isWrite);
}

SmallVector<Access> collectAccesses(InstructionOp instruction,
                                    const KernelSets &sets) {
  SmallVector<Access> accesses;
  auto addBounds = [&](ValueRange inames) {
    for (Value bound : sets.dataParameters(inames))
      accesses.push_back({instruction, instruction, asVariable(bound)});
  };
  addBounds(instruction.getWithin());
  instruction.walk([&](Operation *op) {
    if (auto load = dyn_cast<LoadOp>(op)) {
      if (!load.getVariableOp().isScalarArgument())
        accesses.push_back({op, instruction, load.getVariableOp(),
                            load.getIndices(), load.getLinear()});
    } else if (auto store = dyn_cast<StoreOp>(op)) {
      bool isAtomic = store.getAtomic() == Atomicity::Update;
      if (isAtomic)
        for (Access &read : accesses)
          read.isAtomic |=
              read.variable == store.getVariableOp() &&
              llvm::equal(read.indices, store.getIndices(), areEquivalent);
      accesses.push_back({op, instruction, store.getVariableOp(),
                          store.getIndices(), store.getLinear(), true,
                          isAtomic});
    } else if (auto reduce = dyn_cast<ReduceOp>(op)) {
      addBounds(reduce.getInames());
    } else if (auto call = dyn_cast<CallOp>(op)) {
      forEachSubarray(call, [&](SubarrayOp part, bool isWrite) {
        accesses.push_back({part, instruction, part.getVariableOp(),
                            part.getIndices(), false, isWrite});
      });
    }
  });
  return accesses;
}

SetVector<Value> readVariables(InstructionOp instruction) {
  SetVector<Value> variables;
  walkThroughRules(instruction, [&](Operation *op) {
    if (auto load = dyn_cast<LoadOp>(op))
      variables.insert(load.getVariable());
    else if (auto call = dyn_cast<CallOp>(op))
      forEachSubarray(call, [&](SubarrayOp part, bool isWrite) {
        if (!isWrite)
          variables.insert(part.getVariable());
      });
  });
  return variables;
}

SetVector<Value> writtenVariables(InstructionOp instruction) {
  SetVector<Value> variables;
  for (Operation &op : *instruction.getBody()) {
    if (auto store = dyn_cast<StoreOp>(op))
      variables.insert(store.getVariable());
    else if (auto call = dyn_cast<CallOp>(op))
      forEachSubarray(call, [&](SubarrayOp part, bool isWrite) {
        if (isWrite)
          variables.insert(part.getVariable());
      });
  }
  return variables;
}

/// The points of `all` at which control reaches the block of `op`.
static Estimate reachedInstances(KernelSets &sets, Operation *op,
                                 const isl::Set &all) {
  FrozenSets::Memo *memo = all ? FrozenSets::findMemo(sets) : nullptr;
  SmallVector<Operation *> path;
  Estimate result;
  for (; !result.set && !isa<InstructionOp, RuleOp>(op);
       op = op->getParentOp()) {
    if (memo)
      result = memo->reached.lookup({op->getBlock(), all.get()});
    if (!result.set)
      path.push_back(op);
  }
  if (!result.set) {
    result.set = sets.withoutData(all);
    result.isExact = result.set.get() == all.get();
  }
  for (Operation *step : llvm::reverse(path)) {
    Value test;
    bool isTaken = true;
    if (auto choice = dyn_cast<scf::IfOp>(step->getParentOp())) {
      test = choice.getCondition();
      isTaken = step->getParentRegion() == &choice.getThenRegion();
    } else if (auto instruction = dyn_cast<InstructionOp>(step->getParentOp());
               instruction && step->getBlock() == instruction.getBody()) {
      test = instruction.getCondition();
    }
    if (test) {
      Condition condition = sets.condition(test);
      result.set =
          result.set & (isTaken ? condition.whenTrue : condition.whenFalse);
      result.isExact &= condition.isExact;
    }
    if (memo)
      memo->reached[{step->getBlock(), all.get()}] = result;
  }
  return result;
}

static Estimate narrowedInstances(KernelSets &sets, Operation *op,
                                  ValueRange inames) {
  return reachedInstances(sets, op, sets.instances(inames));
}

Estimate evaluatedInstances(KernelSets &sets, Operation *op) {
  SmallVector<Value> inames = Access{op}.getInames();
  if (auto part = dyn_cast<SubarrayOp>(op))
    for (Value iname : part.getSwept())
      if (!llvm::is_contained(inames, iname))
        inames.push_back(iname);
  return narrowedInstances(sets, op, inames);
}

/// The points at which `subscripts` are evaluated, with them as dimensions.
static Estimate elementsAt(KernelSets &sets, const Access &access,
                           function_ref<SmallVector<isl::PwAff>()> subscripts) {
  SmallVector<Value> inames = access.getInames(), swept;
  if (auto part = dyn_cast<SubarrayOp>(access.op))
    swept = llvm::filter_to_vector(part.getSwept(), [&](Value iname) {
      return !llvm::is_contained(inames, iname);
    });
  llvm::append_range(inames, swept);
  Estimate result = narrowedInstances(sets, access.op, inames);
  Value handle = VariableOp(access.variable).getResult();
  SmallVector<isl::Id> axes;
  for (const isl::PwAff &subscript : subscripts()) {
    // Copies of the array's own handle serve as names for its axes.
    unsigned copy = 100 + axes.size();
    axes.push_back(sets.id(handle, copy));
    if (subscript)
      result.set = result.set & isl::eq(sets.of(handle, copy), subscript);
    else
      result.isExact = false;
  }
  result.set =
      isl::toDimensions(isl::projectOut(result.set, sets.ids(swept)), axes);
  return result;
}

/// Whether `access` is all that its op says, so that the op can stand for it.
static bool isAsWritten(const Access &access) {
  return TypeSwitch<Operation *, bool>(access.op)
      .Case<LoadOp, StoreOp>([&](auto op) {
        return op.getVariableOp() == access.variable &&
               llvm::equal(op.getIndices(), access.indices);
      })
      .Default(false);
}

Estimate footprint(KernelSets &sets, const Access &access) {
  FrozenSets::Memo *memo =
      isAsWritten(access) ? FrozenSets::findMemo(sets) : nullptr;
  if (Estimate known = memo ? memo->footprints.lookup(access.op) : Estimate();
      known.set) {
    sets.getContext().renewBudget();
    return known;
  }
  Estimate result = elementsAt(sets, access, [&] {
    return llvm::map_to_vector(access.indices,
                               [&](Value index) { return sets.affine(index); });
  });
  if (memo)
    memo->footprints[access.op] = result;
  return result;
}

/// The position of the accessed element in memory, or null if not affine.
static isl::PwAff position(KernelSets &sets, const Access &access) {
  if (access.isLinear)
    return sets.affine(access.indices[0]);
  Layout layout = VariableOp(access.variable).getLayout();
  isl::PwAff sum = sets.constant(0);
  for (auto [index, stride] : llvm::zip(access.indices, layout.getStrides())) {
    auto step = dyn_cast<AffineConstantExpr>(stride);
    sum = step ? sum + sets.affine(index) * step.getValue() : isl::PwAff();
  }
  return sum;
}

bool haveSameAxes(const Access &a, const Access &b) {
  return a.variable == b.variable && a.isLinear == b.isLinear;
}

Estimate findConflicts(KernelSets &sets, const Access &a, const Access &b) {
  auto size = [](VariableOp variable) {
    return dtypeSize(variable.getDtype());
  };
  auto touched = [&](const Access &access) {
    if (haveSameAxes(a, b))
      return footprint(sets, access);
    return elementsAt(sets, access, [&]() -> SmallVector<isl::PwAff> {
      return {size(a.variable) == size(b.variable) ? position(sets, access)
                                                   : isl::PwAff()};
    });
  };
  Estimate first = touched(a), second = touched(b);
  if (!first.isExact && !second.isExact && haveSameAxes(a, b))
    if (auto digits = matchDigits(sets, a, b)) {
      first = elementsAt(sets, a, [&] { return digits->subscriptsOfA; });
      second = elementsAt(sets, b, [&] { return digits->subscriptsOfB; });
    }
  return {first.set & sets.rename(second.set, b.getInames(), 1) &
              sets.assumptions(),
          first.isExact && second.isExact};
}

bool areTriviallyDisjoint(const Access &a, const Access &b) {
  if (!haveSameAxes(a, b))
    return false;
  for (auto [x, y] : llvm::zip(a.indices, b.indices)) {
    Residue p = x == y ? Residue() : residueOf(x);
    Residue q = p.modulus == 1 ? Residue() : residueOf(y);
    if (int64_t common = std::gcd(p.modulus, q.modulus);
        p.reduce(common) != q.reduce(common))
      return true;
  }
  return false;
}

bool isSubscriptedBy(const Access &access, Value iname) {
  auto uses = [&](Operation *root) {
    return root
        ->walk([&](Operation *op) {
          return llvm::is_contained(op->getOperands(), iname)
                     ? WalkResult::interrupt()
                     : WalkResult::advance();
        })
        .wasInterrupted();
  };
  return llvm::is_contained(access.indices, iname) ||
         llvm::any_of(expressionOps(access.indices), uses);
}

bool isPrivateTo(InameOp iname, const Access &write) {
  VariableOp variable = write.variable;
  std::optional<AddressSpace> space = variable.getSpace();
  if (!variable.isTemporary() || iname.isSequential())
    return false;
  if (space && iname.isHardware())
    return iname.isGroup() ? space != AddressSpace::Global
                           : space == AddressSpace::Private;
  return !isSubscriptedBy(write, iname);
}

isl::Set sameIteration(KernelSets &sets, ValueRange inames, unsigned a,
                       unsigned b) {
  isl::Set same = sets.universe();
  for (Value iname : inames)
    same = same & isl::eq(sets.of(iname, a), sets.of(iname, b));
  return same;
}

isl::Set earlierIteration(KernelSets &sets, ValueRange inames, unsigned a,
                          unsigned b) {
  isl::Set earlier = sets.nothing(), same = sets.universe();
  for (Value iname : inames) {
    earlier = earlier | (same & isl::lt(sets.of(iname, a), sets.of(iname, b)));
    same = same & sameIteration(sets, iname, a, b);
  }
  return earlier;
}

bool isIndirect(KernelSets &sets, const Access &access) {
  if (access.isWrite && access.instruction->hasAttr(dependentMark))
    return false;
  bool readsData = false;
  for (Value index : access.indices)
    if (!sets.affine(index))
      for (Operation *op : expressionOps(index))
        op->walk([&](LoadOp load) {
          readsData |= !load.getVariableOp().isScalarArgument();
        });
  auto startsAtData = [&](Value iname) {
    if (sets.dataParameters(iname).empty() || !isSubscriptedBy(access, iname))
      return false;
    isl::PwAff first = leastValue(sets, sets.instances(iname), iname);
    first = isl::own(
        isl_pw_aff_gist_params(first.copy(), isl_pw_aff_params(first.copy())));
    return llvm::any_of(isl::usedParameters(first), [](const isl::Id &id) {
      VariableOp bound = asVariable(KernelSets::valueOf(id));
      return bound && bound.isTemporary();
    });
  };
  return readsData || llvm::any_of(access.getInames(), startsAtData);
}

} // namespace mlir::loopy

// Which loops carry dependences.

#include "LoopyDialect/Analysis/LoopSurvey.h"
#include "LoopyDialect/Analysis/Checks.h"
#include "LoopyDialect/Dialect/Diagnostics.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "Validator/Violations.h"

namespace mlir::loopy {

OwningOpRef<KernelOp> expandedCopy(KernelOp kernel, Block *module) {
  OwningOpRef<KernelOp> copy = kernel.clone();
  if (module || (module = kernel->getBlock()))
    module->push_back(*copy);
  return succeeded(expandAllRules(*copy)) ? std::move(copy) : nullptr;
}

DenseMap<Operation *, unsigned> numberLaunches(KernelSets &sets) {
  DenseMap<Operation *, unsigned> launches;
  for (InstructionOp instruction : sets.getOrder().getSorted()) {
    unsigned number = 0;
    for (Value earlier : instruction.getAfter()) {
      BarrierOp barrier = asInstruction(earlier).getBarrier();
      number = std::max(number, launches.lookup(earlier.getDefiningOp()) +
                                    (barrier && barrier.isGlobal()));
    }
    launches[instruction] = number;
  }
  return launches;
}

LogicalResult LoopSurvey::checkBounds() {
  ThreadDiagnosticHandler errorsOnly(copy->getContext(), [](Diagnostic &said) {
    return success(said.getSeverity() != DiagnosticSeverity::Error);
  });
  return success(copy->skipsCheck("bounds") ||
                 succeeded(KernelChecker(flow).checkBounds()));
}

Violation LoopSurvey::describe(const Dependence &dependence) {
  return describeReversal(flow.getSets(), {dependence.first, 0},
                          {dependence.second, 1}, dependence.pairs.set);
}

std::string LoopSurvey::describeCarried(const Dependence &dependence) {
  const auto &[first, second, pairs] = dependence;
  if (isl::isEmpty(pairs.set) != isl::Answer::No)
    return "the accesses to '" + VariableOp(first.variable).getName().str() +
           "' are too complex to compare";
  Witness witness(flow.getSets(), pairs.set);
  return (pairs.isExact ? "" : "as data decides, ") +
         describeAccess(witness, first, 0, true) + " and " +
         describeAccess(witness, second, 1, true) + " " +
         witness.element(first.variable);
}

SmallVector<std::string> namesOf(ValueRange values) {
  return llvm::map_to_vector(values, [](Value v) { return nameOf(v).str(); });
}

bool hasHardwareAxes(KernelOp kernel) {
  return llvm::any_of(kernel.getOps<InameOp>(), [](InameOp iname) {
    return iname.isHardware() &&
           llvm::any_of(iname->getUsers(),
                        llvm::IsaPred<InstructionOp, ReduceOp>);
  });
}

std::unique_ptr<LoopSurvey> LoopSurvey::create(KernelOp kernel) {
  OwningOpRef<KernelOp> expanded = expandedCopy(kernel);
  return expanded ? std::make_unique<LoopSurvey>(std::move(expanded)) : nullptr;
}

LoopSurvey::LoopSurvey(OwningOpRef<KernelOp> expanded)
    : copy(std::move(expanded)), names(*copy), flow(*copy),
      launches(numberLaunches(flow.getSets())) {}

SmallVector<Value> LoopSurvey::findInames(ArrayRef<std::string> inames) const {
  return llvm::map_to_vector(
      inames, [&](StringRef name) -> Value { return names.findIname(name); });
}

SmallVector<InstructionOp> LoopSurvey::instructionsIn(Value iname) {
  return llvm::filter_to_vector(
      copy->getOps<InstructionOp>(),
      [&](InstructionOp instruction) { return instruction.isWithin(iname); });
}

SmallVector<Value> LoopSurvey::nestOf(InstructionOp instruction) {
  return flow.getNesting().sort(
      llvm::filter_to_vector(instruction.getWithin(), [](Value iname) {
        return asIname(iname).isSequential();
      }));
}

bool LoopSurvey::canHaveCopies(VariableOp variable, Value iname) {
  if (variable.getEffectiveSpace() != AddressSpace::Private ||
      !llvm::is_contained(flow.privateLoops(variable), iname))
    return false;
  return variable.getSpace() ||
         llvm::any_of(flow.accessesTo(variable), [&](const Access *access) {
           return access->isWrite && !isSubscriptedBy(*access, iname);
         });
}

using PairFilter = function_ref<isl::Set(const Access &, const Access &)>;

/// The first conflict within `iname` among the instances that `filter` gives.
static std::optional<Dependence> findConflict(Execution &flow, Value iname,
                                              PairFilter filter) {
  std::optional<Dependence> found;
  auto check = [&](const Access &a, const Access &b) {
    flow.getSets().getContext().renewBudget();
    isl::Set wanted = filter(a, b);
    if (isl_set_plain_is_empty(wanted.get()) == isl_bool_true)
      return true;
    Estimate pairs = flow.overlaps(a, b);
    pairs.set = pairs.set & wanted;
    if ((!pairs.isExact && areExempt(a, b)) ||
        isl::isEmpty(pairs.set) == isl::Answer::Yes)
      return true;
    found = Dependence{a, b, pairs};
    return false;
  };
  auto isInside = [&](const Access &access) {
    return InstructionOp(access.instruction).isWithin(iname);
  };
  for (auto &[storage, list] : flow.getStorages())
    for (const Access *access : list)
      if (isInside(*access) && flow.anyWrite(*access, [&](const Access &write) {
            return isInside(write) &&
                   !(check(write, *access) &&
                     (access->isWrite || check(*access, write)));
          }))
        return found;
  return found;
}

std::optional<Dependence> LoopSurvey::findCarried(Value iname,
                                                  ValueRange enclosing) {
  SetVector<Value> hostLoops(enclosing.begin(), enclosing.end());
  bool holdsBarrier = false;
  for (InstructionOp instruction : copy->getOps<InstructionOp>())
    if (BarrierOp barrier = instruction.getBarrier();
        barrier && barrier.isGlobal()) {
      holdsBarrier |= instruction.isWithin(iname);
      hostLoops.insert_range(nestOf(instruction));
    }
  KernelSets &sets = flow.getSets();
  return findConflict(flow, iname, [&](Access a, Access b) {
    if ((a.isAtomic && b.isAtomic && flow.commute(a, b)) ||
        canHaveCopies(a.variable, iname) ||
        (!holdsBarrier && launches[a.instruction] != launches[b.instruction]))
      return sets.nothing();
    auto shared = llvm::filter_to_vector(hostLoops, [&](Value loop) {
      return !holdsBarrier && a.instruction.isWithin(loop) &&
             b.instruction.isWithin(loop);
    });
    return sameIteration(sets, shared) & earlierIteration(sets, iname);
  });
}

std::optional<Dependence> LoopSurvey::findBackward(Value iname, ValueRange band,
                                                   ValueRange enclosing) {
  KernelSets &sets = flow.getSets();
  isl::Set backward = sameIteration(sets, enclosing) &
                      earlierIteration(sets, band) &
                      isl::lt(sets.of(iname, 1), sets.of(iname));
  if (isl::isEmpty(backward) == isl::Answer::Yes)
    return std::nullopt;
  return findConflict(flow, iname, [&](const Access &a, const Access &b) {
    SmallVector<Value> loops = flow.privateLoops(a.variable);
    return llvm::is_contained(loops, band.back()) || flow.commute(a, b)
               ? sets.nothing()
               : backward;
  });
}

} // namespace mlir::loopy

// Which loops carry dependences.

#include "LoopyDialect/Analysis/Checks.h"
#include "Parallelism.h"

namespace mlir::loopy {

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
         llvm::any_of(flow.accessesTo(variable), [&](const Access &access) {
           return access.isWrite && !isSubscriptedBy(access, iname);
         });
}

using PairFilter = function_ref<isl::Set(const Access &, const Access &)>;

/// The first conflict within `iname` among the instances that `filter` gives.
static std::optional<Conflict> findConflict(Dependences &flow, Value iname,
                                            PairFilter filter) {
  std::optional<Conflict> found;
  auto check = [&](const Access &a, const Access &b) {
    isl::Set wanted = filter(a, b);
    if (isl_set_plain_is_empty(wanted.get()) == isl_bool_true)
      return true;
    Estimate pairs = findConflicts(flow.getSets(), a, b);
    pairs.set = pairs.set & wanted;
    if ((!pairs.isExact && areExempt(a, b)) ||
        isl::isEmpty(pairs.set) == isl::Answer::Yes)
      return true;
    found = Conflict{a, b, pairs};
    return false;
  };
  (void)flow.forEachPair([&](const Access &a, const Access &b) {
    return success(!InstructionOp(a.instruction).isWithin(iname) ||
                   !InstructionOp(b.instruction).isWithin(iname) ||
                   (check(a, b) && (&a == &b || check(b, a))));
  });
  return found;
}

std::optional<Conflict> LoopSurvey::findCarried(Value iname,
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
    if ((a.isAtomic && b.isAtomic) || canHaveCopies(a.variable, iname) ||
        (!holdsBarrier && launches[a.instruction] != launches[b.instruction]))
      return sets.nothing();
    auto shared = llvm::filter_to_vector(hostLoops, [&](Value loop) {
      return !holdsBarrier && a.instruction.isWithin(loop) &&
             b.instruction.isWithin(loop);
    });
    return sameIteration(sets, shared) & earlierIteration(sets, iname);
  });
}

std::optional<Conflict> LoopSurvey::findBackward(Value iname, ValueRange band,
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

// Refuses a subscript that is proved to leave its extent.

#include "LoopyDialect/Analysis/Bounds.h"
#include "LoopyDialect/Analysis/Checks.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::loopy {

SmallVector<AffineExpr> getSubscriptLimits(VariableOp variable, bool isLinear) {
  if (isLinear)
    return {variable.getLayout().getSize(variable.getContext())};
  return SmallVector<AffineExpr>(variable.getShape().getResults());
}

isl::Set withKnownFacts(KernelSets &sets, const isl::Set &set) {
  isl::Set result = set & sets.assumptions();
  for (const isl::Id &id : isl::usedParameters(result)) {
    VariableOp variable = asVariable(KernelSets::valueOf(id));
    if (!variable || !variable.isScalarArgument() ||
        variable.getDtype().getIntOrFloatBitWidth() > 32)
      continue;
    int64_t count = int64_t(1) << variable.getDtype().getIntOrFloatBitWidth();
    int64_t least = variable.getDtype().isUnsignedInteger() ? 0 : -count / 2;
    result = result & isl::le(sets.constant(least), sets.of(variable)) &
             isl::lt(sets.of(variable), sets.constant(least + count));
  }
  return result;
}

/// The scalar arguments for which `instances` is not empty.
static isl::Set argumentsOf(const isl::Set &instances) {
  auto others = isl::usedParameters(instances);
  llvm::erase_if(others, [](const isl::Id &id) {
    VariableOp variable = asVariable(KernelSets::valueOf(id));
    return variable && variable.isScalarArgument();
  });
  return isl::projectOut(instances, others);
}

bool isLeftToArguments(KernelSets &sets, const isl::Set &instances,
                       const isl::Set &faulty) {
  return sets.getKernel().skipsCheck("overruns") &&
         isl::isEmpty(withKnownFacts(sets, argumentsOf(instances) -
                                               argumentsOf(faulty))) !=
             isl::Answer::Yes;
}

LogicalResult KernelChecker::checkBounds(const Access &access) {
  VariableOp variable = access.variable;
  SmallVector<AffineExpr> extents =
      getSubscriptLimits(variable, access.isLinear);
  isl::Set outside;
  for (auto [axis, index, extent] : llvm::enumerate(access.indices, extents)) {
    bool isOpen = axis == 0 && variable.getUnsized();
    std::optional<int64_t> fixed = getConstantIntValue(index);
    auto limit = dyn_cast<AffineConstantExpr>(extent);
    if (fixed && *fixed >= 0 &&
        (isOpen || (limit && *fixed < limit.getValue())))
      continue;
    isl::PwAff subscript = sets.affine(index);
    if (!subscript)
      continue;
    isl::Set beyond = isl::lt(subscript, sets.constant(0));
    if (isl::PwAff end = sets.affine(extent, variable.getParameters());
        end && !isOpen)
      beyond = beyond | isl::le(end, subscript);
    outside = outside ? outside | beyond : beyond;
  }
  if (!outside)
    return success();

  // What is not decided here is checked when it runs.
  Estimate instances = evaluatedInstances(sets, access.op);
  if (!instances.isExact)
    return success();
  outside = outside & instances.set;
  if (isl::isEmpty(outside & sets.assumptions()) != isl::Answer::No ||
      isl::isEmpty(outside = withKnownFacts(sets, outside)) != isl::Answer::No)
    return success();
  if (isLeftToArguments(sets, instances.set, outside))
    return success();

  Witness witness(sets, footprint(sets, access).set & outside);
  InFlightDiagnostic error = emitError(access.op->getLoc());
  error << "access to '" << variable.getName() << "' is out of bounds: "
        << describeAccess(witness, access, 0, /*withId=*/false) << " "
        << witness.element(variable) << witness.arguments();
  error.attachNote(variable.getLoc())
      << "enlarge the array, narrow the domain, guard the access with a "
         "condition, or state what is known with 'assume'";
  return error;
}

LogicalResult KernelChecker::checkBounds() {
  DenseSet<const Access *> done;
  for (InstructionOp instruction : sets.getKernel().getOps<InstructionOp>())
    for (const Access &access : accesses.of(instruction)) {
      if (access.indices.empty())
        continue;
      bool isCheap = llvm::all_of(access.indices, [](Value index) {
        return getConstantIntValue(index).has_value();
      });
      if ((isCheap || done.insert(accesses.representative(&access)).second) &&
          failed(checkBounds(access)))
        return failure();
    }
  return success();
}

} // namespace mlir::loopy

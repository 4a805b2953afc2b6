// Checks that subscripts stay within extents.

#include "LoopyDialect/Analysis/Checks.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::loopy {

LogicalResult KernelChecker::checkBounds(const Access &access) {
  VariableOp variable = access.variable;
  SmallVector<AffineExpr> extents(variable.getShape().getResults());
  if (access.isLinear)
    extents = {variable.getLayout().getSize(variable.getContext())};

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

  SmallVector<Value> inames = access.getInames();
  Estimate instances = evaluatedInstances(sets, access.op);
  outside = outside & instances.set & sets.assumptions();
  isl::Answer isSafe = isl::isEmpty(outside);
  if (isSafe == isl::Answer::Yes)
    return success();
  if (isSafe == isl::Answer::GaveUp || !instances.isExact) {
    // A loop bounded by data is an indirect subscript in all but name.
    if (sets.dataParameters(inames).empty())
      warnUndecided(access, "this access stays within bounds",
                    "an affine condition around it would decide this");
    return success();
  }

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

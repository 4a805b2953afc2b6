// Words for what an edit would break.

#include "Violations.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::loopy {

Violation describeViolation(KernelSets &sets, const char *text,
                            Instance subject, Instance other,
                            const isl::Set &pairs, const Access *actual) {
  const Access &element = actual ? *actual : subject.access;
  VariableOp variable = element.variable;
  InstructionOp second = other.access.instruction;
  Violation result = {InstructionOp(subject.access.instruction).getLoc()};
  result.storage = variable.getStorageName();
  if (isl::isEmpty(pairs) != isl::Answer::No) {
    result.text = llvm::formatv(
        "the accesses to '{0}' are too complex to compare", variable.getName());
    result.isCertain = false;
    return result;
  }
  result.isCertain =
      footprint(sets, element).isExact && footprint(sets, other.access).isExact;
  Witness witness(sets, pairs);
  auto name = [&](Instance instance) {
    std::string iteration =
        witness.iteration(instance.access.getInames(), instance.copy);
    return "'" + InstructionOp(instance.access.instruction).getName().str() +
           "'" + (iteration.empty() ? "" : " at " + iteration);
  };
  result.text = llvm::formatv(/*Validate=*/false, text, name(subject),
                              name(other), witness.element(variable),
                              result.isCertain ? "would" : "might",
                              subject.access.isWrite ? "write" : "read",
                              other.access.isWrite ? "writes" : "reads")
                    .str() +
                witness.arguments();
  if (second != subject.access.instruction)
    result.other.emplace(second.getLoc(), second.getName().str());
  return result;
}

Violation describeReversal(KernelSets &sets, Instance first, Instance second,
                           const isl::Set &pairs) {
  return describeViolation(sets, "{0} {3} {4} {2} before {1} {5} it", second,
                           first, pairs);
}

void blamePasses(InFlightDiagnostic &error, ValueRange culprits) {
  for (Value culprit : SetVector<Value>(llvm::from_range, culprits))
    if (auto pass =
            culprit.getDefiningOp()->getAttrOfType<StringAttr>(changedByMark))
      error.attachNote(culprit.getLoc())
          << "--" << pass.getValue()
          << (asIname(culprit) ? " has tagged '" : " has changed who shares '")
          << nameOf(culprit) << "'";
}

} // namespace mlir::loopy

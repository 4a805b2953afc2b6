// Words for what an edit would break.

#ifndef LOOPY_LIB_ANALYSIS_VALIDATOR_VIOLATIONS_H
#define LOOPY_LIB_ANALYSIS_VALIDATOR_VIOLATIONS_H

#include "LoopyDialect/Analysis/Validator.h"

namespace mlir::loopy {

/// One side of a pair of instances.
struct Instance {
  const Access &access;
  unsigned copy;
};

/// `text` holds {0} for `subject`, {1} for `other` and {2} for the element.
/// {3} is "would" or "might", {4} "read" or "write" for the subject, and {5}
/// "reads" or "writes" for the other. `pairs` gives the example, and is null if
/// isl gave up. The element is that of `actual`, if the subject stands for it.
Violation describeViolation(KernelSets &sets, const char *text,
                            Instance subject, Instance other,
                            const isl::Set &pairs,
                            const Access *actual = nullptr);

/// `second` would come before `first`.
Violation describeReversal(KernelSets &sets, Instance first, Instance second,
                           const isl::Set &pairs);

/// Checks what an edit claims about a temporary that it has staged. The handles
/// are those of the execution's kernel.
std::optional<Violation> checkStaging(Execution &execution,
                                      const Changes::Staging &staging,
                                      size_t index);

} // namespace mlir::loopy

#endif

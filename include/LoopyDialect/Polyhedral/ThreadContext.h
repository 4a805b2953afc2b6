// The isl context that all analyses on one thread share.

#ifndef LOOPYDIALECT_POLYHEDRAL_THREADCONTEXT_H
#define LOOPYDIALECT_POLYHEDRAL_THREADCONTEXT_H

#include "LoopyDialect/Polyhedral/Isl.h"

namespace mlir::loopy {

namespace isl {

/// Sets of different kernels, or of one kernel at two times, can be combined
/// because they are all made in this context.
Context &threadContext();

/// While it lives, a question in this thread's context has at most `steps`.
class SmallerBudget {
public:
  explicit SmallerBudget(unsigned long steps);
  SmallerBudget(const SmallerBudget &) = delete;
  SmallerBudget &operator=(const SmallerBudget &) = delete;
  ~SmallerBudget();

private:
  unsigned long former;
};

/// The set that `text` spells, in that context; null if isl cannot read it.
/// Reading is slow, so recent results are kept.
Set readSet(llvm::StringRef text);

} // namespace isl

} // namespace mlir::loopy

#endif

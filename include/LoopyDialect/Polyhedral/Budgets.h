// Limits on the steps that isl takes over many questions, on one thread.
//
// A step is an allocation or a pivot. On sets of many dimensions it takes
// longer, and counts as several.

#ifndef LOOPYDIALECT_POLYHEDRAL_BUDGETS_H
#define LOOPYDIALECT_POLYHEDRAL_BUDGETS_H

#include "LoopyDialect/Polyhedral/Isl.h"

namespace mlir::loopy::isl {

/// While it lives, all questions in this thread's context share `steps`, and
/// what is left of the total around it. After that only trivial ones succeed.
/// It is also spent once `failures` questions have used up their own steps.
class TotalBudget {
public:
  explicit TotalBudget(uint64_t steps, uint64_t failures = UINT64_MAX);
  TotalBudget(const TotalBudget &) = delete;
  TotalBudget &operator=(const TotalBudget &) = delete;
  ~TotalBudget();

private:
  uint64_t formerLimit, formerFailureLimit;
};

/// Whether the questions that have ended have used up the innermost total.
bool isTotalSpent();

/// Ends a question in `context`, and starts the next.
void renewBudget(isl_ctx *context);

/// Makes the steps of the current question count as steps on `set`.
void weighSteps(const Set &set);

/// Sets the steps of one question in this thread's context, or no limit for 0.
/// Gives the former number.
unsigned long exchangeQuestionBudget(unsigned long steps);

} // namespace mlir::loopy::isl

#endif

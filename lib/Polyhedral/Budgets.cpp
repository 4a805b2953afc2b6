// Adds up the steps of the questions in a thread's context.

#include "LoopyDialect/Polyhedral/Budgets.h"
#include "LoopyDialect/Polyhedral/ThreadContext.h"
#include "llvm/Support/MathExtras.h"

#include <cstdlib>

namespace mlir::loopy::isl {

static constexpr uint64_t unlimited = UINT64_MAX;
/// What a question gets in any case, so that naming a value cannot fail.
static constexpr uint64_t leastSteps = 500;
/// Up to about this many dimensions, the time of a step hardly grows.
static constexpr uint64_t plainDimensions = 24;
/// From here on it grows faster than the size of a matrix.
static constexpr uint64_t cachedDimensions = 64;

namespace {
struct Account {
  uint64_t perQuestion = Context::defaultBudget;
  uint64_t spent = 0, limit = unlimited;
  uint64_t failures = 0, failureLimit = unlimited;
  /// What a step of the current question counts as.
  uint64_t weight = 1;
};
} // namespace

static thread_local Account account;

static void setMaximum() {
  uint64_t steps = account.perQuestion;
  if (account.limit != unlimited) {
    uint64_t left = account.limit - std::min(account.limit, account.spent);
    left = std::max(leastSteps, llvm::divideCeil(left, account.weight));
    steps = steps ? std::min(steps, left) : left;
  }
  isl_ctx_set_max_operations(threadContext().get(), steps);
}

/// isl has no function that gives its count of steps. It does tell whether the
/// count is below a maximum, by granting one more.
static uint64_t countSteps(isl_ctx *context) {
  uint64_t granted = 0;
  auto isBelow = [&](uint64_t steps) {
    isl_ctx_set_max_operations(context, steps + granted);
    void *memory = isl_malloc_or_die(context, 1);
    bool isGranted = memory != nullptr;
    std::free(memory);
    granted += isGranted;
    return isGranted;
  };
  uint64_t end = 1;
  while (!isBelow(end) && end < unlimited / 8)
    end *= 4;
  // Three more halvings are as exact as a limit needs.
  uint64_t begin = end / 4;
  for (int round = 0; round < 3 && end - begin > 1; ++round) {
    uint64_t middle = (begin + end) / 2;
    (isBelow(middle) ? end : begin) = middle;
  }
  return end - 1;
}

void renewBudget(isl_ctx *context) {
  if (account.limit != unlimited && context == threadContext().get()) {
    account.failures += isl_ctx_last_error(context) == isl_error_quota;
    account.spent += countSteps(context) * std::exchange(account.weight, 1);
    if (account.failures >= account.failureLimit)
      account.limit = std::min(account.limit, account.spent);
    setMaximum();
  }
  isl_ctx_reset_error(context);
  isl_ctx_reset_operations(context);
}

void weighSteps(const Set &set) {
  if (account.limit == unlimited || !set)
    return;
  uint64_t size = isl_set_dim(set.get(), isl_dim_all);
  uint64_t weight = size * size / (plainDimensions * plainDimensions) *
                    std::max<uint64_t>(1, size / cachedDimensions);
  if (weight > account.weight) {
    account.weight = weight;
    setMaximum();
  }
}

unsigned long exchangeQuestionBudget(unsigned long steps) {
  unsigned long former = std::exchange(account.perQuestion, steps);
  setMaximum();
  return former;
}

TotalBudget::TotalBudget(uint64_t steps, uint64_t failures) {
  threadContext().renewBudget();
  formerLimit = account.limit;
  formerFailureLimit = account.failureLimit;
  account.limit =
      std::min(formerLimit, llvm::SaturatingAdd(account.spent, steps));
  account.failureLimit = std::min(
      formerFailureLimit, llvm::SaturatingAdd(account.failures, failures));
  setMaximum();
}

TotalBudget::~TotalBudget() {
  threadContext().renewBudget();
  account.limit = formerLimit;
  account.failureLimit = formerFailureLimit;
  setMaximum();
}

bool isTotalSpent() { return account.spent >= account.limit; }

} // namespace mlir::loopy::isl

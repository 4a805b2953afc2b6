// The isl context that all analyses on one thread share.

#include "LoopyDialect/Polyhedral/ThreadContext.h"
#include "LoopyDialect/Polyhedral/Budgets.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::loopy {

static constexpr unsigned maxKeptSets = 1024;

namespace {
struct ThreadState {
  isl::Context context;
  llvm::StringMap<isl::Set> sets;
};
} // namespace

static ThreadState &getState() {
  static thread_local ThreadState state;
  return state;
}

isl::Context &isl::threadContext() { return getState().context; }

isl::SmallerBudget::SmallerBudget(unsigned long steps)
    : former(exchangeQuestionBudget(steps)) {
  if (former && former < steps)
    exchangeQuestionBudget(former);
}

isl::SmallerBudget::~SmallerBudget() { exchangeQuestionBudget(former); }

isl::Set isl::readSet(llvm::StringRef text) {
  auto &[context, sets] = getState();
  if (sets.size() >= maxKeptSets)
    sets.clear();
  context.renewBudget();
  Set &set = sets[text];
  if (!set)
    set = own(isl_set_read_from_str(context.get(), text.str().c_str()));
  weighSteps(set);
  return set;
}

} // namespace mlir::loopy

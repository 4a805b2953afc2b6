// The isl context that all analyses on one thread share.

#include "LoopyDialect/Polyhedral/ThreadContext.h"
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
    : former(isl_ctx_get_max_operations(threadContext().get())) {
  isl_ctx_set_max_operations(threadContext().get(),
                             former ? std::min(former, steps) : steps);
}

isl::SmallerBudget::~SmallerBudget() {
  isl_ctx_set_max_operations(threadContext().get(), former);
}

isl::Set isl::readSet(llvm::StringRef text) {
  auto &[context, sets] = getState();
  if (sets.size() >= maxKeptSets)
    sets.clear();
  context.renewBudget();
  Set &set = sets[text];
  if (!set)
    set = own(isl_set_read_from_str(context.get(), text.str().c_str()));
  return set;
}

} // namespace mlir::loopy

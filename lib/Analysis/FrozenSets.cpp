// The list of the sets that this thread has frozen.

#include "LoopyDialect/Analysis/FrozenSets.h"

namespace mlir::loopy {

static thread_local FrozenSets *innermost = nullptr;

FrozenSets::FrozenSets(KernelSets &sets)
    : sets(sets), outer(std::exchange(innermost, this)) {}

FrozenSets::~FrozenSets() {
  FrozenSets **link = &innermost;
  while (*link != this)
    link = &(*link)->outer;
  *link = outer;
  sets.forgetExpressions();
}

FrozenSets::Memo *FrozenSets::findMemo(const KernelSets &sets) {
  for (FrozenSets *each = innermost; each; each = each->outer)
    if (&each->sets == &sets)
      return &each->memo;
  return nullptr;
}

} // namespace mlir::loopy

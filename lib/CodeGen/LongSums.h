// Keeps long `float32` sums from stalling. A sum's loop runs in blocks, and
// after each the accumulator is carried into a total:
//
//   total = 0
//   for block
//     for k in block
//       acc = acc + x[k]
//     total, acc = total + acc, what that addition rounded away
//   acc = total + acc
//
// The inner loop is what it was, and a sum of one block has the same bits.

#ifndef LOOPY_LIB_CODEGEN_LONGSUMS_H
#define LOOPY_LIB_CODEGEN_LONGSUMS_H

#include "Plan.h"

#include <deque>

namespace mlir::loopy {

struct LongSum {
  VariableOp accumulator, total;
  /// Counts the terms since the last carry. Null if one loop adds them all.
  VariableOp pending;
  /// Counts the carries of an array, whose total is untouched until the first.
  /// Null for a scalar.
  VariableOp carries;
  /// The size of a register tile, or 0. Its total has two halves that take
  /// turns, so that no compiler can keep that in registers too.
  int64_t tileSize = 0;
  /// The outermost loop that adds terms, and the one that runs in blocks.
  Value outer, blocked;
  /// The terms in an iteration of `blocked`, at most, and those in a block.
  int64_t weight = 1, blockTerms = 0;

  /// Whether an iteration is so long that a carry after each costs less than a
  /// loop over blocks and a test.
  bool carriesAlways() const { return !carries && 4 * weight >= blockTerms; }
};

class LongSums {
public:
  /// Adds the variables that the sums of a finalized kernel need. Where no loop
  /// has an accumulator to itself, each addition is compensated instead.
  explicit LongSums(KernelSets &sets);

  /// Adds the blocks and carries to the kernel's plan.
  void addSteps(std::vector<Step> &steps, bool isInItem = false) const;

private:
  std::deque<LongSum> sums;
};

} // namespace mlir::loopy

#endif

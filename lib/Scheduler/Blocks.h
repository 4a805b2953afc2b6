// What the two ways of blocking a nest share.

#ifndef LOOPY_LIB_TRANSFORMS_LOOPS_BLOCKS_H
#define LOOPY_LIB_TRANSFORMS_LOOPS_BLOCKS_H

#include "LoopyDialect/Dialect/Loopy.h"

namespace mlir::loopy {

struct BlockedLoop {
  std::string name;
  /// The size at each level, outermost first. An argument gives a missing one.
  SmallVector<std::optional<int64_t>> sizes;
  /// The group axis of its outermost blocks.
  std::optional<unsigned> axis;

  std::string blockName(size_t level) const {
    return name + "_block" + (level ? std::to_string(level + 1) : "");
  }
};

/// A nest that may be blocked. It holds names, since it is found in a copy.
struct BlockedNest {
  /// The loops outside the first blocked one, and then that and those inside
  /// which hold the same instructions. Both are outermost first.
  SmallVector<std::string> enclosing, band;
  SmallVector<BlockedLoop> loops;

  size_t countLevels() const {
    size_t levels = 0;
    for (const BlockedLoop &loop : loops)
      levels = std::max(levels, loop.sizes.size());
    return levels;
  }
};

/// Blocks a nest whose sizes are arguments. A failure leaves it half changed.
LogicalResult blockAtRunTime(KernelOp kernel, const BlockedNest &nest);

} // namespace mlir::loopy

#endif

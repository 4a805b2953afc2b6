// The attributes by which the CPU form tells where its work-items are.

#ifndef LOOPYDIALECT_CONVERSION_WORKITEMMARKS_H
#define LOOPYDIALECT_CONVERSION_WORKITEMMARKS_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/StringRef.h"

namespace mlir::loopy {

/// On a `memref.alloca`: no value passes through it from one iteration of a
/// local axis to another.
constexpr StringLiteral perWorkItemAttrName = "loopy.per_work_item";

/// On an `scf.for`: its iterations are independent, apart from atomic updates
/// and the arrays that are marked as per work-item.
constexpr StringLiteral localAxisAttrName = "loopy.local_axis";

/// On an `scf.for`: it runs the blocks of a long sum after the first, and so
/// most often has no trip.
constexpr StringLiteral laterBlocksAttrName = "loopy.later_blocks";

} // namespace mlir::loopy

#endif

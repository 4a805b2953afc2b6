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

} // namespace mlir::loopy

#endif

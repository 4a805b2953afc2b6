// The values of `--emit=` and `--target=` that go through source text.

#ifndef LOOPY_TARGET_SOURCE_SOURCETARGETS_H
#define LOOPY_TARGET_SOURCE_SOURCETARGETS_H

#include "LoopyDialect/Target/Library/Targets.h"

namespace mlir::loopy {

ArrayRef<Target> getSourceTargets();
ArrayRef<OutputFormat> getSourceFormats();

} // namespace mlir::loopy

#endif // LOOPY_TARGET_SOURCE_SOURCETARGETS_H

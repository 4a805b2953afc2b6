// The values of `--emit=` and `--target=` that go through source text.

#ifndef LOOPY_LIB_TARGET_LIBRARY_SOURCETARGETS_H
#define LOOPY_LIB_TARGET_LIBRARY_SOURCETARGETS_H

#include "LoopyDialect/Target/Library/Targets.h"

namespace mlir::loopy {

ArrayRef<Target> getSourceTargets();
ArrayRef<OutputFormat> getSourceFormats();

} // namespace mlir::loopy

#endif // LOOPY_LIB_TARGET_LIBRARY_SOURCETARGETS_H

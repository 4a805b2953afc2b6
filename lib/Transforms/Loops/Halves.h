// What --split-iname and --chunk-iname share.

#ifndef LOOPY_LIB_TRANSFORMS_LOOPS_HALVES_H
#define LOOPY_LIB_TRANSFORMS_LOOPS_HALVES_H

#include "Within.h"

namespace mlir::loopy {

/// Replaces an iname everywhere by two with the given names.
using Divider = function_ref<FailureOr<Halves>(
    KernelSets &, Changes &, Value iname, StringRef outer, StringRef inner)>;

/// Checks `how`, calls `divide`, and tags the halves.
FailureOr<Halves> divideIname(Transaction &edit, StringRef pass, Value iname,
                              const Division &how, Divider divide);

/// Reads the options that both passes have.
Division readDivision(Arguments &arguments);

} // namespace mlir::loopy

#endif

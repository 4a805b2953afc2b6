// The checks of subscripts in lowered code. An access that is not proved is
//
//   %inside = arith.cmpi ult, %index, %extent {loopy.bounds} : index
//   scf.if %inside { ...the access... } else {
//     cf.assert %false, "access to 'x' is out of bounds ..." {loopy.bounds}
//   } {loopy.bounds}
//
// which any MLIR compiler can run. The project's own back ends go on after a
// failure, and make the call report it.

#ifndef LOOPYDIALECT_CONVERSION_BOUNDSCHECKS_H
#define LOOPYDIALECT_CONVERSION_BOUNDSCHECKS_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::loopy {

/// On those ops, on the `memref.dim` that gives the length of an array with an
/// extent of `?`, and on what the functions below add. A marked `scf.if` takes
/// its first branch unless the call is going to fail, or nearly so.
constexpr StringLiteral boundsMark = "loopy.bounds";

/// Gives each loop whose checks can be decided before it starts a second
/// version without them.
void hoistBoundsChecks(Operation *root);

/// Joins neighbouring accesses that have the same check under one.
void mergeBoundsChecks(Operation *root);

/// Replaces each marked assertion by a store of its number into a record. That
/// is a marked allocation of one `i32` at the top of the host function, which
/// the back end must clear and read. Marked lengths move to the host too.
void recordFaults(ModuleOp module);

/// The messages of the assertions that have been replaced. The first has the
/// number `runtime::firstFault`.
std::vector<std::string> getFaultMessages(ModuleOp module);

} // namespace mlir::loopy

#endif

// Builds the instructions that fill or drain a temporary over a footprint.

#ifndef LOOPY_TRANSFORMS_REUSE_STAGING_H
#define LOOPY_TRANSFORMS_REUSE_STAGING_H

#include "Footprint.h"
#include "LoopyDialect/Dialect/Names.h"
#include "LoopyDialect/Transforms/Reuse.h"
#include "LoopyDialect/Transforms/Transformation.h"

namespace mlir::loopy {

/// Reads the options that prefetches, precomputations and buffers share.
/// `sweep` is the flag of the swept inames.
Staging readStaging(Arguments &arguments, StringRef sweep);

/// The inames that a reader of `variable` is within by default: those of all
/// its writers that their subscripts do not use.
SetVector<Value> inheritedInames(Value variable);

/// `inames`, as far as possible in the order of the loops around `reference`.
SmallVector<Value> sortLike(const Reference &reference,
                            const SetVector<Value> &inames);

/// Reserves `base`, or if that is taken and ends in a number, as `a_dim_0`
/// does, the same with the next free number.
std::string freshNumberedName(KernelNames &names, const Twine &base);

/// The name of an axis of `array`, or else its number.
std::string axisLabel(VariableOp array, unsigned axis);

/// A builder for declarations, placed before the kernel's first instruction.
OpBuilder declarationBuilder(KernelOp kernel);

/// The temporaries that bound the loops of `stage`.
SetVector<Value> boundsOf(KernelSets &sets, const Footprint &footprint,
                          InstructionOp stage);

/// Makes `stage`, which is within the footprint's outer inames and `inames`,
/// run once for each element. Those of `inames` that have no domain get one.
/// Elements that may not be needed are skipped where they lie out of bounds.
LogicalResult confineStage(KernelSets &sets, const Footprint &footprint,
                           InstructionOp stage, ValueRange inames);

/// The subscripts in the temporary for one access or rule use.
class Placement {
public:
  /// `sources` tells which of the site's subscripts or arguments is behind each
  /// axis of the footprint, or is -1.
  Placement(const Footprint &footprint, const Reference &reference,
            ArrayRef<int> sources);

  /// Builds them before `site`. Fails with an error if isl gave up.
  FailureOr<SmallVector<Value>> build(KernelSets &sets, Operation *site,
                                      ValueRange arguments) const;

private:
  struct Axis {
    isl::PwAff position, base;
    int source;
  };
  SmallVector<Axis> axes;
};

} // namespace mlir::loopy

#endif

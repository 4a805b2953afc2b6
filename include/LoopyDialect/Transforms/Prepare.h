// The stages between a transformed kernel and its lowering.

#ifndef LOOPYDIALECT_TRANSFORMS_PREPARE_H
#define LOOPYDIALECT_TRANSFORMS_PREPARE_H

#include "LoopyDialect/Dialect/Loopy.h"

namespace mlir::loopy {

class Transaction;

/// What to do about a race that preparing a kernel would hide. Only a copy that
/// is never run may ignore it.
enum class Races { Refuse, Ignore };

/// Settles what the user left open: inlines calls, expands rules, assigns
/// `l.auto` axes, realizes reductions, gives each temporary an address space
/// and gives private ones an axis for each lane iname. A second run changes
/// nothing.
LogicalResult prepareKernel(KernelOp kernel, Races races = Races::Refuse);

/// Gives a prepared kernel its `loopy.schedule`, with local barriers, unless it
/// has one. It does not look for races, so statistics work on a kernel that
/// lowering would refuse.
LogicalResult linearize(KernelOp kernel);

/// Prepares, checks and linearizes a kernel. Lowering starts with this.
LogicalResult finalizeKernel(KernelOp kernel);

/// The first two as steps of a transaction. This `linearize` also prepares.
LogicalResult prepareKernel(Transaction &edit);
LogicalResult linearize(Transaction &edit);

} // namespace mlir::loopy

#endif

// The transformations of instructions. Each is a step of its transaction, and
// does what the pass of its name does.

#ifndef LOOPYDIALECT_TRANSFORMS_INSTRUCTIONS_H
#define LOOPYDIALECT_TRANSFORMS_INSTRUCTIONS_H

#include "LoopyDialect/Transforms/Transaction.h"

namespace mlir::loopy {

using Instructions = ArrayRef<InstructionOp>;

LogicalResult tagInstructions(Transaction &edit, Instructions instructions,
                              StringRef tag);
LogicalResult setInstructionPriority(Transaction &edit,
                                     Instructions instructions,
                                     int64_t priority);
LogicalResult removeInstructions(Transaction &edit, Instructions instructions);

LogicalResult addDependency(Transaction &edit, Instructions later,
                            Instructions earlier);

struct Nosync {
  /// The memory that is meant; by default both kinds.
  std::optional<Scope> scope;
  bool isBidirectional = false;
  /// Whether to mark pairs that have no dependency and no conflict of groups.
  bool force = false;
};

/// Gives how many instructions it marked.
FailureOr<size_t> addNosync(Transaction &edit, Instructions sources,
                            Instructions sinks, const Nosync &how = {});

struct Barrier {
  Scope scope = Scope::Global;
  std::optional<Scope> memory;
  SmallVector<Value> within;
  std::string id;
  SmallVector<std::string> tags;
};

/// One of the two sides may be empty.
FailureOr<InstructionOp> addBarrier(Transaction &edit, Instructions before,
                                    Instructions after,
                                    const Barrier &how = {});

LogicalResult addInamesToInsn(Transaction &edit, ValueRange inames,
                              Instructions instructions);
LogicalResult removeInamesFromInsn(Transaction &edit, ValueRange inames,
                                   Instructions instructions);
/// Without `within`, it changes all instructions.
LogicalResult addInamesForUnusedHwAxes(Transaction &edit,
                                       Instructions within = {});

LogicalResult markPartial(Transaction &edit, Instructions instructions);

LogicalResult claimStores(Transaction &edit, VariableOp array, Value iname);

} // namespace mlir::loopy

#endif

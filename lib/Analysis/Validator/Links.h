// Pairs the instructions, instances and accesses of two versions of a kernel.

#ifndef LOOPY_LIB_ANALYSIS_VALIDATOR_LINKS_H
#define LOOPY_LIB_ANALYSIS_VALIDATOR_LINKS_H

#include "LoopyDialect/Analysis/Validator.h"
#include "LoopyDialect/Dialect/Names.h"
#include <deque>
#include <map>

namespace mlir::loopy {

/// How the inames of an old statement follow from those of the new one.
struct Link {
  struct Definition {
    /// The new loops that run in its order, or none.
    SmallVector<Value, 2> parts;
    /// Null if it is not known.
    isl::PwAff value;
    /// Whether the new statement has no counterpart of it.
    bool isDropped = false;
  };

  const Definition &definitionOf(Value old) const {
    return definitions[llvm::find(oldInames, old) - oldInames.begin()];
  }

  SmallVector<Value> oldInames, newInames;
  /// The new loops that repeat the instruction.
  SmallVector<Value, 1> addedInames;
  SmallVector<Definition, 4> definitions;
  /// Whether the instruction is neither repeated nor hoisted.
  bool isOneToOne = true;
  /// Whether a declared replacement made it, which keeps the points.
  bool isReplaced = false;
};

class Links {
public:
  Links(Execution &old, Execution &now, const Changes &changes);

  /// Each is null if the new kernel has none.
  InstructionOp imageOf(InstructionOp old) const;
  VariableOp imageOf(VariableOp old) const;
  const Access *imageOf(const Access &old);
  /// The counterpart in the new version of a handle in the changes.
  Value bind(Value edited) const;

  /// For a statement of an instruction that has an image.
  const Link &linkOf(InstructionOp old, ValueRange inames);
  const Link &linkOf(const Access &old) {
    return linkOf(old.instruction, old.getInames());
  }
  /// When `old` happens in the new version, or would if it were still there.
  Event eventOf(const Access &old);

  /// The pairs of an old instance and a new one, both as `copy`.
  isl::Set relation(const Link &link, unsigned copy);
  /// `set` in the old inames, without those that were dropped.
  isl::Set toOld(const isl::Set &set, const Link &link, unsigned copy);
  isl::Set withoutDropped(const isl::Set &set, const Link &link, unsigned copy);

private:
  Link::Definition define(Value old, ArrayRef<Value> loops, Link &link);
  isl::PwAff bind(const isl::PwAff &function);
  void pairAccesses(InstructionOp old, InstructionOp image);

  Execution &old, &now;
  const Changes &changes;
  KernelNames names;
  DenseMap<Operation *, SmallVector<Value>> newLoops;
  std::map<SmallVector<void *>, Link> links;
  DenseSet<Operation *> paired;
  DenseMap<const Access *, const Access *> images;
};

/// Whether `access` has `stagedMark`.
bool isStaged(const Access &access);

} // namespace mlir::loopy

#endif

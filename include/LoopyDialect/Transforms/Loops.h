// The transformations of loops. Each is a step of its transaction, and does
// what the pass of its name does. An empty `within` stands for all
// instructions, and an empty name for the default one.

#ifndef LOOPYDIALECT_TRANSFORMS_LOOPS_H
#define LOOPYDIALECT_TRANSFORMS_LOOPS_H

#include "LoopyDialect/Transforms/Transaction.h"

namespace mlir::loopy {

struct Halves {
  InameOp outer, inner;
};

struct Division {
  /// By default each half has the tag of the whole.
  std::optional<Tag> outerTag, innerTag;
  std::string outerName, innerName;
  /// How many first and last iterations of the outer half get their own code.
  SmallVector<int64_t, 2> slabs;
  bool refusesTagged = true;
  SmallVector<InstructionOp> within;
};

FailureOr<Halves> splitIname(Transaction &edit, Value iname,
                             int64_t innerLength, const Division &how = {});
FailureOr<Halves> chunkIname(Transaction &edit, Value iname, int64_t count,
                             const Division &how = {});

/// The tags take effect together. Only `l.auto` is replaced without `force`.
LogicalResult tagInames(Transaction &edit, ArrayRef<std::pair<Value, Tag>> tags,
                        bool force = false);
inline LogicalResult tagIname(Transaction &edit, Value iname, Tag tag) {
  return tagInames(edit, {{iname, tag}});
}
LogicalResult untagInames(Transaction &edit, ValueRange inames);

/// `inames` are outermost first.
FailureOr<PriorityOp> prioritizeLoops(Transaction &edit, ValueRange inames);

/// The last of `inames` is the fastest.
FailureOr<InameOp> joinInames(Transaction &edit, ValueRange inames,
                              StringRef name = "", Tag tag = {},
                              ArrayRef<InstructionOp> within = {});

/// `map` is in isl syntax, and names the inames. Gives the new ones as they
/// nest.
FailureOr<SmallVector<Value>> mapDomain(Transaction &edit, StringRef map);

/// `names` and `tags` are empty, or have one entry for each iname.
FailureOr<SmallVector<Value>> duplicateInames(Transaction &edit,
                                              ValueRange inames,
                                              ArrayRef<InstructionOp> within,
                                              ArrayRef<std::string> names = {},
                                              ArrayRef<Tag> tags = {});

struct Renaming {
  SmallVector<InstructionOp> within;
  bool keepsTag = true;
  /// Whether statements may run over other points once two loops are one.
  bool mayChangePoints = false;
};

FailureOr<InameOp> renameIname(Transaction &edit, Value iname, StringRef name,
                               const Renaming &how = {});
/// Moves the statements of `iname` into the loop `target`.
LogicalResult fuseInames(Transaction &edit, Value iname, Value target,
                         const Renaming &how = {});

/// Without `candidates`, it considers all inames.
LogicalResult removeUnusedInames(Transaction &edit, ValueRange candidates = {});

/// Without `temporaries`, each changes all that fit. Each gives those it
/// changed.
FailureOr<SmallVector<VariableOp>>
privatizeTemporaries(Transaction &edit, ValueRange inames,
                     ArrayRef<VariableOp> temporaries = {});
FailureOr<SmallVector<VariableOp>>
unprivatizeTemporaries(Transaction &edit, ValueRange inames,
                       ArrayRef<VariableOp> temporaries = {});

struct Blocking {
  /// The loops of one nest; by default the outer loops of each nest.
  SmallVector<Value> inames;
  /// For all loops or for each, the size at each level, outermost first. A
  /// missing size becomes an argument.
  SmallVector<SmallVector<std::optional<int64_t>>, 1> sizes;
  bool includesInnermost = false, isParallel = true;
};

/// Gives the new inames.
FailureOr<SmallVector<Value>> blockLoops(Transaction &edit,
                                         const Blocking &how);

/// Each value is a literal as kernel files write it.
LogicalResult fixParameters(Transaction &edit,
                            ArrayRef<std::pair<VariableOp, std::string>> values,
                            ArrayRef<InstructionOp> within = {});

/// `constraints` are in isl syntax, and name scalar arguments.
LogicalResult assume(Transaction &edit, StringRef constraints);

/// Gives the iname of each version, with that of the instructions themselves
/// last.
FailureOr<SmallVector<Value>> addVersions(Transaction &edit,
                                          ArrayRef<std::string> conditions,
                                          ArrayRef<InstructionOp> within = {},
                                          ValueRange outer = {});

/// `count` is a number, or the name of an argument that may be new.
FailureOr<InameOp> toBatched(Transaction &edit, StringRef count,
                             ArrayRef<VariableOp> varying,
                             StringRef name = "ibatch",
                             bool isSequential = false);

} // namespace mlir::loopy

#endif

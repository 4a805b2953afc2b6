// The transformations that keep values in temporaries, or recompute them from
// rules. Each is a step of its transaction, and does what the pass of its name
// does.

#ifndef LOOPYDIALECT_TRANSFORMS_REUSE_H
#define LOOPYDIALECT_TRANSFORMS_REUSE_H

#include "LoopyDialect/Transforms/Transaction.h"

namespace mlir::loopy {

/// Where a transformation applies. Each part that is empty admits all.
struct Places {
  SmallVector<InstructionOp> instructions;
  /// A stack match, such as `id:x > id:rule`.
  std::string stack;
};

/// What prefetches, precomputations and buffers have in common.
struct Staging {
  /// The inames whose values the temporary covers.
  SmallVector<Value> sweep;
  /// Without one, the address space follows from the subscripts.
  std::optional<AddressSpace> space;
  /// The tag of the new inames.
  Tag tag;
  bool isBoundingBox = false;
  Places within;
};

struct Precomputing : Staging {
  /// The inames around the computation; by default those that it depends on.
  std::optional<SmallVector<Value>> outer;
  /// Only the uses or reads that carry all of these tags.
  SmallVector<std::string> useTags;
  /// Uses or elements that give the footprint, as `f(i + 1)` or `a[e, :]`.
  SmallVector<std::string> footprint;
  /// The temporary and the inames may exist already.
  std::string temporaryName, instructionId, ruleName;
  SmallVector<std::string> inameNames;
  /// The temporary's axes, and their tags, by the name of an iname or by the
  /// name or number of a parameter.
  SmallVector<std::string> storageAxes;
  SmallVector<std::pair<std::string, Tag>> axisTags;
  Type dtype;
};

/// An instruction that fills or drains a temporary, with an iname for each
/// axis.
struct Stage {
  InstructionOp instruction;
  SmallVector<Value> inames;
};

struct Staged {
  VariableOp temporary;
  /// Only a buffer that is written back has a drain.
  Stage fill, drain;
};

/// `rule` stands for all of its versions.
FailureOr<Staged> precompute(Transaction &edit, RuleOp rule,
                             const Precomputing &how);
FailureOr<Staged> addPrefetch(Transaction &edit, VariableOp array,
                              const Precomputing &how);
/// `init` may use `base`, and `store` also `buffer`. An empty `store` writes
/// nothing back.
FailureOr<Staged> bufferArray(Transaction &edit, VariableOp array,
                              const Staging &how, StringRef init = "base",
                              StringRef store = "buffer");

/// Each gives the versions of the new rules.
FailureOr<SmallVector<RuleOp>> extractSubst(Transaction &edit, StringRef name,
                                            StringRef pattern,
                                            ArrayRef<std::string> parameters,
                                            const Places &within = {});
FailureOr<SmallVector<RuleOp>>
assignmentToSubst(Transaction &edit, VariableOp variable, ValueRange extra = {},
                  const Places &within = {}, bool keepsArgument = false);

LogicalResult expandSubst(Transaction &edit, const Places &within = {});
/// `varyByAxes` holds names or numbers of axes.
LogicalResult
collectCommonFactorsOnIncrement(Transaction &edit, VariableOp temporary,
                                ArrayRef<std::string> varyByAxes = {});
LogicalResult foldConstants(Transaction &edit);
LogicalResult simplifyIndices(Transaction &edit);

/// Gives the instructions that fill the first half before the loop.
FailureOr<SmallVector<InstructionOp>>
pipelinePrefetch(Transaction &edit, ArrayRef<VariableOp> temporaries,
                 Value loop);

} // namespace mlir::loopy

#endif

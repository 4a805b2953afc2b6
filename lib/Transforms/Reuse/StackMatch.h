// Selects a place by its instruction and by the rule uses that lead to it.

#ifndef LOOPY_TRANSFORMS_REUSE_STACKMATCH_H
#define LOOPY_TRANSFORMS_REUSE_STACKMATCH_H

#include "LoopyDialect/Analysis/Match.h"

namespace mlir::loopy {

/// Queries joined by `>`. The first is for the instruction and each further one
/// for the next rule use, whose id is the rule's name. `...` stands for any
/// number of levels, and a final `$` allows no deeper ones.
class StackMatch {
public:
  /// Reports a malformed query as an error at `loc`.
  static FailureOr<StackMatch> parse(StringRef text, Location loc);

  /// Whether any place in `instruction` can match.
  bool admits(InstructionOp instruction) const;
  /// Whether `admits` is all that there is to test.
  bool ignoresRules() const { return levels.size() <= 1 && !isAnchored; }
  /// `stack` lists the rule uses from the instruction inwards.
  bool matches(InstructionOp instruction, ArrayRef<ApplyOp> stack) const;

private:
  /// An empty entry is `...`.
  SmallVector<std::optional<Match>, 1> levels;
  bool isAnchored = false;
};

/// Whether `within` is malformed or admits an instruction of `kernel`.
bool hasStackMatch(KernelOp kernel, StringRef within);

} // namespace mlir::loopy

#endif

// The match language, which selects instructions: `id:x* and not writes:a`.

#ifndef LOOPYDIALECT_ANALYSIS_MATCH_H
#define LOOPYDIALECT_ANALYSIS_MATCH_H

#include "LoopyDialect/Dialect/Loopy.h"

namespace mlir::loopy {

/// Whether `name` fits a pattern with `*`, `?` and `[...]`.
bool matchesGlob(StringRef pattern, StringRef name);

/// A parsed query. Its atoms are `id:`, `tag:`, `iname:`, `reads:`, `writes:`
/// and `in_kernel:` with a glob, combined by `not`, `and`, `or` and
/// parentheses. The empty query matches everything.
class Match {
public:
  /// Reports a malformed query as an error at `loc`.
  static FailureOr<Match> parse(StringRef text, Location loc);

  bool matches(InstructionOp instruction) const;

private:
  class Parser;
  enum class Kind { Id, Tag, Iname, Reads, Writes, Kernel, Not, And, Or };
  struct Step {
    Kind kind;
    std::string pattern;
  };
  static bool matchesAtom(const Step &atom, InstructionOp instruction);

  /// In postfix order.
  SmallVector<Step> steps;
};

/// The instructions of `kernel` that `query` matches, in kernel order. It is an
/// error if the query is malformed, or is not empty and matches nothing.
FailureOr<SmallVector<InstructionOp>> selectInstructions(KernelOp kernel,
                                                         StringRef query);

} // namespace mlir::loopy

#endif

// The one proof that a schedule keeps a kernel's result.
//
// Each edit is compared with the kernel before it, so the flow at the end of a
// schedule is that of the kernel as written. Lowering then shows that the
// machine's memory gives that flow, and that there is no race.

#ifndef LOOPYDIALECT_ANALYSIS_VALIDATOR_H
#define LOOPYDIALECT_ANALYSIS_VALIDATOR_H

#include "LoopyDialect/Analysis/Execution.h"

namespace mlir::loopy {

/// Marks, during one edit, the accesses that it has sent to a staged temporary.
constexpr StringLiteral stagedMark = "loopy.staged";

/// On an iname or a temporary: the pass that last changed its tag or its space.
constexpr StringLiteral changedByMark = "loopy.changed_by";

/// What an edit tells the validator: which instance of the new kernel does the
/// work of which old one. Anything that it does not mention keeps its name and
/// its values. The handles are those of the edited kernel.
struct Changes {
  /// `old` is gone, and runs as the nested loops `parts` do. Its `value` in
  /// terms of them is null if that is not affine.
  void split(Value old, ValueRange parts, const isl::PwAff &value);
  /// `old` is gone, and has `value` in the new inames, in any order.
  void map(Value old, const isl::PwAff &value);
  /// Some statements, or all, have left `old` for `now`.
  void move(Value old, Value now);
  /// The variable or iname that was called `old` is `now`.
  void rename(StringRef old, Value now) { names[old] = now; }

  /// The accesses given to `stage` use `temporary` in the place of what `fill`
  /// reads and `drain` writes, in the same iteration of `outer`.
  struct Staging {
    VariableOp temporary;
    InstructionOp fill, drain;
    SmallVector<Value> outer;
    /// The marked reads are about to compute what `fill` does. They may have
    /// its value from any iteration that agrees on `outer`.
    bool isRecomputed = false;
    /// The array whose stores go to `temporary`, if any do.
    VariableOp buffered;
  };
  SmallVector<Staging, 1> stagings;
  /// Marks `access` as one of staging number `index`.
  static void stage(Operation *access, size_t index = 0);

  /// Temporaries whose accesses the edit has built anew, and answers for.
  SmallVector<VariableOp, 1> rebuilt;
  /// Statements make reads that other statements made before.
  bool movesReads = false;
  /// Statements are meant to run over other points.
  bool changesPoints = false;
  /// Reductions are nested anew, with the same terms and the same ties.
  bool regroupsReductions = false;

  struct Iname {
    std::string name;
    SmallVector<Value> parts;
    isl::PwAff value;
    bool isGone;
  };
  SmallVector<Iname, 2> inames;
  llvm::StringMap<Value> names;
};

/// Why an edit may change the result.
struct Violation {
  Location loc;
  /// Such as "'b' at i = 0 would read x[1] before 'a' at i = 1 writes it".
  std::string text;
  /// Whether no data and no limit of isl stands between it and a proof.
  bool isCertain = true;
  /// The storage whose flow it is, if any.
  StringAttr storage;
  /// The other instruction, if there is one.
  std::optional<std::pair<Location, std::string>> other;
};

/// Compares two versions of a kernel, which have no rules and no calls.
std::optional<Violation> compareFlow(KernelOp before, KernelOp after,
                                     const Changes &changes);

/// Refuses a prepared and linearized kernel in which a value would have to pass
/// between the copies of a private or local temporary.
LogicalResult checkCopies(Execution &execution);

/// Refuses a read of a temporary that nothing has written. Gives the reads that
/// may find no value, as data decides, or that nothing depends on.
FailureOr<SmallVector<const Access *>> checkUnwritten(Execution &execution);

/// Adds a note for each of `culprits`, inames and variables, that a pass has
/// tagged or moved to another address space.
void blamePasses(InFlightDiagnostic &error, ValueRange culprits);

} // namespace mlir::loopy

#endif

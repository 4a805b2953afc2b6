// Decides whether a transformation changes what a kernel computes.

#ifndef LOOPYDIALECT_TRANSFORMS_LEGALITY_H
#define LOOPYDIALECT_TRANSFORMS_LEGALITY_H

#include "LoopyDialect/Analysis/LoopNesting.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::loopy {

/// A copy of `kernel` with its rules expanded, or null after an error. While it
/// lives it stands beside `kernel`, so that it finds the functions it calls.
OwningOpRef<KernelOp> expandedCopy(KernelOp kernel);

/// The accesses of a kernel without rules, and how values flow between them.
class Dependences {
public:
  /// Looks at `instructions`, or at all if none are given.
  explicit Dependences(KernelOp kernel,
                       ArrayRef<InstructionOp> instructions = {});

  KernelSets &getSets() { return sets; }
  LoopNesting &getNesting() { return nesting; }
  /// All accesses to the storage of `variable`.
  ArrayRef<Access> accessesTo(VariableOp variable) const;

  /// Visits each write together with each access to the same storage, itself
  /// included, until `visit` fails. Two writes come in one order only, and
  /// pairs that constant subscripts keep apart are left out.
  LogicalResult forEachPair(
      function_ref<LogicalResult(const Access &write, const Access &other)>
          visit);

  /// Whether `read` only sees what instructions that it depends on wrote in the
  /// same iteration of the loops they share. `counts` chooses among writers.
  bool isFreshlyWritten(const Access &read,
                        function_ref<bool(InstructionOp)> counts = nullptr);

  /// The loops around all accesses to a temporary, provided that no value of it
  /// passes from one of their iterations to another. Otherwise none.
  SmallVector<Value> privateLoops(VariableOp variable);

  /// Whether both belong to atomic updates, or both to plain `x = x + ...`.
  bool commute(const Access &a, const Access &b);

  /// Succeeds if `broken`, a part of `findConflicts(first, second)`, is empty.
  /// Otherwise it reports, with a witness, that `action` ("fusing 'f' and 'g'")
  /// changes the result because `second` would then come before `first`.
  LogicalResult refuseReversal(const Twine &action, const Access &first,
                               const Access &second, const Estimate &broken);

private:
  bool isIncrement(const Access &access);
  isl::Set surelyWritten(const Access &write, const Access &read);

  KernelSets sets;
  LoopNesting nesting;
  llvm::MapVector<StringAttr, SmallVector<Access>> accesses;
  DenseMap<StringAttr, SmallVector<Value>> knownPrivateLoops;
};

/// An iname that an edit takes from some statements, and its value in terms of
/// the inames and scalar arguments, `symbols`, that they have afterwards.
struct FormerIname {
  std::string name;
  AffineExpr value;
  SmallVector<std::string> symbols;
  /// If `value` is null: an isl function whose parameters are the symbols.
  std::string function;

  /// `from` is now called `to`.
  static FormerIname renamed(Value from, Value to);
  /// The iname called `name` now has the value of `function`.
  static FormerIname computed(StringRef name, const isl::PwAff &function);
};
using FormerInames = SmallVector<FormerIname>;

/// Runs `edit`, which may change loops, priorities and dependencies but keeps
/// each instruction's id and accesses, and lists the inames that it replaces.
/// If it fails, or reverses two dependent instances, the kernel is restored
/// (so handles into it dangle), and the error names `action`.
LogicalResult
editKeepingOrder(KernelOp kernel, const Twine &action,
                 function_ref<LogicalResult(FormerInames &)> edit);

/// Succeeds if it makes no difference whether `instructions` run once or in
/// every iteration of `inames`. They may be within those already.
LogicalResult checkRepeatable(KernelOp kernel,
                              ArrayRef<InstructionOp> instructions,
                              ValueRange inames, const Twine &action);

/// Refuses `action` if `instruction`, which runs over the points `before` of
/// `inames`, would run over other points `after`. If they differ only where a
/// whole domain is empty, that is a warning.
LogicalResult checkSamePoints(KernelSets &sets, InstructionOp instruction,
                              ValueRange inames, const isl::Set &before,
                              const isl::Set &after, const Twine &action);

/// The address space that `write` gives its variable with the present tags.
AddressSpace spaceImpliedBy(const Access &write);

} // namespace mlir::loopy

#endif

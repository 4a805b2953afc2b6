// Which loops carry dependences, for those who choose a schedule.

#ifndef LOOPYDIALECT_ANALYSIS_LOOPSURVEY_H
#define LOOPYDIALECT_ANALYSIS_LOOPSURVEY_H

#include "LoopyDialect/Analysis/Validator.h"
#include "LoopyDialect/Dialect/Names.h"
#include "mlir/IR/OwningOpRef.h"

namespace mlir::loopy {

/// A copy of `kernel` with its rules expanded, or null after an error. While it
/// lives it stands in `module`, or else beside `kernel`, so that it finds the
/// functions it calls.
OwningOpRef<KernelOp> expandedCopy(KernelOp kernel, Block *module = nullptr);

/// For each instruction, the most global barriers on a chain of dependencies
/// that leads to it. Instructions with the same number share a launch.
DenseMap<Operation *, unsigned> numberLaunches(KernelSets &sets);

/// Two accesses, and the pairs of their instances that touch one element.
struct Dependence {
  Access first, second;
  Estimate pairs;
};

/// The dependences of a kernel at one time. It works on a copy, so all its
/// inames and instructions are the copy's, and it outlasts edits.
class LoopSurvey {
public:
  /// Null after an error.
  static std::unique_ptr<LoopSurvey> create(KernelOp kernel);
  explicit LoopSurvey(OwningOpRef<KernelOp> expanded);

  KernelOp getKernel() { return *copy; }
  SmallVector<Value> findInames(ArrayRef<std::string> inames) const;
  /// The instructions within `iname`, in kernel order.
  SmallVector<InstructionOp> instructionsIn(Value iname);
  /// The sequential loops around `instruction`, outermost first.
  SmallVector<Value> nestOf(InstructionOp instruction);

  /// A conflict that forbids running `iname` on a hardware axis, with a launch
  /// for each iteration of `enclosing`.
  std::optional<Dependence> findCarried(Value iname, ValueRange enclosing);

  /// A dependence in one iteration of `enclosing` that runs forwards in the
  /// nested loops `band`, but backwards along `iname`, which is one of them.
  std::optional<Dependence> findBackward(Value iname, ValueRange band,
                                         ValueRange enclosing);

  /// Whether each iteration of `iname` can have a private `variable`.
  bool canHaveCopies(VariableOp variable, Value iname);

  /// Refuses the accesses that are proved to leave their arrays.
  LogicalResult checkBounds();

  /// Says that `dependence` would be reversed.
  Violation describe(const Dependence &dependence);
  /// Names two instances of it.
  std::string describeCarried(const Dependence &dependence);

private:
  OwningOpRef<KernelOp> copy;

public:
  KernelNames names;
  Execution flow;
  DenseMap<Operation *, unsigned> launches;
};

SmallVector<std::string> namesOf(ValueRange values);

/// Whether an instruction of `kernel` uses a hardware axis.
bool hasHardwareAxes(KernelOp kernel);

} // namespace mlir::loopy

#endif

// Finds loops whose iterations are independent, and gives them launches.

#ifndef LOOPY_LIB_TRANSFORMS_LOOPS_PARALLELISM_H
#define LOOPY_LIB_TRANSFORMS_LOOPS_PARALLELISM_H

#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/Legality.h"
#include "LoopyDialect/Transforms/LoopPasses.h"

namespace mlir::loopy {

/// Two accesses, and the pairs of their instances that touch one element.
struct Conflict {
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
  std::optional<Conflict> findCarried(Value iname, ValueRange enclosing);

  /// A dependence in one iteration of `enclosing` that runs forwards in the
  /// nested loops `band`, but backwards along `iname`, which is one of them.
  std::optional<Conflict> findBackward(Value iname, ValueRange band,
                                       ValueRange enclosing);

  /// Whether each iteration of `iname` can have a private `variable`.
  bool canHaveCopies(VariableOp variable, Value iname);

private:
  OwningOpRef<KernelOp> copy;

public:
  KernelNames names;
  Dependences flow;
  DenseMap<Operation *, unsigned> launches;
};

SmallVector<std::string> namesOf(ValueRange values);

/// Whether an instruction of `kernel` uses a hardware axis.
bool hasHardwareAxes(KernelOp kernel);

/// Gives the instructions within `inames` a launch of their own in each
/// iteration of `enclosing`, and calls `edit` to put them on hardware axes. If
/// the result could not be lowered, it restores the kernel and reports nothing.
LogicalResult tryInParallel(KernelOp kernel, ArrayRef<std::string> inames,
                            ArrayRef<std::string> enclosing,
                            function_ref<LogicalResult()> edit);

/// Does what --split-iname does without an iname.
LogicalResult splitParallelIname(KernelOp kernel,
                                 const SplitInameOptions &options);

} // namespace mlir::loopy

#endif

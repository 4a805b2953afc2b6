// What handles point at, and how they outlast a transformation.

#ifndef LOOPY_LIB_TRANSFORMOPS_HANDLES_H
#define LOOPY_LIB_TRANSFORMOPS_HANDLES_H

#include "LoopyDialect/Dialect/Loopy.h"
#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"

namespace mlir::loopy {

/// The name of a kernel, iname, instruction, variable or rule. It is null for
/// any other op.
StringAttr nameOfPart(Operation *op);

/// `iname` for `!transform.op<"loopy.iname">`, and likewise for the other ops
/// that have names. It is empty for any other type.
StringRef kindOfHandle(Type type);

/// Checks that `kindOfHandle` knows each result of `op`.
LogicalResult verifyResultKinds(Operation *op);

/// `root` if it is a kernel, or else the kernels that stand in it.
SmallVector<KernelOp> kernelsOf(Operation *root);

/// Checks that `targets` holds kernels and modules, and at least one.
LogicalResult checkTargets(ArrayRef<Operation *> targets, Location loc);

/// Runs `action`. If it fails, its errors become a silenceable failure at
/// `loc`, with a note at the place that they were about.
DiagnosedSilenceableFailure
runSilenceably(Location loc, function_ref<LogicalResult()> action);

/// Transformations erase and rebuild ops without telling a listener. For as
/// long as this lives, handles into the kernels of `module` point at stand-ins.
/// Then each gets the op that has its name, or loses its entry if none has.
class HandleKeeper : transform::TransformState::Extension {
public:
  HandleKeeper(transform::TransformState &state, ModuleOp module);
  ~HandleKeeper() override;

  /// The kernels and parts whose names are new, in the order of the module.
  SmallVector<Operation *> findCreated();

private:
  /// The kernel's name, the kind of op, its name, and which of the rules of
  /// that name it is.
  using Key = std::tuple<StringAttr, OperationName, StringAttr, unsigned>;
  void forEachPart(function_ref<void(const Key &, Operation *)> visit);

  ModuleOp module;
  DenseSet<Key> known;
  DenseMap<Key, OwningOpRef<ModuleOp>> standIns;
};

} // namespace mlir::loopy

#endif

// Moves an op of ordinary code into a kernel.

#ifndef LOOPY_CONVERSION_TOLOOPY_OUTLINER_H
#define LOOPY_CONVERSION_TOLOOPY_OUTLINER_H

#include "LoopyDialect/Dialect/Names.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::loopy {

/// Builds a kernel that does what `source` does. The values that `source` takes
/// from the code around it, the host, become arguments. Nothing changes in the
/// host before `finish`.
class Outliner {
public:
  explicit Outliner(Operation *source);

  KernelOp getKernel() const { return *kernel; }
  /// Appends to the kernel.
  OpBuilder atEnd() const {
    return OpBuilder::atBlockEnd(getKernel().getBody());
  }
  /// `prefix0`, then `prefix1`, and so on.
  std::string nextName(StringRef prefix);
  bool isFromHost(Value value) const;

  /// Says in a remark why `source` stays.
  LogicalResult refuse(Location culprit, const Twine &why);
  /// Refuses unless kernels have values, or arrays, of this type.
  LogicalResult checkType(Location loc, Type type);
  /// Refuses unless `copy` can handle `op`, leaving aside what it holds.
  LogicalResult checkExpression(Operation *op);

  /// A scalar variable that can hold values of `type`.
  VariableOp addScalar(const Twine &name, Role role, Type type);
  static Value loadScalar(OpBuilder &builder, Location loc, VariableOp variable,
                          Type type);
  static void storeScalar(OpBuilder &builder, Location loc, Value value,
                          VariableOp variable);

  /// The scalar argument that holds the size of `memref` along `axis`.
  VariableOp extentOf(Value memref, unsigned axis);
  /// Makes the argument `extent` stand for that size, unless one does already.
  void setExtent(Value memref, unsigned axis, VariableOp extent);
  /// The argument for a memref of the host, or else a temporary.
  VariableOp arrayFor(Value memref);

  /// What `mapping` has for `value`, or else the host's value.
  Value lookup(OpBuilder &builder, Value value, IRMapping &mapping);
  SmallVector<Value> apply(OpBuilder &builder, Location loc, AffineMap map,
                           ValueRange operands, IRMapping &mapping);
  /// Copies an expression op into an instruction, and maps its results.
  void copy(OpBuilder &builder, Operation *op, IRMapping &mapping);

  /// Checks the kernel, adds it to `symbols`, and invokes it in the place of
  /// `source`, whose results are the final values of the scalars `results`.
  FailureOr<KernelOp> finish(SymbolTable &symbols, const Twine &name,
                             ArrayRef<VariableOp> results = {});

private:
  using HostValue = std::function<Value(OpBuilder &)>;

  VariableOp addArgument(const Twine &name, Type type, HostValue value);
  Layout layoutOf(Value memref, StringRef name);
  void settleRoles();
  LogicalResult checkOverlap();
  LogicalResult checkLowering();

  Operation *source;
  OwningOpRef<KernelOp> kernel;
  llvm::StringMap<unsigned> counts;
  DenseMap<Operation *, HostValue> hostValues;
  DenseMap<Value, VariableOp> scalars;
  llvm::MapVector<Value, VariableOp> arrays;
  DenseMap<std::pair<Value, unsigned>, VariableOp> extents;
};

/// The memref that `op` reads, if it is an `affine.load` or a `memref.load`.
Value loadedMemRef(Operation *op);

/// Offers each op in the module's functions to `convert`, outermost first, with
/// its function's name. It gives a kernel if it has replaced the op.
SmallVector<KernelOp> convertToKernels(
    ModuleOp module,
    function_ref<FailureOr<KernelOp>(Operation *, StringRef, SymbolTable &)>
        convert);

/// Makes each instruction depend on the earlier ones that it conflicts with.
void addDependenciesAsWritten(KernelOp kernel);

} // namespace mlir::loopy

#endif

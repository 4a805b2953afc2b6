// Builds a kernel from C++.
//
//   KernelBuilder b(module, loc, "double");
//   VariableOp n = b.scalar("n", i32);
//   VariableOp x = b.array("x", Role::InOut, f32, {b.size(n)});
//   Value i = b.domain("[n] -> { [i] : 0 <= i < n }")[0];
//   b.instruction("twice", {i}, [&] {
//     b.store(arith::AddFOp::create(b, b.load(x, i), b.load(x, i)), x, i);
//   });
//   FailureOr<KernelOp> kernel = b.finish();

#ifndef LOOPYDIALECT_DIALECT_KERNELBUILDER_H
#define LOOPYDIALECT_DIALECT_KERNELBUILDER_H

#include "LoopyDialect/Dialect/Loopy.h"

namespace mlir::loopy {

/// A builder that stands in a new kernel, so any op can be created with it. A
/// mistake is reported as a diagnostic, and makes `finish` fail.
class KernelBuilder : public ImplicitLocOpBuilder {
public:
  KernelBuilder(ModuleOp module, Location loc, StringRef name);

  /// Arguments are in the order of these calls.
  VariableOp scalar(StringRef name, Type dtype);
  /// An array in C order, or with no extents a single element.
  VariableOp array(StringRef name, Role role, Type dtype,
                   ArrayRef<AffineExpr> extents = {});
  /// An integer scalar argument, or a number, for use in extents.
  AffineExpr size(VariableOp scalar) { return sizes.symbolFor(scalar); }
  AffineExpr size(int64_t number) { return getAffineConstantExpr(number); }

  /// Adds a domain in isl notation, and returns an iname for each dimension.
  /// Its parameters name earlier scalars and inames. Empty after a mistake.
  SmallVector<Value> domain(StringRef set);
  /// Adds a fact such as `[n] -> { : n >= 1 }`.
  void assume(StringRef set);

  /// Adds an instruction, and calls `body` with the builder inside it.
  InstructionOp instruction(StringRef id, ValueRange within,
                            function_ref<void()> body, ValueRange after = {});
  Value load(VariableOp variable, ValueRange indices = {});
  void store(Value value, VariableOp variable, ValueRange indices = {});
  /// Combines what `term` builds over `inames`, by a kind with one result.
  Value reduce(ReductionKind kind, ValueRange inames,
               function_ref<Value()> term);

  /// Verifies the kernel. If all is well it stays in the module.
  FailureOr<KernelOp> finish();

private:
  struct BoundSet {
    SetAttr set;
    SmallVector<Value> outer, scalars;
    SmallVector<std::string> dimensions;
  };
  FailureOr<BoundSet> bind(StringRef text);

  OwningOpRef<KernelOp> kernel;
  /// The scalars and inames by name.
  llvm::StringMap<Value> named;
  Layout sizes;
  bool hasFailed = false;
};

} // namespace mlir::loopy

#endif

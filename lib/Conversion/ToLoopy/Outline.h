// Replaces some ops of ordinary code by a kernel and its invocation.

#ifndef LOOPY_LIB_CONVERSION_TOLOOPY_OUTLINE_H
#define LOOPY_LIB_CONVERSION_TOLOOPY_OUTLINE_H

#include "Converter.h"

namespace mlir::loopy {

/// Converts and checks. A read of undefined elements gets a second try, in
/// which they are zeros. `prepare` runs before the ops are converted and
/// `conclude` after. The result holds the refusal, if there is one.
std::unique_ptr<Converter>
runConverter(ArrayRef<Operation *> ops, func::FuncOp function,
             function_ref<void(Converter &)> prepare,
             function_ref<void(Converter &)> conclude);

/// Outlines ops of the functions of one module.
class Outliner {
public:
  explicit Outliner(ModuleOp module);
  Outliner(const Outliner &) = delete;
  Outliner &operator=(const Outliner &) = delete;
  /// Erases what only the outlined ops had used.
  ~Outliner();

  /// Replaces `ops` by a private kernel `FUNCTION_SUFFIX`, whose first arrays
  /// are those of `principal`. Other ops between them must not need their
  /// results.
  std::optional<Refusal> outline(ArrayRef<Operation *> ops, StringRef suffix,
                                 Operation *principal = nullptr);

  SmallVector<KernelOp> kernels;

private:
  SymbolTable symbols;
  SetVector<Operation *> leftovers;
};

void loadLoweredDialects(MLIRContext *context);

/// Says in a remark why `op` stays.
void reportRefusal(Operation *op, const Refusal &refusal);

} // namespace mlir::loopy

#endif

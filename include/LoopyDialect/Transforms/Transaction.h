// Edits of one kernel that are proved one by one, and kept or undone together.
//
//   Transaction edit(kernel);
//   FailureOr<Halves> halves = splitIname(edit, i, 128);
//   if (failed(halves) || failed(tagIname(edit, halves->inner, Tag::local(0))))
//     return failure();
//   return edit.commit();

#ifndef LOOPYDIALECT_TRANSFORMS_TRANSACTION_H
#define LOOPYDIALECT_TRANSFORMS_TRANSACTION_H

#include "LoopyDialect/Analysis/Validator.h"
#include "LoopyDialect/Dialect/Checkpoint.h"
#include "llvm/ADT/FunctionExtras.h"

namespace mlir::loopy {

/// An iname's tag, or none, written without a context.
class Tag {
public:
  Tag() = default;
  Tag(TagKind kind, unsigned number = 0) : kind(kind), number(number) {}
  Tag(TagAttr attribute) {
    if (attribute)
      *this = {attribute.getKind(), attribute.getNumber()};
  }
  static Tag group(unsigned axis) { return {TagKind::Group, axis}; }
  static Tag local(unsigned axis) { return {TagKind::Local, axis}; }

  explicit operator bool() const { return kind.has_value(); }
  /// Null for no tag.
  TagAttr get(MLIRContext *context) const {
    return kind ? TagAttr::get(context, *kind, number) : TagAttr();
  }

private:
  std::optional<TagKind> kind;
  unsigned number = 0;
};

/// While it is open, the kernel must change through its steps alone. A step
/// that fails has reported an error and changed nothing. After a failed step or
/// an `undo`, each iname, variable, instruction, rule and domain is the op that
/// it was before.
class Transaction {
public:
  explicit Transaction(KernelOp kernel) : kernel(kernel) {}
  Transaction(const Transaction &) = delete;
  Transaction &operator=(const Transaction &) = delete;
  ~Transaction() { undo(); }

  KernelOp getKernel() const { return kernel; }
  MLIRContext *getContext() const { return kernel->getContext(); }
  /// Starts an error at the kernel.
  InFlightDiagnostic emitError() const {
    return mlir::emitError(kernel->getLoc());
  }

  /// Keeps the steps so far. It succeeds, and the transaction can go on.
  LogicalResult commit();
  /// Takes back the steps since the last `commit`.
  void undo();

  /// Runs `steps` without comparing: their result is the kernel's new meaning.
  LogicalResult restate(function_ref<LogicalResult()> steps);

  // What transformations are made of. `pass` is the flag that messages show.

  /// Runs `edit`, and keeps it if the validator finds the flow unchanged.
  /// `action` reads like "splitting 'i'".
  LogicalResult apply(StringRef pass, const Twine &action,
                      function_ref<LogicalResult(Changes &)> edit);
  /// Runs an edit that is meant to change the result, or that defines what the
  /// ops it replaces mean.
  LogicalResult rewrite(StringRef pass, function_ref<LogicalResult()> edit);
  /// Keeps all of `steps` or none. They must edit through steps of their own.
  LogicalResult group(StringRef pass, function_ref<LogicalResult()> steps);
  /// Takes back a change that no step has saved: one outside the kernel, or one
  /// that bears on no flow and is not worth a copy of the kernel.
  void onUndo(llvm::unique_function<void()> action) {
    present.reset();
    undoLog.push_back(std::move(action));
  }

  /// Runs `steps`, and gives the ops of one kind that they add to the kernel.
  template <typename OpTy>
  FailureOr<SmallVector<OpTy>> collect(function_ref<LogicalResult()> steps) {
    DenseSet<OpTy> known(llvm::from_range, kernel.getOps<OpTy>());
    if (failed(steps()))
      return failure();
    SmallVector<OpTy> added = kernel.list<OpTy>();
    llvm::erase_if(added, [&](OpTy op) { return known.contains(op); });
    return added;
  }

  /// Reports that `action` would change the result.
  LogicalResult refuse(const Twine &action, const Violation &violation);
  /// Compares the kernel with `before`, which has no part in its undoing.
  LogicalResult prove(KernelOp before, const Twine &action,
                      const Changes &changes);

private:
  LogicalResult change(function_ref<LogicalResult()> edit);
  void undoOutside(size_t kept);
  void markChanges(KernelOp before);

  KernelOp kernel;
  /// The kernel at the last commit, and now if no edit has come since.
  std::shared_ptr<Checkpoint> start, present;
  std::vector<llvm::unique_function<void()>> undoLog;
  StringRef runningPass;
  bool isRestating = false;
};

} // namespace mlir::loopy

#endif

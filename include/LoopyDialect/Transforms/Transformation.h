// How a pass or a transform op reaches a typed transformation.

#ifndef LOOPYDIALECT_TRANSFORMS_TRANSFORMATION_H
#define LOOPYDIALECT_TRANSFORMS_TRANSFORMATION_H

#include "LoopyDialect/Dialect/Names.h"
#include "LoopyDialect/Transforms/Transaction.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::loopy {

/// The options of one pass or op, by their flags. They are read for one kernel
/// at a time.
class Arguments {
public:
  /// One entry of a list, or a whole value.
  struct Item {
    std::string text;
    /// What it names, or what the first half of a pair does, if a handle gave
    /// it.
    Operation *part = nullptr;
  };

  void set(StringRef flag, ArrayRef<Item> items) { values[flag].assign(items); }
  void set(StringRef flag, const std::string &text);
  void set(StringRef flag, int64_t number);
  void set(StringRef flag, bool truth);
  void set(StringRef flag, ArrayRef<std::string> texts);
  void set(StringRef flag, ArrayRef<int64_t> numbers);

  /// Starts reading for `op`.
  void bind(KernelOp op);
  KernelOp getKernel() const { return kernel; }
  const KernelNames &getNames();

  /// Whether all that was read is right. The first mistake is reported, and
  /// everything read from then on is null or empty.
  explicit operator bool() const { return isValid; }
  /// Starts the error of such a mistake.
  InFlightDiagnostic reject();

  SmallVector<Item> items(StringRef flag) const;
  std::string text(StringRef flag) const;
  SmallVector<std::string> texts(StringRef flag) const;
  bool truth(StringRef flag) const { return text(flag) == "true"; }
  int64_t number(StringRef flag);
  SmallVector<int64_t> numbers(StringRef flag);

  enum Need { Required, Optional };
  InameOp iname(StringRef flag);
  /// None may be listed twice.
  SmallVector<Value> inames(StringRef flag, Need need = Required);
  VariableOp variable(StringRef flag);
  SmallVector<VariableOp> variables(StringRef flag, Need need = Required);
  /// What a match expression or an id selects; none if it is left out.
  SmallVector<InstructionOp> instructions(StringRef flag, Need need = Required);
  SmallVector<InstructionOp> select(StringRef query);
  /// It may also be `like.INAME`, `unused.g`, `unused.l`, or `for` for none.
  /// The tags in `pending` count as set.
  Tag parseTag(StringRef text, ArrayRef<std::pair<Value, Tag>> pending = {});
  Tag tag(StringRef flag) { return parseTag(text(flag)); }

  // Whether the kernel has what an option names. These report nothing.
  bool hasInames(StringRef flag);
  bool hasVariables(StringRef flag);
  bool hasMatch(StringRef flag);

  /// For a list of which each kernel may have only some. `ownItems` leaves out
  /// what `hasSome` has found in other kernels alone.
  bool hasSome(StringRef flag, function_ref<bool(KernelOp, StringRef)> has);
  SmallVector<Item> ownItems(StringRef flag,
                             function_ref<bool(KernelOp, StringRef)> has) const;

private:
  template <typename OpTy>
  SmallVector<OpTy> resolve(StringRef flag, Need need,
                            OpTy (KernelNames::*find)(StringRef) const);

  llvm::StringMap<SmallVector<Item, 1>> values;
  llvm::StringSet<> claimed;
  KernelOp kernel;
  std::optional<KernelNames> names;
  bool isValid = true;
};

/// What each `Loopy_Transformation` record `X` needs, as `XTransformation`. Its
/// pass, its transform op and its function on options all follow from that.
struct Transformation {
  /// Reads the arguments and calls the typed function.
  LogicalResult (*apply)(Transaction &, Arguments &);
  /// Whether it is meant for the arguments' kernel. By default it is.
  bool (*isFor)(Arguments &) = nullptr;
  /// Takes the place of `applyToKernels`.
  LogicalResult (*applyToModule)(ModuleOp, Arguments &) = nullptr;

  /// One that fails has changed no kernel.
  LogicalResult applyTo(KernelOp kernel, Arguments &arguments) const;
  LogicalResult applyTo(ModuleOp module, Arguments &arguments) const;
  LogicalResult applyToKernels(ModuleOp module, Arguments &arguments) const;
};

#define LOOPY_TRANSFORMATION(Name, ...)                                        \
  extern const Transformation Name##Transformation;
#include "LoopyDialect/Transforms/Transformations.h.inc"

/// The transformation with the flag `pass`, or null. `defaults` gets the
/// default values of its options.
const Transformation *findTransformation(StringRef pass, Arguments &defaults);

} // namespace mlir::loopy

#endif

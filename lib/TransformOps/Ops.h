// The classes of the `transform.loopy.*` ops.

#ifndef LOOPY_LIB_TRANSFORMOPS_OPS_H
#define LOOPY_LIB_TRANSFORMOPS_OPS_H

#include "Handles.h"
#include "mlir/Dialect/Transform/IR/TransformDialect.h"

#define GET_OP_CLASSES
#include "LoopyDialect/Transforms/TransformOps.h.inc"
#include "LoopyDialect/Transforms/Transformation.h"

namespace mlir::loopy {

/// One option of one pass, as its ODS record declares it.
struct PassOption {
  StringLiteral pass, flag, type;
  bool isList;
};

/// The options of all transformation passes, grouped by pass.
ArrayRef<PassOption> getPassOptions();

/// `split_iname` for `split-iname`: the name of an op or of its option.
std::string toSnakeCase(StringRef flag);

/// The op of every transformation pass. This one class is registered under the
/// name of each, so a new pass has an op without any code, and costs no
/// template instantiation.
///
/// The first operand is the target. The attribute `options` is a dictionary in
/// which `#transform.param_operand` stands for one of the other operands.
class PassOp
    : public Op<PassOp, OpTrait::ZeroRegions, OpTrait::VariadicResults,
                OpTrait::ZeroSuccessors, OpTrait::AtLeastNOperands<1>::Impl,
                MemoryEffectOpInterface::Trait,
                transform::TransformOpInterface::Trait> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(PassOp)
  using Op::Op;

  static constexpr StringLiteral optionsName = "options";
  /// The prefix of the names.
  static StringRef getOperationName() { return "transform.loopy."; }
  static bool classof(Operation *op) {
    return op->getName().getStringRef().starts_with(getOperationName()) &&
           !isa<MatchOp, ConvertLinalgOp>(op);
  }

  /// The flag of its pass.
  std::string getFlag();
  DictionaryAttr getOptions() {
    return (*this)->getAttrOfType<DictionaryAttr>(optionsName);
  }
  /// Null if the pass has no option called `key`, which is in snake case.
  const PassOption *findOption(StringRef key);

  static ParseResult parse(OpAsmParser &parser, OperationState &result);
  void print(OpAsmPrinter &printer);
  LogicalResult verify();
  void getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects);
  DiagnosedSilenceableFailure apply(transform::TransformRewriter &rewriter,
                                    transform::TransformResults &results,
                                    transform::TransformState &state);
};

/// Sets the options of `op` in `arguments`. Of the parts that handles hold, it
/// takes those in `kernel`, or all if that is null.
LogicalResult readOptions(PassOp op, KernelOp kernel,
                          const transform::TransformState &state,
                          Arguments &arguments);

} // namespace mlir::loopy

#endif

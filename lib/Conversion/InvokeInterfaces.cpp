// Lets upstream's bufferization and inliner handle `loopy.invoke`.

#include "LoopyDialect/Conversion/Lowering.h"
#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"
#include "mlir/Transforms/InliningUtils.h"

namespace mlir::loopy {

using namespace bufferization;

namespace {
struct InvokeBufferization
    : DstBufferizableOpInterfaceExternalModel<InvokeBufferization, InvokeOp> {
  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    auto invoke = cast<InvokeOp>(op);
    SmallVector<Value> operands = invoke.getArguments();
    for (Value &operand : operands) {
      if (!isa<TensorType>(operand.getType()))
        continue;
      FailureOr<Value> buffer = getBuffer(rewriter, operand, options, state);
      if (failed(buffer))
        return failure();
      operand = *buffer;
    }
    InvokeOp::create(rewriter, op->getLoc(), invoke.getCallee(), operands)
        .markReadOnly(state.getSymbolTables().lookupNearestSymbolFrom<KernelOp>(
            op, invoke.getCalleeAttr()));
    replaceOpWithBufferizedValues(
        rewriter, op, ArrayRef(operands).take_back(op->getNumResults()));
    return success();
  }
};

struct InvokeInliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *op, Region *, bool, IRMapping &) const final {
    return isa<InvokeOp>(op);
  }
};
} // namespace

void registerInvokeInterfaces(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, LoopyDialect *dialect) {
    InvokeOp::attachInterface<InvokeBufferization>(*context);
    dialect->addInterfaces<InvokeInliner>();
  });
}

} // namespace mlir::loopy

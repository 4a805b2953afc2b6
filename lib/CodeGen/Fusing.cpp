// Which products of lowered code may fuse with their sums.

#include "LoopyDialect/Conversion/Lowering.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::loopy {

using arith::FastMathFlags;

bool mayFuse(Operation *op) {
  auto flags = cast<arith::ArithFastMathInterface>(op).getFastMathFlagsAttr();
  return flags && bitEnumContainsAny(flags.getValue(), FastMathFlags::contract);
}

void forbidFusing(Operation *root) {
  root->walk([](arith::ArithFastMathInterface op) {
    if (mayFuse(op))
      op->setAttr(op.getFastMathAttrName(),
                  arith::FastMathFlagsAttr::get(
                      op.getContext(),
                      bitEnumClear(op.getFastMathFlagsAttr().getValue(),
                                   FastMathFlags::contract)));
  });
}

} // namespace mlir::loopy

// Rounds the stride of an axis up to a multiple of some bytes.

#include "ArrayEdits.h"
#include "LoopyDialect/Dialect/Dtypes.h"

#include <numeric>

namespace mlir::loopy {

LogicalResult addPadding(Transaction &edit, VariableOp array, int64_t axis,
                         int64_t alignBytes) {
  if (failed(checkAxis(array, axis)) || failed(checkMayMove(array)))
    return failure();
  if (alignBytes < 1 || alignBytes > INT32_MAX)
    return optionError(array)
           << "'align-bytes' must be between 1 and " << INT32_MAX;

  int64_t size = dtypeSize(array.getDtype());
  int64_t multiple = std::lcm(alignBytes, size) / size;
  Layout layout = array.getLayout();
  layout.strides = layout.getStrides();
  AffineExpr &stride = layout.strides[axis];
  AffineExpr oldSpan = stride * layout.extents[axis];
  stride = (stride + (multiple - 1)).floorDiv(multiple) * multiple;
  widenSlowerAxes(layout, axis, oldSpan);
  if (failed(checkSize(array, layout)))
    return failure();
  return edit.rewrite("add-padding", [&] {
    removeLinearAccesses(array);
    array.setLayout(layout);
    return success();
  });
}

const Transformation AddPaddingTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      VariableOp array = arguments.variable("variable");
      int64_t axis = arguments.number("axis"),
              bytes = arguments.number("align-bytes");
      return arguments ? LogicalResult(addPadding(edit, array, axis, bytes))
                       : failure();
    },
    [](Arguments &arguments) { return arguments.hasVariables("variable"); }};

} // namespace mlir::loopy

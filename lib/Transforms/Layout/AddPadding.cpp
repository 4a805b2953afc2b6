// Rounds the stride of an axis up to a multiple of some bytes.

#include "Arrays.h"
#include "LoopyDialect/Dialect/Dtypes.h"

#include <numeric>

namespace mlir::loopy {

#define GEN_PASS_DEF_ADDPADDING
#include "LoopyDialect/Transforms/LayoutPasses.h.inc"

LogicalResult addPadding(KernelOp kernel, const AddPaddingOptions &options) {
  auto arrays = requireVariables(kernel, "variable", options.variable);
  if (failed(arrays))
    return failure();
  VariableOp array = arrays->front();
  if (failed(checkAxis(array, options.axis)) || failed(checkMayMove(array)))
    return failure();
  if (options.alignBytes < 1 || options.alignBytes > INT32_MAX)
    return optionError(array)
           << "'align-bytes' must be between 1 and " << INT32_MAX;

  int64_t size = dtypeSize(array.getDtype());
  int64_t multiple = std::lcm(options.alignBytes, size) / size;
  Layout layout = array.getLayout();
  layout.strides = layout.getStrides();
  AffineExpr &stride = layout.strides[options.axis];
  AffineExpr oldSpan = stride * layout.extents[options.axis];
  stride = (stride + (multiple - 1)).floorDiv(multiple) * multiple;
  widenSlowerAxes(layout, options.axis, oldSpan);
  if (failed(checkSize(array, layout)))
    return failure();
  removeLinearAccesses(array);
  array.setLayout(layout);
  return success();
}

namespace {
struct AddPaddingPass : KernelPass<impl::AddPaddingBase<AddPaddingPass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp kernel) override {
    return hasVariables(kernel, variable.getValue());
  }
  LogicalResult transform(KernelOp kernel) override {
    return addPadding(kernel, {variable, axis, alignBytes});
  }
};
} // namespace

} // namespace mlir::loopy

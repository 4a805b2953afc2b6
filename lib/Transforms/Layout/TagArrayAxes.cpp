// Sets the order or the strides of arrays' axes in memory.

#include "ArrayEdits.h"
#include "AxisTags.h"
#include "LoopyDialect/Transforms/Additions.h"

namespace mlir::loopy {

/// Refuses strides that make elements overlap, and adds to `needed` what the
/// arguments must satisfy so that they do not.
static LogicalResult checkStrides(KernelSets &sets, VariableOp array,
                                  const Layout &layout, isl::Set &needed) {
  if (layout.strides.empty())
    return success();
  AffineExpr span = getAffineConstantExpr(1, array.getContext());
  for (unsigned axis : layout.getAxisOrder()) {
    if (layout.extents[axis] == 1)
      continue;
    AffineExpr gap = simplifyAffineExpr(layout.strides[axis] - span, 0,
                                        layout.parameters.size());
    isl::Set fits =
        isl::le(sets.constant(0), sets.affine(gap, layout.parameters));
    if (fits ? isl::isEmpty(fits & sets.assumptions()) == isl::Answer::Yes
             : typicalValue(gap) < 0)
      return optionError(array)
             << "the stride of axis " << axis << " of '" << array.getName()
             << "' makes elements overlap";
    if (fits)
      needed = needed & fits;
    span = span + (layout.extents[axis] - 1) * layout.strides[axis];
  }
  return success();
}

static LogicalResult setLayouts(KernelOp kernel, ArrayRef<VariableOp> arrays,
                                ArrayRef<std::string> tags) {
  KernelNames names(kernel);
  KernelSets sets(kernel);
  isl::Set needed = sets.universe();
  SmallVector<Layout, 1> layouts;
  for (VariableOp array : arrays) {
    FailureOr<Layout> layout = layoutFromTags(array, names, tags);
    if (failed(layout) || failed(checkSize(array, *layout)) ||
        failed(checkStrides(sets, array, *layout, needed)))
      return failure();
    if (layout->getStrides() != array.getLayout().getStrides() &&
        failed(checkMayMove(array)))
      return failure();
    layouts.push_back(*layout);
  }

  if (!needed)
    return emitError(kernel.getLoc()) << "isl gave up on the strides";
  if (isl::isSubset(sets.assumptions(), needed) != isl::Answer::Yes) {
    OpBuilder builder = Additions(kernel).declare();
    sets.createAssumption(builder, kernel.getLoc(), needed);
  }
  for (auto [position, layout] : llvm::enumerate(layouts)) {
    VariableOp array = arrays[position];
    if (layout.getStrides() != array.getLayout().getStrides())
      removeLinearAccesses(array);
    array.setLayout(layout);
  }
  return success();
}

LogicalResult tagArrayAxes(Transaction &edit, ArrayRef<VariableOp> arrays,
                           ArrayRef<std::string> tags) {
  return edit.rewrite("tag-array-axes", [&] {
    return setLayouts(edit.getKernel(), arrays, tags);
  });
}

const Transformation TagArrayAxesTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      auto arrays = arguments.variables("ary-names");
      return arguments ? LogicalResult(tagArrayAxes(
                             edit, arrays, arguments.texts("dim-tags")))
                       : failure();
    },
    [](Arguments &arguments) { return arguments.hasVariables("ary-names"); }};

} // namespace mlir::loopy

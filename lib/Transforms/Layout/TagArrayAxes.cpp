// Sets the order or the strides of arrays' axes in memory.

#include "Arrays.h"
#include "AxisTags.h"
#include "LoopyDialect/Transforms/Additions.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_TAGARRAYAXES
#include "LoopyDialect/Transforms/LayoutPasses.h.inc"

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

LogicalResult tagArrayAxes(KernelOp kernel,
                           const TagArrayAxesOptions &options) {
  auto arrays = requireVariables(kernel, "ary-names", options.aryNames);
  if (failed(arrays))
    return failure();
  KernelNames names(kernel);
  KernelSets sets(kernel);
  isl::Set needed = sets.universe();
  SmallVector<Layout, 1> layouts;
  for (VariableOp array : *arrays) {
    FailureOr<Layout> layout = layoutFromTags(array, names, options.dimTags);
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
  for (auto [array, layout] : llvm::zip(*arrays, layouts)) {
    if (layout.getStrides() != array.getLayout().getStrides())
      removeLinearAccesses(array);
    array.setLayout(layout);
  }
  return success();
}

namespace {
struct TagArrayAxesPass : KernelPass<impl::TagArrayAxesBase<TagArrayAxesPass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp kernel) override {
    return hasVariables(kernel, aryNames);
  }
  LogicalResult transform(KernelOp kernel) override {
    return tagArrayAxes(kernel,
                        {llvm::to_vector(aryNames), llvm::to_vector(dimTags)});
  }
};
} // namespace

} // namespace mlir::loopy

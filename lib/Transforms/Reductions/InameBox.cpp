// Arrays that have an element for each value of some inames.

#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "Realization.h"

namespace mlir::loopy {

/// Up to this extent, a constant is better than a tighter bound.
static constexpr uint64_t shortAxis = 64;

Value InameBox::measure(KernelSets &sets, ValueRange inames) {
  isl::Set points = sets.instances(inames);
  for (Value iname : inames) {
    auto [least, greatest] = sets.constantBounds(iname);
    bool isShort =
        least && greatest && uint64_t(*greatest) - uint64_t(*least) < shortAxis;
    auto bound = [&](bool isUpper, std::optional<int64_t> constant) {
      return isShort ? getAffineConstantExpr(*constant, iname.getContext())
                     : boundOver(sets, sets.of(iname), points, isUpper, layout);
    };
    AffineExpr lower = bound(false, least), upper = bound(true, greatest);
    if (!lower || !upper)
      return iname;
    lowerBounds.push_back(lower);
    layout.extents.push_back(upper - lower + 1);
  }
  return {};
}

SmallVector<Value> InameBox::buildSubscripts(OpBuilder &builder, Location loc,
                                             ValueRange values) const {
  SmallVector<Value> subscripts(values);
  for (auto [subscript, lower] : llvm::zip(subscripts, lowerBounds)) {
    if (lower == 0)
      continue;
    Value start = buildAffineExpr(builder, loc, lower, [&](unsigned symbol) {
      return buildIndexValue(builder, loc, layout.parameters[symbol]);
    });
    subscript = arith::SubIOp::create(builder, loc, subscript, start);
  }
  return subscripts;
}

} // namespace mlir::loopy

// Bounds of an iname that hold throughout a kernel, for sizing arrays.

#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Analysis/SetExpressions.h"
#include "LoopyDialect/Polyhedral/Extrema.h"

namespace mlir::loopy {

using isl::own;

/// The values of `function` on `points`, as the one dimension of a set.
static isl::Set valuesOf(const isl::PwAff &function, const isl::Set &points) {
  return own(isl_set_from_pw_aff(
      isl_pw_aff_intersect_params(function.copy(), points.copy())));
}

AffineExpr boundOver(KernelSets &sets, const isl::PwAff &function,
                     const isl::Set &points, bool isUpper, Layout &layout) {
  MLIRContext *context = sets.getKernel().getContext();
  isl::Set known = points & sets.assumptions();
  isl::Set values = sets.withoutData(valuesOf(function, known));
  if (isl::isEmpty(values) == isl::Answer::Yes)
    return getAffineConstantExpr(0, context);
  values = isl::projectOut(
      values,
      llvm::filter_to_vector(isl::usedParameters(values), [](const isl::Id &p) {
        return asIname(KernelSets::valueOf(p));
      }));
  isl::PwAff exact = isl::coalesce(
      own((isUpper ? isl_set_dim_max : isl_set_dim_min)(values.copy(), 0)));
  if (!exact)
    return {};
  for (auto &[where, piece] : isl::pieces(exact)) {
    isl::PwAff bound = own(isl_pw_aff_from_aff(piece.copy()));
    isl::Set beyond = isUpper ? isl::lt(bound, exact) : isl::lt(exact, bound);
    if (isl::isEmpty(beyond) == isl::Answer::Yes)
      if (AffineExpr expression = toExtent(bound, context, layout))
        return expression;
  }
  std::optional<int64_t> constant =
      isl::toInteger(isUpper ? isl::greatest(values) : isl::least(values));
  return constant ? getAffineConstantExpr(*constant, context) : AffineExpr();
}

isl::PwAff leastValue(KernelSets &sets, const isl::Set &points, Value iname) {
  return isl::coalesce(own(
      isl_set_dim_min(isl::toDimensions(points, sets.id(iname)).release(), 0)));
}

std::optional<int64_t> constantSpan(KernelSets &sets, const isl::Set &points,
                                    Value iname) {
  isl::Set distances =
      valuesOf(sets.of(iname, 1) - sets.of(iname),
               points & sets.rename(points, iname, 1) & sets.assumptions());
  if (isl::isEmpty(distances) == isl::Answer::Yes)
    return 0;
  std::optional<int64_t> longest = isl::toInteger(isl::greatest(distances));
  return longest ? std::optional(*longest + 1) : std::nullopt;
}

isl::Set substitute(KernelSets &sets, const isl::Set &set, ValueRange from,
                    ValueRange to) {
  return isl::toParameters(isl::toDimensions(set, sets.ids(from)),
                           sets.ids(to));
}

isl::Set assumedSet(KernelSets &sets, AssumeOp fact) {
  OpBuilder builder(fact.getContext());
  OwningOpRef<DomainOp> withoutInames = DomainOp::create(
      builder, fact.getLoc(), {}, {}, fact.getParameters(), fact.getSet());
  return sets.domain(*withoutInames);
}

} // namespace mlir::loopy

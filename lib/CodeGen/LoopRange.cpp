// The bounds of one loop, from the set of points that it must visit.

#include "LoopRange.h"
#include "LoopyDialect/Polyhedral/Extrema.h"

namespace mlir::loopy {

using isl::own;

isl::Set relax(const isl::Set &set) {
  isl_set *plain = isl_set_remove_divs(set.copy());
  if (isl_set_n_basic_set(plain) > 1)
    plain = isl_set_from_basic_set(isl_set_simple_hull(plain));
  return own(plain);
}

isl::Set LoopRange::facts(KernelSets &sets, Value iname, int64_t first,
                          int64_t last) const {
  isl::Set all = sets.universe();
  isl::PwAff value = sets.of(iname);
  for (const isl::PwAff &bound : lower)
    all = all & isl::le(bound, value - sets.constant(first));
  for (const isl::PwAff &bound : upper)
    all = all & isl::le(value + sets.constant(last), bound);
  if (isl_set_n_basic_set(all.get()) > 1)
    all = relax(all);
  if (stride > 1)
    all = all &
          isl::eq(isl::floorDiv(value - phase, stride) * stride, value - phase);
  return all;
}

static isl::PwAff onParameters(isl_aff *function) {
  return own(isl_pw_aff_from_aff(isl_aff_project_domain_on_params(function)));
}

/// Adds the constraints on the one dimension of the convex set `hull`.
static void addBounds(LoopRange &range, const isl::Set &hull) {
  for (const isl::BasicSet &part : isl::basicSets(hull))
    for (const isl::Constraint &constraint : isl::constraints(part)) {
      isl::Val factor = own(
          isl_constraint_get_coefficient_val(constraint.get(), isl_dim_set, 0));
      int sign = isl_val_sgn(factor.get());
      if (!sign)
        continue;
      isl::PwAff bound = onParameters(
          isl_constraint_get_bound(constraint.get(), isl_dim_set, 0));
      bool isEquality = isl_constraint_is_equality(constraint.get());
      if (sign > 0 || isEquality)
        range.lower.push_back(bound);
      if (sign < 0 || isEquality)
        range.upper.push_back(bound);
    }
}

/// Drops the upper bounds that a constant one implies. With `n mod 16 = 0`, a
/// tile of 16 ends no later than `n`, which the convex hull of `known` does not
/// show.
static void dropImplied(SmallVector<isl::PwAff> &bounds,
                        const isl::Set &known) {
  for (size_t next = 0; next < bounds.size();) {
    auto implies = [&](const isl::PwAff &other) {
      return &other != &bounds[next] && isl::toInteger(other) &&
             isl::isSubset(known, isl::le(other, bounds[next])) ==
                 isl::Answer::Yes;
    };
    if (llvm::any_of(bounds, implies))
      bounds.erase(bounds.begin() + next);
    else
      ++next;
  }
}

isl::PwAff withoutLocalInames(const isl::PwAff &limit, const isl::Set &known) {
  auto pieces = isl::pieces(limit);
  if (pieces.size() != 1 || isl::toInteger(own(isl_aff_get_denominator_val(
                                pieces[0].second.get()))) == 1)
    return limit;
  isl::Aff shared = pieces[0].second;
  isl::Space space = own(isl_aff_get_domain_space(shared.get()));
  for (const isl::Id &id : isl::usedParameters(limit))
    if (InameOp iname = asIname(KernelSets::valueOf(id));
        iname && iname.isLocal())
      shared = own(isl_aff_set_coefficient_si(
          shared.release(), isl_dim_param,
          isl_space_find_dim_by_id(space.get(), isl_dim_param, id.get()), 0));
  if (isl_aff_plain_is_equal(shared.get(), pieces[0].second.get()))
    return limit;
  isl::PwAff uniform = own(isl_pw_aff_from_aff(shared.release()));
  isl::Set differs = isl::ne(own(isl_pw_aff_floor(uniform.copy())),
                             own(isl_pw_aff_floor(limit.copy())));
  return isl::isEmpty(differs & known) == isl::Answer::Yes ? uniform : limit;
}

LoopRange findRange(KernelSets &sets, const isl::Set &points,
                    const isl::Set &known, Value iname) {
  LoopRange range;
  isl::Id id = sets.id(iname);
  isl::Set exact = isl::toDimensions(points, id);
  isl::Set hull = isl_set_n_basic_set(points.get()) > 1 ? relax(points & known)
                                                        : relax(points);
  addBounds(range, isl::toDimensions(relax(isl::gist(hull, relax(known))), id));
  dropImplied(range.upper, known);

  // The hull of a union may lose a bound that each of its parts has.
  auto addExtreme = [&](SmallVector<isl::PwAff> &bounds, auto extreme) {
    if (!bounds.empty())
      return;
    isl::PwAff bound = own(extreme(exact.copy(), 0));
    if (!bound || isl_pw_aff_involves_nan(bound.get()) != isl_bool_false)
      return;
    isl::Set elsewhere = sets.universe() - own(isl_pw_aff_params(bound.copy()));
    bounds.push_back(own(isl_pw_aff_union_add(
        bound.release(), isl_pw_aff_intersect_params(sets.constant(0).release(),
                                                     elsewhere.release()))));
  };
  addExtreme(range.lower, isl_set_dim_min);
  addExtreme(range.upper, isl_set_dim_max);

  isl::Set withoutDivs = own(isl_set_remove_divs(exact.copy()));
  if (isl_set_plain_is_equal(exact.get(), withoutDivs.get()) == isl_bool_true)
    return range;
  isl::StrideInfo info = own(isl_set_get_stride_info(exact.get(), 0));
  if (info) {
    range.phase = onParameters(isl_stride_info_get_offset(info.get()));
    isl::Val denominator = own(isl_aff_get_denominator_val(
        own(isl_stride_info_get_offset(info.get())).get()));
    if (range.phase && isl::toInteger(denominator) == 1)
      range.stride = isl::toInteger(own(isl_stride_info_get_stride(info.get())))
                         .value_or(1);
  }
  return range;
}

isl::PwAff findSoleUpperBound(KernelSets &sets, const isl::Set &set,
                              Value iname) {
  SmallVector<isl::BasicSet> parts = isl::basicSets(set);
  if (parts.size() != 1 || isl_basic_set_n_constraint(parts[0].get()) != 1)
    return {};
  LoopRange range;
  addBounds(range, isl::toDimensions(set, sets.id(iname)));
  return range.lower.empty() && range.upper.size() == 1 ? range.upper[0]
                                                        : isl::PwAff();
}

std::optional<std::pair<isl::PwAff, int64_t>>
findUnrolledRange(KernelSets &sets, const isl::Set &points,
                  const LoopRange &range, Value iname) {
  SmallVector<isl::PwAff> starts;
  isl::Set values = isl::toDimensions(points, sets.id(iname));
  if (auto least = isl::toInteger(isl::least(values)))
    starts.push_back(sets.constant(*least));
  for (const isl::PwAff &bound : range.lower)
    if (!isl::toInteger(bound))
      starts.push_back(own(isl_pw_aff_ceil(bound.copy())));

  std::optional<std::pair<isl::PwAff, int64_t>> best;
  for (const isl::PwAff &start : starts) {
    isl::Set steps = isl::toDimensions(
        points & isl::eq(sets.of(iname, 1), sets.of(iname) - start),
        sets.id(iname, 1));
    std::optional<int64_t> most = isl::toInteger(isl::greatest(steps));
    if (most && *most < INT64_MAX && (!best || *most + 1 < best->second))
      best = {start, *most + 1};
  }
  return best;
}

} // namespace mlir::loopy

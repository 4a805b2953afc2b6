// The least and greatest values over a set, whatever its parameters.

#include "LoopyDialect/Polyhedral/Extrema.h"

namespace mlir::loopy::isl {

Val greatest(const Set &set, const Aff &function) {
  if (!set || !function)
    return {};
  Val best = own(isl_val_nan(isl_set_get_ctx(set.get())));
  for (const BasicSet &part : basicSets(set)) {
    Set convex = own(isl_set_from_basic_set(part.copy()));
    Val value = own(isl_set_max_val(convex.get(), function.get()));
    if (isl_val_is_nan(best.get()) == isl_bool_true)
      best = value;
    else if (isl_val_is_nan(value.get()) != isl_bool_true)
      best = own(isl_val_max(best.release(), value.release()));
  }
  return best;
}

Val least(const Set &set, const Aff &function) {
  return own(
      isl_val_neg(greatest(set, own(isl_aff_neg(function.copy()))).release()));
}

static Aff coordinate(const Set &set, unsigned dimension) {
  return own(isl_aff_var_on_domain(
      isl_local_space_from_space(isl_set_get_space(set.get())), isl_dim_set,
      dimension));
}

Val least(const Set &set, unsigned dimension) {
  return least(set, coordinate(set, dimension));
}

Val greatest(const Set &set, unsigned dimension) {
  return greatest(set, coordinate(set, dimension));
}

Set findPlainerHull(const Set &set) {
  int divisions = 0;
  for (const BasicSet &part : basicSets(set))
    divisions += isl_basic_set_dim(part.get(), isl_dim_div);
  if (divisions * isl_set_n_basic_set(set.get()) < 2)
    return {};
  Set loose = coalesce(own(isl_set_remove_divs(set.copy())));
  for (const Set &hull :
       {own(isl_set_from_basic_set(isl_set_bounded_simple_hull(loose.copy()))),
        loose})
    if (isl_set_is_bounded(hull.get()) == isl_bool_true)
      return hull;
  return {};
}

} // namespace mlir::loopy::isl

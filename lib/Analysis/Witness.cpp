// One small point of a set, to show in a message.

#include "LoopyDialect/Analysis/Accesses.h"
#include "LoopyDialect/Polyhedral/Extrema.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::loopy {

using isl::own;

/// Fixes dimension `position` at its least value that is not negative, or else
/// at its greatest. Returns that value.
static std::string fixNearZero(isl::Set &set, int position) {
  isl::Set upper =
      own(isl_set_lower_bound_si(set.copy(), isl_dim_set, position, 0));
  isl::Val value = isl::isEmpty(upper) == isl::Answer::No
                       ? isl::least(upper, position)
                       : isl::greatest(set, position);
  if (isl_val_is_int(value.get()) != isl_bool_true)
    return "?";
  set =
      own(isl_set_fix_val(set.release(), isl_dim_set, position, value.copy()));
  return isl::toString(value);
}

Witness::Witness(KernelSets &sets, const isl::Set &set) : sets(sets) {
  sets.getContext().renewBudget();
  SmallVector<isl::Id> used = isl::usedParameters(set);
  llvm::stable_sort(used, [&](const isl::Id &a, const isl::Id &b) {
    auto rank = [&](const isl::Id &id) {
      Value value = KernelSets::valueOf(id);
      return !asIname(value) ? 2 : id.get() == sets.id(value).get() ? 0 : 1;
    };
    return rank(a) < rank(b);
  });
  int axes = isl_set_dim(set.get(), isl_dim_set);
  isl::Set rest = isl::toDimensions(set, used);
  auto fix = [&](int position) {
    sets.getContext().renewBudget();
    return fixNearZero(rest, position);
  };
  for (auto [position, parameter] : llvm::enumerate(used))
    parameters.emplace_back(parameter, fix(axes + position));
  for (int axis = 0; axis < axes; ++axis)
    subscripts.push_back(fix(axis));
}

std::string Witness::iteration(ValueRange inames, unsigned copy) const {
  SmallVector<std::string> parts;
  for (Value iname : inames)
    for (auto &[parameter, value] : parameters)
      if (parameter.get() == sets.id(iname, copy).get())
        parts.push_back(nameOf(iname).str() + " = " + value);
  return llvm::join(parts, ", ");
}

std::string Witness::element(VariableOp variable) const {
  std::string name = variable.getName().str();
  // Subscripts that were compared digit by digit name no element.
  if (variable.getRank() == 0 ||
      (subscripts.size() != variable.getRank() && subscripts.size() != 1))
    return name;
  std::string list = "[" + llvm::join(subscripts, ", ") + "]";
  return name +
         (subscripts.size() == variable.getRank() ? list : "[" + list + "]");
}

std::string Witness::arguments() const {
  SmallVector<Value> scalars;
  for (auto &[parameter, value] : parameters)
    if (asVariable(KernelSets::valueOf(parameter)))
      scalars.push_back(KernelSets::valueOf(parameter));
  return scalars.empty() ? "" : " when " + iteration(scalars);
}

} // namespace mlir::loopy

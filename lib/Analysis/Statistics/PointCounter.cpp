// Counts a kernel's sets, in the user's names and with their precision.

#include "PointCounter.h"

namespace mlir::loopy {

using isl::own;

/// Gives the parameters of `set` the names of their variables.
static isl::Set withUserNames(isl::Set set) {
  for (int i = 0; i < isl_set_dim(set.get(), isl_dim_param); ++i) {
    Value variable = KernelSets::valueOf(
        own(isl_set_get_dim_id(set.get(), isl_dim_param, i)));
    set = own(isl_set_set_dim_name(set.release(), isl_dim_param, i,
                                   nameOf(variable).str().c_str()));
  }
  return set;
}

/// Halving keeps most of the intersections narrow.
static isl::Set noneNegative(KernelSets &sets, ArrayRef<Value> scalars) {
  size_t half = scalars.size() / 2;
  if (half)
    return noneNegative(sets, scalars.take_front(half)) &
           noneNegative(sets, scalars.drop_front(half));
  return scalars.empty() ? sets.universe()
                         : isl::le(sets.constant(0), sets.of(scalars[0]));
}

/// The assumptions, and that a parameter which is an extent is not negative.
/// The space lists the integer arguments in the order of the signature.
static isl::Set buildContext(KernelSets &sets) {
  isl_space *space = isl_space_unit(sets.getContext().get());
  SetVector<Value> extents;
  for (VariableOp argument : sets.getKernel().getArguments()) {
    if (argument.isScalarArgument() && argument.getDtype().isIntOrIndex())
      space = isl_space_add_param_id(space, sets.id(argument).release());
    for (AffineExpr extent : argument.getShape().getResults())
      if (auto symbol = dyn_cast<AffineSymbolExpr>(extent))
        extents.insert(argument.getParameters()[symbol.getPosition()]);
  }
  isl::Set everything = own(isl_set_universe(space));
  isl::Set context = everything & sets.assumptions() &
                     noneNegative(sets, extents.getArrayRef());
  context = withUserNames(
      own(isl_set_align_params(isl_set_compute_divs(context.release()),
                               isl_set_get_space(everything.get()))));
  sets.getContext().renewBudget();
  return context ? context : sets.universe();
}

PointCounter::PointCounter(KernelSets &sets)
    : sets(sets), context(buildContext(sets)), counter(context) {}

isl::Set PointCounter::withoutInames(const isl::Set &set) {
  return isl::projectOut(
      set, llvm::filter_to_vector(isl::usedParameters(set), [](isl::Id id) {
        return asIname(KernelSets::valueOf(id)) != nullptr;
      }));
}

/// If the counter gives up, the bounding box still gives an upper bound.
Count PointCounter::countNamed(const isl::Set &set) {
  isl::Set named = withUserNames(own(isl_set_drop_unused_params(set.copy())));
  for (int i = 0; i < isl_set_dim(named.get(), isl_dim_set); ++i)
    named = own(isl_set_set_dim_name(named.release(), isl_dim_set, i, "x"));
  auto [entry, isNew] = known.try_emplace(isl::toString(named));
  Count &result = entry->second;
  if (!isNew)
    return result;

  Cardinality points = counter.count(named);
  if (points.status == Cardinality::Status::Finite)
    return result = {points.value};
  if (points.status == Cardinality::Status::Infinite || !named)
    return result = {0, Precision::Unknown};
  result = {1, Precision::UpperBound};
  int rank = isl_set_dim(named.get(), isl_dim_set);
  for (int axis = 0; axis < rank; ++axis) {
    isl_set *side = isl_set_remove_dims(named.copy(), isl_dim_set, axis + 1,
                                        rank - axis - 1);
    side = isl_set_remove_divs(isl_set_remove_dims(side, isl_dim_set, 0, axis));
    points = counter.count(own(side));
    if (points.status != Cardinality::Status::Finite)
      return result = {0, Precision::Unknown};
    result.value *= points.value;
  }
  return result;
}

Count PointCounter::count(const Estimate &points, ValueRange inames,
                          bool keepsData) {
  sets.getContext().renewBudget();
  isl::Set set = withoutInames(isl::toDimensions(points.set, sets.ids(inames)));
  bool readsData = llvm::any_of(isl::usedParameters(set), [](isl::Id id) {
    return asVariable(KernelSets::valueOf(id)).isTemporary();
  });
  Count result = countNamed(readsData ? sets.withoutData(set) : set);
  Precision best =
      points.isExact && !readsData ? Precision::Exact : Precision::UpperBound;
  if (readsData && (keepsData || result.precision == Precision::Unknown)) {
    result = countNamed(set);
    best = Precision::DataDependent;
  }
  result.precision = std::max(result.precision, best);
  return result;
}

Count PointCounter::simplify(const Count &count) {
  if (count.value.getTerms().size() < 2)
    return count;
  return {counter.simplify(count.value), count.precision};
}

bool PointCounter::admits(const Bindings &parameters) {
  isl::Context &isl = sets.getContext();
  isl.renewBudget();
  isl_set *set = context.copy();
  for (const auto &[name, value] : parameters) {
    int at = isl_set_find_dim_by_name(set, isl_dim_param, name.str().c_str());
    if (at >= 0)
      set = isl_set_fix_val(
          set, isl_dim_param, at,
          isl_val_read_from_str(isl.get(), toString(value).c_str()));
  }
  return isl::isEmpty(own(set)) != isl::Answer::Yes;
}

Formula PointCounter::getParameter(Value variable) {
  return counter.getParameter(nameOf(variable));
}

std::optional<Formula> PointCounter::toFormula(AffineExpr expression,
                                               const Layout &layout) {
  if (auto literal = dyn_cast<AffineConstantExpr>(expression))
    return Formula(literal.getValue());
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expression))
    return getParameter(layout.parameters[symbol.getPosition()]);
  auto binary = cast<AffineBinaryOpExpr>(expression);
  std::optional<Formula> lhs = toFormula(binary.getLHS(), layout);
  std::optional<Formula> rhs = toFormula(binary.getRHS(), layout);
  if (!lhs || !rhs)
    return std::nullopt;
  if (expression.getKind() == AffineExprKind::Add)
    return *lhs + *rhs;
  if (expression.getKind() == AffineExprKind::Mul)
    return *lhs * *rhs;
  if (!rhs->isConstant() || rhs->isZero())
    return std::nullopt;
  Formula quotient = *lhs / rhs->getConstantTerm();
  if (expression.getKind() == AffineExprKind::CeilDiv)
    return Formula::ceil(quotient);
  if (expression.getKind() == AffineExprKind::FloorDiv)
    return Formula::floor(quotient);
  return *lhs - Formula::floor(quotient) * *rhs;
}

} // namespace mlir::loopy

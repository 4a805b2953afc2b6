// Translates between affine formulas and isl.

#include "FormulaSets.h"
#include "LoopyDialect/Polyhedral/Budgets.h"
#include "LoopyDialect/Polyhedral/Extrema.h"

#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/STLExtras.h"

namespace mlir::loopy {

using Kind = Atom::Kind;

static constexpr size_t maxWork = 100'000;
/// A context of up to so many parameters is always used whole.
static constexpr size_t maxUnfocused = 8;

bool isAffine(const Formula &formula) {
  return formula.getDegree() <= 1 && !formula.find([](const Atom &atom) {
    return atom.getKind() != Kind::Symbol &&
           (atom.getKind() != Kind::Floor ||
            atom.getOperands()[0].getDegree() > 1);
  });
}

static isl_val *toVal(isl_ctx *ctx, const BigInt &value) {
  if (abs(value) <= std::numeric_limits<int32_t>::max())
    return isl_val_int_from_si(ctx, static_cast<int64_t>(value));
  return isl_val_read_from_str(ctx, toString(value).c_str());
}

static isl::Aff toAff(const Formula &formula, const isl::Space &space) {
  isl_ctx *ctx = isl_space_get_ctx(space.get());
  isl::Aff sum = isl::own(isl_aff_zero_on_domain_space(space.copy()));
  if (!ctx)
    return sum;
  for (const auto &[monomial, coefficient] : formula.getTerms()) {
    isl_val *factor =
        isl_val_div(toVal(ctx, coefficient.num), toVal(ctx, coefficient.den));
    if (monomial.empty()) {
      sum = isl::own(isl_aff_add_constant_val(sum.release(), factor));
      continue;
    }
    const Atom &atom = monomial.front();
    isl_aff *term =
        atom.getKind() == Kind::Floor
            ? isl_aff_floor(toAff(atom.getOperands()[0], space).release())
            : isl_aff_param_on_domain_space_id(
                  space.copy(),
                  isl_id_alloc(ctx, atom.getName().str().c_str(), nullptr));
    sum = isl::own(isl_aff_add(sum.release(), isl_aff_scale_val(term, factor)));
  }
  return sum;
}

FormulaSets::FormulaSets(const isl::Set &known)
    : context(isl::own(isl_set_reset_user(isl_set_params(known.copy())))) {
  for (int i = 0; i < isl_set_dim(context.get(), isl_dim_param); ++i)
    getParameter(isl_set_get_dim_name(context.get(), isl_dim_param, i));
  whole = context;
  if (parameters.size() <= maxUnfocused)
    return;
  // The parts of a union and the terms of a division tie all that they use.
  bool isPlain = isl_set_n_basic_set(whole.get()) == 1 &&
                 isl_set_involves_locals(whole.get()) == isl_bool_false;
  std::vector<unsigned> tied;
  for (const isl::BasicSet &part : isl::basicSets(whole))
    for (const isl::Constraint &constraint : isl::constraints(part)) {
      for (unsigned i = 0; i < parameters.size(); ++i)
        if (isl_constraint_involves_dims(constraint.get(), isl_dim_param, i, 1))
          tied.push_back(i);
      for (unsigned i : tied)
        related.unionSets(tied.front(), i);
      tied.resize(std::min<size_t>(tied.size(), !isPlain));
    }
}

void FormulaSets::focus(function_ref<bool(StringRef)> isUsed) {
  int count = isl_set_dim(whole.get(), isl_dim_param);
  if (count <= int(maxUnfocused))
    return;
  std::vector<bool> isKept(count);
  for (int i = 0; i < count; ++i)
    if (isUsed(isl_set_get_dim_name(whole.get(), isl_dim_param, i)))
      for (unsigned other : related.members(related.getOrInsertLeaderValue(i)))
        isKept[other] = true;
  // Dropping the others' constraints loses nothing about those that stay.
  isl_set *part = whole.copy();
  for (int end = count, begin; end > 0; end = begin - 1) {
    for (begin = end; begin > 0 && !isKept[begin - 1];)
      --begin;
    part = isl_set_drop_constraints_involving_dims(part, isl_dim_param, begin,
                                                   end - begin);
    part = isl_set_remove_dims(part, isl_dim_param, begin, end - begin);
  }
  context = part ? isl::own(part) : whole;
}

void FormulaSets::spend(size_t work) {
  spent += work;
  failed |= spent > maxWork || isl::isTotalSpent();
}

void FormulaSets::reset() {
  spent = 0;
  failed = false;
  isl::renewBudget(getIsl());
}

Atom FormulaSets::getParameter(StringRef name) {
  auto found = parameters.find(name);
  if (found != parameters.end())
    return found->second;
  Atom atom = Atom::parameter(name, parameters.size());
  parameters.try_emplace(name, atom);
  return atom;
}

isl::Space FormulaSets::getSpace(ArrayRef<Formula> formulas) const {
  isl_space *space = isl_set_get_space(context.get());
  for (const Formula &formula : formulas)
    formula.find([&](const Atom &atom) {
      if (atom.getKind() == Kind::Symbol)
        space = isl_space_add_param_id(
            space,
            isl_id_alloc(getIsl(), atom.getName().str().c_str(), nullptr));
      return false;
    });
  return isl::own(space);
}

isl::Set FormulaSets::where(ArrayRef<Formula> constraints) const {
  isl::Space space = getSpace(constraints);
  isl_basic_set *set = isl_basic_set_universe(space.copy());
  for (const Formula &constraint : constraints)
    set = isl_basic_set_add_constraint(
        set, isl_inequality_from_aff(
                 toAff(constraint / constraint.getContent(), space).release()));
  return isl::own(isl_set_from_basic_set(set));
}

isl::Set FormulaSets::whereTrue(const Atom &condition) const {
  ArrayRef<Formula> operands = condition.getOperands();
  if (condition.getKind() == Kind::NotNegative)
    return where(operands);
  if (condition.getKind() == Kind::IsZero)
    return where({operands[0], -operands[0]});
  auto *combine =
      condition.getKind() == Kind::And ? isl_set_intersect : isl_set_union;
  isl_set *set = nullptr;
  for (auto [i, operand] : llvm::enumerate(operands)) {
    isl_set *part = whereTrue(*operand.getAtom()).copy();
    set = i == 0 ? part : combine(set, part);
  }
  return isl::own(set);
}

Fraction FormulaSets::toFraction(isl_val *value) {
  isl::Val owned(value);
  std::string text = isl_val_is_rat(value) > 0 ? isl::toString(owned) : "";
  if (text.empty()) {
    fail();
    return 0;
  }
  auto parse = [](StringRef digits) {
    llvm::APSInt number(digits);
    return BigInt(number.extend(number.getBitWidth() + 1));
  };
  auto [numerator, denominator] = StringRef(text).split('/');
  return {parse(numerator),
          denominator.empty() ? BigInt(1) : parse(denominator)};
}

Formula FormulaSets::toFormula(const isl::Aff &aff, ArrayRef<Atom> variables) {
  Formula sum = toFraction(isl_aff_get_constant_val(aff.get()));
  for (isl_dim_type type : {isl_dim_param, isl_dim_in, isl_dim_div})
    for (int i = 0; i < isl_aff_dim(aff.get(), type); ++i) {
      Fraction factor =
          toFraction(isl_aff_get_coefficient_val(aff.get(), type, i));
      if (factor == 0)
        continue;
      if (type == isl_dim_param)
        sum.addTerm({getParameter(isl_aff_get_dim_name(aff.get(), type, i))},
                    factor);
      else if (type == isl_dim_in)
        sum.addTerm({variables[i]}, factor);
      else
        sum += Formula::floor(toFormula(isl::own(isl_aff_get_div(aff.get(), i)),
                                        variables)) *
               factor;
    }
  return sum;
}

Constraints FormulaSets::getConstraints(const isl::BasicSet &set,
                                        ArrayRef<Atom> variables) {
  SmallVector<isl::Constraint> list = isl::constraints(set);
  if (isl_basic_set_n_constraint(set.get()) != static_cast<int>(list.size()))
    fail();
  Constraints constraints;
  for (const isl::Constraint &constraint : list) {
    constraints.push_back(toFormula(
        isl::own(isl_constraint_get_aff(constraint.get())), variables));
    if (isl_constraint_is_equality(constraint.get()) > 0)
      constraints.push_back(-constraints.back());
  }
  return constraints;
}

Formula FormulaSets::getCondition(const isl::Set &set) {
  isl::Set explicitSet = isl::own(isl_set_compute_divs(set.copy()));
  if (!explicitSet)
    fail();
  std::vector<Formula> alternatives;
  for (const isl::BasicSet &part : isl::basicSets(explicitSet)) {
    Constraints constraints = getConstraints(part, {});
    std::vector<Formula> conditions;
    for (const Formula &constraint : constraints) {
      if (llvm::is_contained(constraints, -constraint)) {
        if (-constraint < constraint)
          conditions.push_back(Formula::apply(Kind::IsZero, {constraint}));
      } else if (!contradict({-constraint - 1})) {
        conditions.push_back(Formula::apply(Kind::NotNegative, {constraint}));
      }
    }
    alternatives.push_back(Formula::apply(Kind::And, conditions));
  }
  return Formula::apply(Kind::Or, alternatives);
}

Bindings FormulaSets::getSample(const isl::Set &set) {
  Bindings values;
  for (StringRef name : parameters.keys())
    values[name] = 0;
  isl_point *point = isl_set_sample_point(set.copy());
  for (int i = 0; i < isl_set_dim(set.get(), isl_dim_param); ++i)
    values[isl_set_get_dim_name(set.get(), isl_dim_param, i)] =
        toFraction(isl_point_get_coordinate_val(point, isl_dim_param, i)).num;
  isl_point_free(point);
  return values;
}

std::optional<std::pair<BigInt, BigInt>>
FormulaSets::getRange(const Formula &value, const isl::Set &set) {
  isl::Aff aff = toAff(value, getSpace(value));
  isl::Val lowest = isl::least(set, aff);
  isl::Val highest = isl::greatest(set, aff);
  if (isl_val_is_int(lowest.get()) <= 0 || isl_val_is_int(highest.get()) <= 0)
    return std::nullopt;
  return std::pair(toFraction(lowest.copy()).num,
                   toFraction(highest.copy()).num);
}

bool FormulaSets::isEmpty(const isl::Set &set) {
  isl_bool empty = failed ? isl_bool_error : isl_set_is_empty(set.get());
  if (empty == isl_bool_error)
    fail();
  return empty != isl_bool_false;
}

bool FormulaSets::contradict(ArrayRef<Formula> constraints) {
  return isEmpty(where(constraints) & context);
}

} // namespace mlir::loopy

// Takes a set apart before anything is summed: into disjoint polytopes, and
// those into independent factors with their tiling undone.

#include "LoopyDialect/Polyhedral/Counter.h"
#include "llvm/ADT/StringSet.h"

#include "Piecewise.h"
#include "Summation.h"
#include "llvm/ADT/STLExtras.h"

namespace mlir::loopy {

using Kind = Atom::Kind;

/// A floor of variables is resolved by residue classes if it takes at most this
/// many. They keep the variables independent, which a new variable does not.
constexpr int64_t maxClassesForFloor = 16;

class Counter::Impl {
public:
  explicit Impl(const isl::Set &context) : sets(context) {}

  Cardinality count(const isl::Set &set);
  Formula simplify(const Formula &formula);

  FormulaSets sets;

private:
  Formula countPolytope(PolytopeSum sum);
  Formula removeFloor(const Atom &floor, PolytopeSum sum);
  Formula countConnected(PolytopeSum sum);

  std::map<Constraints, Formula> factors;
  std::map<Formula, Formula> simplified;
  bool infinite = false;
};

Formula Counter::Impl::removeFloor(const Atom &floor, PolytopeSum sum) {
  const Formula &operand = floor.getOperands()[0];
  Formula part = getVariablePart(operand);
  BigInt classes(1);
  for (const auto &term : part.getTerms())
    classes *= term.second.den;

  if (classes <= maxClassesForFloor && part.getTerms().size() > 1) {
    const auto &[monomial, coefficient] = *part.getTerms().begin();
    Formula total;
    for (BigInt residue(0); residue < coefficient.den; ++residue)
      total += countPolytope(
          sum.getResidueClass(monomial.front(), coefficient.den, residue));
    return total;
  }

  unsigned number = 0;
  while (llvm::is_contained(sum.variables, Atom::variable(number)))
    ++number;
  Atom quotient = Atom::variable(number);
  BigInt divisor = operand.getContent().den;
  Formula remainder = (operand - quotient) * divisor;
  sum.substitute(floor, quotient);
  sum.variables.push_back(quotient);
  sum.constraints.push_back(remainder);
  sum.constraints.push_back(Formula(divisor - 1) - remainder);
  return countPolytope(std::move(sum));
}

/// Moves a variable of `sum`, and all that constraints connect to it, into the
/// result.
static PolytopeSum extractFactor(PolytopeSum &sum) {
  PolytopeSum factor{{sum.variables.pop_back_val()}, {}};
  for (size_t i = 0; i < factor.variables.size(); ++i)
    llvm::erase_if(sum.constraints, [&](const Formula &constraint) {
      if (getCoefficient(constraint, factor.variables[i]) == 0)
        return false;
      factor.constraints.push_back(constraint);
      llvm::erase_if(sum.variables, [&](const Atom &variable) {
        bool isConnected = getCoefficient(constraint, variable) != 0;
        if (isConnected)
          factor.variables.push_back(variable);
        return isConnected;
      });
      return true;
    });
  llvm::sort(factor.variables);
  return factor;
}

/// Given `0 <= inner < length`, which `sum` no longer holds, makes `outer`
/// stand for `length*outer + inner` if the constraints allow it.
static bool joinTile(PolytopeSum &sum, const Atom &outer, const Atom &inner,
                     const BigInt &length) {
  Constraints joined;
  for (const Formula &constraint : sum.constraints) {
    BigInt ofOuter = getCoefficient(constraint, outer);
    BigInt ofInner = getCoefficient(constraint, inner);
    Formula rest =
        constraint - outer * Formula(ofOuter) - inner * Formula(ofInner);
    if (ofOuter == length * ofInner)
      joined.push_back(rest + outer * Formula(ofInner));
    else if (ofInner == 0 && ofOuter == 1)
      joined.push_back(rest * length + outer);
    else if (ofInner == 0 && ofOuter == -1)
      joined.push_back((rest + 1) * length - 1 - outer);
    else
      return false;
  }
  sum.constraints = std::move(joined);
  return true;
}

/// Given `0 <= offset < length`, which `sum` no longer holds, removes a
/// variable by making the offset a factor of its own or the inside of a tile.
static bool removeOffset(PolytopeSum &sum, const Formula &offset,
                         const BigInt &length) {
  for (const Atom &inner : sum.variables) {
    BigInt sign = getCoefficient(offset, inner);
    if (abs(sign) != 1)
      continue;
    PolytopeSum rest = sum;
    rest.substitute(inner, inner + (inner - offset) * sign);
    llvm::erase(rest.variables, inner);
    bool isFree = llvm::all_of(rest.constraints, [&](const Formula &other) {
      return getCoefficient(other, inner) == 0;
    });
    if (isFree)
      rest.weight *= length;
    if (isFree || llvm::any_of(rest.variables, [&](const Atom &outer) {
          return joinTile(rest, outer, inner, length);
        })) {
      sum = std::move(rest);
      return true;
    }
  }
  return false;
}

/// Undoes one split: `0 <= 16*o + i < n and 0 <= i < 16` has the points of
/// `0 <= x < n`. Summing it as it stands would give a term for each remainder.
static bool removeTile(PolytopeSum &sum) {
  for (const Formula &lower : sum.constraints)
    for (const Formula &upper : sum.constraints) {
      std::optional<BigInt> width = (lower + upper).getInteger();
      if (!width)
        continue;
      PolytopeSum rest = sum;
      llvm::erase(rest.constraints, lower);
      llvm::erase(rest.constraints, upper);
      if (removeOffset(rest, lower, *width + 1)) {
        sum = std::move(rest);
        return true;
      }
    }
  return false;
}

Formula Counter::Impl::countConnected(PolytopeSum sum) {
  if (removeTile(sum) || sum.removeRedundant(sets))
    return countPolytope(std::move(sum));
  if (auto known = factors.find(sum.constraints); known != factors.end())
    return known->second;

  Summation summation(sets);
  Formula total = summation.evaluate(sum);
  infinite |= summation.isInfinite();
  if (infinite || sets.hasFailed())
    return 0;
  total = Formula::group(simplify(total));
  if (!sum.constraints.empty())
    factors.emplace(std::move(sum.constraints), total);
  return total;
}

Formula Counter::Impl::countPolytope(PolytopeSum sum) {
  for (const Formula &constraint : sum.constraints)
    if (std::optional<Atom> floor = constraint.find([](const Atom &atom) {
          return atom.getKind() == Kind::Floor && atom.dependsOnVariable();
        }))
      return removeFloor(*floor, std::move(sum));
  if (!sum.normalize() || sets.contradict(sum.constraints))
    return 0;

  Formula product = std::exchange(sum.weight, 1);
  Constraints implied;
  while (!sum.variables.empty()) {
    PolytopeSum factor = extractFactor(sum);
    llvm::append_range(implied, factor.constraints);
    product *= countConnected(std::move(factor));
  }
  // What is left constrains only parameters. It needs no mention where a factor
  // is zero without it.
  llvm::erase_if(sum.constraints, [&](const Formula &constraint) {
    Constraints violated = implied;
    violated.push_back(-constraint - 1);
    return sets.contradict(violated);
  });
  return sum.constraints.empty()
             ? product
             : product * simplify(Summation(sets).evaluate(std::move(sum)));
}

Formula Counter::Impl::simplify(const Formula &formula) {
  if (sets.hasFailed())
    return formula;
  auto [entry, isNew] = simplified.try_emplace(formula, formula);
  if (isNew) {
    Formula merged = mergeCases(formula, sets);
    if (merged.str().size() <= formula.str().size())
      entry->second = merged;
  }
  return entry->second;
}

Cardinality Counter::Impl::count(const isl::Set &set) {
  sets.reset();
  infinite = false;
  sets.focus([&](StringRef name) {
    return isl_set_find_dim_by_name(set.get(), isl_dim_param,
                                    name.str().c_str()) >= 0;
  });
  isl::Set disjoint = isl::own(isl_set_make_disjoint(isl_set_compute_divs(
      isl::coalesce(isl::own(isl_set_reset_user(set.copy()))).release())));
  if (!disjoint)
    sets.fail();

  SmallVector<Atom> variables;
  for (int i = 0; i < isl_set_dim(disjoint.get(), isl_dim_set); ++i)
    variables.push_back(Atom::variable(i));
  Formula total;
  for (const isl::BasicSet &part : isl::basicSets(disjoint))
    total += countPolytope({variables, sets.getConstraints(part, variables)});

  bool gaveUp = sets.hasFailed();
  sets.reset();
  if (gaveUp || infinite)
    return {gaveUp ? Cardinality::Status::GaveUp
                   : Cardinality::Status::Infinite,
            0};
  if (total.getTerms().size() > 1)
    total = Formula::group(simplify(total));
  return {Cardinality::Status::Finite, total};
}

Counter::Counter(const isl::Set &context)
    : impl(std::make_unique<Impl>(context)) {}

Counter::~Counter() = default;

Cardinality Counter::count(const isl::Set &set) { return impl->count(set); }

Formula Counter::simplify(const Formula &formula) {
  llvm::StringSet<> used;
  formula.find([&](const Atom &atom) {
    if (atom.getKind() == Kind::Symbol)
      used.insert(atom.getName());
    return false;
  });
  impl->sets.reset();
  impl->sets.focus([&](StringRef name) { return used.contains(name); });
  return impl->simplify(formula);
}

Formula Counter::getParameter(StringRef name) {
  return impl->sets.getParameter(name);
}

} // namespace mlir::loopy

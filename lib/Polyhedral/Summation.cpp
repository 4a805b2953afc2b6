// Sums out one variable at a time. With unit coefficients, each pair of a lower
// and an upper bound gives a chamber, in which the sum is a polynomial. Other
// coefficients become units in the residue classes of the other variables.

#include "Summation.h"

#include "llvm/ADT/STLExtras.h"

namespace mlir::loopy {

using Kind = Atom::Kind;

/// A split into more residue classes is given up at once.
constexpr int64_t maxResidueClasses = 4096;

Formula getVariablePart(const Formula &formula) {
  Formula part;
  for (const auto &[monomial, coefficient] : formula.getTerms())
    if (!monomial.empty() && monomial.front().dependsOnVariable())
      part.addTerm(monomial, coefficient);
  return part;
}

void PolytopeSum::substitute(const Atom &atom, const Formula &value) {
  for (Formula &constraint : constraints)
    constraint = constraint.replace(atom, value);
  weight = weight.replace(atom, value);
}

PolytopeSum PolytopeSum::getResidueClass(const Atom &variable,
                                         const BigInt &modulus,
                                         const BigInt &residue) const {
  PolytopeSum part = *this;
  part.substitute(variable, Formula(variable) * modulus + residue);
  return part;
}

/// `2*i + 4*j <= n` becomes `i + 2*j <= floor(n/2)`.
static Formula tighten(const Formula &constraint) {
  Formula part = getVariablePart(constraint);
  if (part.isZero())
    part = constraint - constraint.getConstantTerm();
  return Formula::floor(constraint / part.getContent());
}

/// Removes a variable by `equality == 0`. Euclid's algorithm changes the basis
/// until a variable has a unit coefficient.
static void solveEquality(PolytopeSum &sum, const Formula &equality) {
  Formula quotient = equality / getVariablePart(equality).getContent();
  Formula rest = Formula::floor(quotient);
  sum.constraints.push_back((rest - quotient) * quotient.getContent().den);
  while (true) {
    Formula part = getVariablePart(rest);
    auto [pivotMonomial, pivot] =
        *llvm::min_element(part.getTerms(), [](auto &lhs, auto &rhs) {
          return abs(lhs.second) < abs(rhs.second);
        });
    const Atom &variable = pivotMonomial.front();
    if (abs(pivot) == 1) {
      sum.substitute(variable, variable - rest / pivot);
      llvm::erase(sum.variables, variable);
      return;
    }
    Formula shifted = variable;
    for (const auto &[monomial, coefficient] : part.getTerms())
      if (monomial != pivotMonomial)
        shifted.addTerm(monomial, -presburger::floor(coefficient / pivot));
    sum.substitute(variable, shifted);
    rest = rest.replace(variable, shifted);
  }
}

static bool solveAnEquality(PolytopeSum &sum) {
  for (const Formula &constraint : sum.constraints)
    if (!getVariablePart(constraint).isZero() &&
        llvm::is_contained(sum.constraints, -constraint)) {
      solveEquality(sum, Formula(constraint));
      return true;
    }
  return false;
}

bool PolytopeSum::normalize() {
  while (solveAnEquality(*this))
    continue;
  std::map<Formula, Fraction> tightest;
  for (const Formula &original : constraints) {
    Formula constraint = tighten(original);
    Fraction constant = constraint.getConstantTerm();
    if (constraint.isConstant() && constant < 0)
      return false;
    if (constraint.isConstant())
      continue;
    auto entry = tightest.try_emplace(constraint - constant, constant).first;
    entry->second = std::min(entry->second, constant);
  }
  constraints.clear();
  for (const auto &[linear, constant] : tightest) {
    auto opposite = tightest.find(-linear);
    if (opposite != tightest.end() && constant + opposite->second < 0)
      return false;
    constraints.push_back(linear + constant);
  }
  return !solveAnEquality(*this) || normalize();
}

bool PolytopeSum::removeRedundant(FormulaSets &sets) {
  // The only bound of a variable on one side cannot be dropped.
  auto isOnlyBound = [&](const Formula &constraint) {
    return llvm::any_of(variables, [&](const Atom &variable) {
      BigInt own = getCoefficient(constraint, variable);
      return llvm::count_if(constraints, [&](const Formula &other) {
               return getCoefficient(other, variable) * own > 0;
             }) == 1;
    });
  };
  size_t before = constraints.size();
  for (size_t i = before; i-- > 0;) {
    if (isOnlyBound(constraints[i]))
      continue;
    Constraints violated = constraints;
    violated[i] = -violated[i] - 1;
    if (sets.contradict(violated))
      constraints.erase(constraints.begin() + i);
  }
  return constraints.size() < before;
}

/// The sum of `polynomial` over `lower <= variable <= upper`. Summing
/// `(x + 1)**(k + 1) - x**(k + 1)` gives each sum of powers from those before.
static Formula sumPolynomial(const Formula &polynomial, const Atom &variable,
                             const Formula &lower, const Formula &upper) {
  Formula total, lowerPower = 1, upperPower = 1;
  std::vector<Formula> powerSums;
  for (const Formula &coefficient : polynomial.getPowersOf(variable)) {
    lowerPower *= lower;
    upperPower *= upper + 1;
    auto exponent = static_cast<int64_t>(powerSums.size()) + 1;
    Formula telescoped = upperPower - lowerPower;
    Fraction binomial = 1;
    for (int64_t j = 0; j + 1 < exponent; ++j) {
      telescoped += powerSums[j] * -binomial;
      binomial *= Fraction(exponent - j, j + 1);
    }
    powerSums.push_back(telescoped / exponent);
    total += coefficient * powerSums.back();
  }
  return total;
}

/// Adds that `bounds[chosen]` is the first of the tightest bounds. Each is
/// given as its constraint, so the tightest is the smallest.
static void chooseBound(Constraints &chamber, ArrayRef<Formula> bounds,
                        size_t chosen) {
  for (auto [i, other] : llvm::enumerate(bounds))
    if (i != chosen)
      chamber.push_back(other - bounds[chosen] - (i < chosen ? 1 : 0));
}

Formula Summation::sumOver(const Atom &variable, const PolytopeSum &sum) {
  PolytopeSum outer{sum.variables, {}};
  llvm::erase(outer.variables, variable);
  Constraints lowers, uppers;
  for (const Formula &constraint : sum.constraints) {
    BigInt sign = getCoefficient(constraint, variable);
    (sign > 0   ? lowers
     : sign < 0 ? uppers
                : outer.constraints)
        .push_back(constraint);
  }
  infinite |= lowers.empty() || uppers.empty();

  Formula total;
  for (auto [i, lower] : llvm::enumerate(lowers))
    for (auto [j, upper] : llvm::enumerate(uppers)) {
      PolytopeSum chamber = outer;
      chooseBound(chamber.constraints, lowers, i);
      chooseBound(chamber.constraints, uppers, j);
      chamber.constraints.push_back(lower + upper);
      chamber.weight = sumPolynomial(sum.weight, variable, variable - lower,
                                     upper + variable);
      total += evaluate(std::move(chamber));
    }
  return total;
}

namespace {
/// How to split a variable so that its coefficients become multiples of those
/// of another: into residue classes, or into its values if there are fewer.
struct Split {
  BigInt parts;
  /// The first value, when splitting into values.
  std::optional<BigInt> first;
};
} // namespace

static Split getSplit(const PolytopeSum &sum, const Atom &variable,
                      const Atom &summed) {
  BigInt modulus(1);
  std::optional<BigInt> lower, upper;
  for (const Formula &constraint : sum.constraints) {
    BigInt divisor = abs(getCoefficient(constraint, summed));
    BigInt own = abs(getCoefficient(constraint, variable));
    if (divisor > 1)
      modulus = lcm(modulus, divisor / gcd(divisor, own));
    if ((variable - constraint).isConstant())
      lower = (variable - constraint).getInteger();
    if ((constraint + variable).isConstant())
      upper = (constraint + variable).getInteger();
  }
  if (modulus > 1 && lower && upper && *upper - *lower < modulus)
    return {*upper - *lower + 1, lower};
  return {modulus, std::nullopt};
}

/// The number of parts to split into before `summed` has unit coefficients.
static BigInt countParts(const PolytopeSum &sum, const Atom &summed) {
  BigInt parts(1);
  for (const Atom &variable : sum.variables)
    parts *= getSplit(sum, variable, summed).parts;
  return parts;
}

static int64_t countChambers(const PolytopeSum &sum, const Atom &summed) {
  int64_t lowers = 0, uppers = 0;
  for (const Formula &constraint : sum.constraints) {
    lowers += getCoefficient(constraint, summed) > 0;
    uppers += getCoefficient(constraint, summed) < 0;
  }
  return lowers * uppers;
}

Formula Summation::splitForUnitCoefficients(const Atom &summed,
                                            const PolytopeSum &sum) {
  const Atom &variable = *llvm::find_if(sum.variables, [&](const Atom &other) {
    return getSplit(sum, other, summed).parts > 1;
  });
  Split split = getSplit(sum, variable, summed);
  if (split.parts > maxResidueClasses)
    sets.fail();
  Formula total;
  for (BigInt i(0); i < split.parts && !sets.hasFailed(); ++i) {
    PolytopeSum part = sum;
    if (split.first) {
      part.substitute(variable, *split.first + i);
      llvm::erase(part.variables, variable);
    } else {
      part = sum.getResidueClass(variable, split.parts, i);
    }
    total += evaluate(std::move(part));
  }
  return total;
}

Formula Summation::evaluate(PolytopeSum sum) {
  sets.spend(sum.weight.getSize() + sum.constraints.size());
  if (infinite || sets.hasFailed() || !sum.normalize())
    return 0;
  bool isConstantInterval =
      sum.variables.size() <= 1 &&
      llvm::all_of(sum.constraints, [](const Formula &constraint) {
        return (constraint - getVariablePart(constraint)).isConstant();
      });
  if (!isConstantInterval && sets.contradict(sum.constraints))
    return 0;
  sum.removeRedundant(sets);

  if (sum.variables.empty()) {
    std::vector<Formula> conditions;
    for (const Formula &constraint : sum.constraints)
      conditions.push_back(Formula::apply(Kind::NotNegative, {constraint}));
    return Formula::apply(
        Kind::Select, {Formula::apply(Kind::And, conditions), sum.weight, 0});
  }

  // Splits cost more than chambers, and each makes the next choice cheaper.
  auto cost = [&](const Atom &variable) {
    return std::pair(countParts(sum, variable), countChambers(sum, variable));
  };
  Atom summed =
      *llvm::min_element(sum.variables, [&](const Atom &lhs, const Atom &rhs) {
        return cost(lhs) < cost(rhs);
      });
  return countParts(sum, summed) == 1 ? sumOver(summed, sum)
                                      : splitForUnitCoefficients(summed, sum);
}

} // namespace mlir::loopy

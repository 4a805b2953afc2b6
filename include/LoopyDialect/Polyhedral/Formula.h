// Exact symbolic values: piecewise quasi-polynomials with rational coefficients
// of any size.

#ifndef LOOPYDIALECT_POLYHEDRAL_FORMULA_H
#define LOOPYDIALECT_POLYHEDRAL_FORMULA_H

#include "mlir/Analysis/Presburger/Fraction.h"
#include "mlir/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringMap.h"

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace mlir::loopy {

using BigInt = llvm::DynamicAPInt;
using presburger::Fraction;

class Formula;

/// Values of parameters, by name.
using Bindings = llvm::StringMap<BigInt>;

/// An immutable factor of a formula that is not itself a sum or a product.
/// Conditions have the values 1 and 0.
class Atom {
public:
  enum class Kind {
    Symbol,
    Floor,
    /// A sum that is not multiplied out.
    Group,
    Min,
    Max,
    NotNegative,
    IsZero,
    And,
    Or,
    /// A condition, the value where it holds, and the value elsewhere.
    Select
  };

  /// A parameter. Parameters are printed in the order of their ranks.
  static Atom parameter(StringRef name, unsigned rank);
  /// A symbol that is summed over, and so never appears in a count.
  static Atom variable(unsigned number);

  Kind getKind() const;
  StringRef getName() const;
  ArrayRef<Formula> getOperands() const;
  bool dependsOnVariable() const;
  /// A text that identifies the atom and gives its place in the order.
  StringRef getKey() const;

  bool operator==(const Atom &other) const {
    return node == other.node || getKey() == other.getKey();
  }
  bool operator!=(const Atom &other) const { return !(*this == other); }
  bool operator<(const Atom &other) const { return getKey() < other.getKey(); }

private:
  friend class Formula;
  struct Node;
  explicit Atom(Node contents);
  Atom(Kind kind, std::vector<Formula> operands);

  std::shared_ptr<const Node> node;
};

/// A polynomial in atoms. Equal formulas are equal functions; the converse need
/// not hold.
class Formula {
public:
  /// Sorted factors; a power repeats its base.
  using Monomial = SmallVector<Atom, 2>;
  /// Higher degrees come first, and the constant last.
  struct MonomialOrder {
    bool operator()(const Monomial &lhs, const Monomial &rhs) const {
      return lhs.size() != rhs.size() ? lhs.size() > rhs.size() : lhs < rhs;
    }
  };
  using Terms = std::map<Monomial, Fraction, MonomialOrder>;

  Formula() = default;
  Formula(int64_t value) : Formula(Fraction(value)) {}
  Formula(const BigInt &value) : Formula(Fraction(value)) {}
  Formula(const Fraction &value) { addTerm({}, value); }
  Formula(const Atom &atom) { addTerm({atom}, 1); }

  /// Applies `kind` to `operands`, and folds what is known.
  static Formula apply(Atom::Kind kind, std::vector<Formula> operands);
  /// Rounds down or up. Every atom is taken to be an integer.
  static Formula floor(const Formula &value);
  static Formula ceil(const Formula &value) { return -floor(-value); }
  /// Keeps `value` together in products: `(n - 2)*(m - 2)`.
  static Formula group(const Formula &value);

  void addTerm(const Monomial &monomial, const Fraction &coefficient);
  Formula &operator+=(const Formula &other);
  Formula &operator*=(const Formula &other) { return *this = *this * other; }
  Formula operator-() const { return *this * -1; }
  friend Formula operator+(Formula lhs, const Formula &rhs) {
    return lhs += rhs;
  }
  friend Formula operator-(Formula lhs, const Formula &rhs) {
    return lhs += -rhs;
  }
  friend Formula operator*(const Formula &lhs, const Formula &rhs);
  friend Formula operator/(const Formula &lhs, const Fraction &rhs) {
    return lhs * (Fraction(1) / rhs);
  }
  bool operator==(const Formula &other) const { return terms == other.terms; }
  bool operator!=(const Formula &other) const { return terms != other.terms; }
  bool operator<(const Formula &other) const { return terms < other.terms; }

  const Terms &getTerms() const { return terms; }
  bool isZero() const { return terms.empty(); }
  bool isConstant() const { return getDegree() == 0; }
  /// The largest number of factors in a term.
  unsigned getDegree() const {
    return terms.empty() ? 0 : terms.begin()->first.size();
  }
  /// The number of terms and factors at all depths: a measure of the work that
  /// the formula makes.
  size_t getSize() const;
  Fraction getConstantTerm() const { return getCoefficient(Monomial()); }
  Fraction getCoefficient(const Monomial &monomial) const;
  /// The positive number that leaves coprime integer coefficients when it is
  /// divided out.
  Fraction getContent() const;
  /// The value, if it is a known integer.
  std::optional<BigInt> getInteger() const;
  /// The atom, if the formula is nothing else.
  std::optional<Atom> getAtom() const;
  /// The formula as a polynomial in `atom`: the coefficient of each power.
  std::vector<Formula> getPowersOf(const Atom &atom) const;

  /// The first atom that `matches`, searching operands before their users.
  std::optional<Atom> find(function_ref<bool(const Atom &)> matches) const;
  /// Replaces atoms at any depth by what `replacement` gives for them. The
  /// operands of an atom that it leaves alone are searched in turn.
  Formula
  replace(function_ref<std::optional<Formula>(const Atom &)> replacement) const;
  Formula replace(const Atom &atom, const Formula &value) const;
  /// Puts in the parameters that `values` has. The others stay.
  Formula evaluate(const Bindings &values) const;

  /// The formula as a Python expression, with `floor` and `ceil` from `math`.
  std::string str() const;

private:
  Terms terms;
};

Formula operator*(const Formula &lhs, const Formula &rhs);

/// The decimal digits of `value`.
std::string toString(const BigInt &value);

} // namespace mlir::loopy

#endif

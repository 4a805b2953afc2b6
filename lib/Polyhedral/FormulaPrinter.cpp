// Prints a formula in the shortest of a few equal forms: as it is, multiplied
// out, or factored.

#include "LoopyDialect/Polyhedral/Formula.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <set>

namespace mlir::loopy {
namespace {

using Kind = Atom::Kind;

/// How tightly a text binds, loosest first.
enum class Binding { Select, Or, And, Comparison, Sum, Product, Primary };

struct Text {
  std::string text;
  Binding binding;

  /// The text, in parentheses unless it binds as tightly as `required`.
  std::string at(Binding required) const {
    return binding < required ? "(" + text + ")" : text;
  }
};

/// Larger sums are neither made by multiplying out nor factored.
constexpr size_t maxRewrittenTerms = 64;
/// Factors `x - k` are looked for up to this magnitude of `k`.
constexpr int64_t maxRoot = 8;
/// No part of a larger formula is rewritten: nobody reads it, and each level of
/// nesting would multiply the work.
constexpr size_t maxRewrittenSize = 2000;

class Printer {
public:
  explicit Printer(bool rewrites) : rewrites(rewrites) {}

  Text print(const Formula &formula);

private:
  std::string printList(ArrayRef<Formula> operands, StringRef separator,
                        Binding required);
  std::string printComparison(const Formula &value, bool isEquality);
  std::string printFloor(const Formula &value);
  Text printAtom(const Atom &atom);
  Text printSum(const Formula &formula);
  Text printFactored(const Formula &formula);

  bool rewrites;
  std::map<Atom, Text> atomTexts;
};

} // namespace

std::string Printer::printList(ArrayRef<Formula> operands, StringRef separator,
                               Binding required) {
  return llvm::join(llvm::map_to_vector(operands,
                                        [&](const Formula &operand) {
                                          return print(operand).at(required);
                                        }),
                    separator);
}

/// Prints `value >= 0` or `value == 0` without minus signs where possible, and
/// with a constant on the right.
std::string Printer::printComparison(const Formula &value, bool isEquality) {
  Formula larger, smaller;
  for (const auto &[monomial, coefficient] : value.getTerms())
    if (!monomial.empty())
      (coefficient > 0 ? larger : smaller).addTerm(monomial, abs(coefficient));
  Fraction constant = value.getConstantTerm();
  if (larger.isZero())
    return printList({smaller, constant},
                     isEquality ? " == " : " <= ", Binding::Sum);
  if (!isEquality && constant == -1 && !smaller.isZero())
    return printList({larger, smaller}, " > ", Binding::Sum);
  return printList({larger, smaller - constant},
                   isEquality ? " == " : " >= ", Binding::Sum);
}

std::string Printer::printFloor(const Formula &value) {
  Fraction constant = value.getConstantTerm();
  BigInt divisor = value.getContent().den;
  if (constant == Fraction(divisor - 1, divisor))
    return "ceil(" + print(value - constant).text + ")";
  return "floor(" + print(value).text + ")";
}

Text Printer::printAtom(const Atom &atom) {
  ArrayRef<Formula> operands = atom.getOperands();
  switch (atom.getKind()) {
  case Kind::Symbol:
    return {atom.getName().str(), Binding::Primary};
  case Kind::Floor:
    return {printFloor(operands[0]), Binding::Primary};
  case Kind::Group:
    return print(operands[0]);
  case Kind::Min:
  case Kind::Max:
    return {(atom.getKind() == Kind::Min ? "min(" : "max(") +
                printList(operands, ", ", Binding::Select) + ")",
            Binding::Primary};
  case Kind::NotNegative:
  case Kind::IsZero:
    return {printComparison(operands[0], atom.getKind() == Kind::IsZero),
            Binding::Comparison};
  case Kind::And:
    return {printList(operands, " and ", Binding::And), Binding::And};
  case Kind::Or:
    return {printList(operands, " or ", Binding::Or), Binding::Or};
  case Kind::Select:
    return {print(operands[1]).at(Binding::Sum) + " if " +
                print(operands[0]).at(Binding::Or) + " else " +
                print(operands[2]).text,
            Binding::Select};
  }
  llvm_unreachable("unknown kind of atom");
}

/// Prints `magnitude` times `factors`, with the denominator last: `3*n*m/16`.
static Text printProduct(const Fraction &magnitude, ArrayRef<Text> factors) {
  if (magnitude == 1 && factors.size() == 1)
    return factors.front();
  SmallVector<std::string> parts;
  if (magnitude.num != 1 || factors.empty())
    parts.push_back(toString(magnitude.num));
  while (!factors.empty()) {
    size_t power = factors
                       .take_while([&](const Text &factor) {
                         return factor.text == factors.front().text;
                       })
                       .size();
    parts.push_back(power == 1 ? factors.front().at(Binding::Product)
                               : factors.front().at(Binding::Primary) + "**" +
                                     std::to_string(power));
    factors = factors.drop_front(power);
  }
  std::string divisor = magnitude.den == 1 ? "" : "/" + toString(magnitude.den);
  return {llvm::join(parts, "*") + divisor, Binding::Product};
}

/// Prints term by term, starting with a positive one: `16 - n`.
Text Printer::printSum(const Formula &formula) {
  auto textOf = [&](const Atom &atom) {
    auto known = atomTexts.find(atom);
    if (known == atomTexts.end())
      known = atomTexts.emplace(atom, printAtom(atom)).first;
    return known->second;
  };
  SmallVector<std::pair<bool, Text>> terms;
  for (const auto &[monomial, coefficient] : formula.getTerms())
    terms.emplace_back(
        coefficient > 0,
        printProduct(abs(coefficient), llvm::map_to_vector(monomial, textOf)));
  if (terms.empty())
    return {"0", Binding::Primary};
  auto *first = llvm::find_if(terms, [](auto &term) { return term.first; });
  if (first != terms.end() && terms.size() == 1)
    return first->second;
  if (first != terms.end())
    std::rotate(terms.begin(), first, first + 1);

  std::string text;
  for (const auto &[isPositive, term] : terms) {
    if (!text.empty())
      text += isPositive ? " + " : " - ";
    else if (!isPositive)
      text += "-";
    text += term.at(Binding::Product);
  }
  return {text, Binding::Sum};
}

/// Divides `formula` by `atom - root`, if that leaves no remainder.
static bool divideByRoot(Formula &formula, const Atom &atom, int64_t root) {
  std::vector<Formula> powers = formula.getPowersOf(atom);
  Formula quotient, remainder;
  for (const Formula &coefficient : llvm::reverse(powers)) {
    quotient = quotient * atom + remainder;
    remainder = remainder * root + coefficient;
  }
  if (remainder.isZero())
    formula = quotient;
  return remainder.isZero();
}

/// Takes out the content and the linear factors: `n*(n - 1)*(n - 2)/6`.
Text Printer::printFactored(const Formula &formula) {
  Fraction content = formula.getContent();
  Formula rest = formula / content;
  std::set<Atom> atoms;
  for (const auto &term : rest.getTerms())
    atoms.insert(term.first.begin(), term.first.end());

  SmallVector<Text> factors;
  for (const Atom &atom : atoms)
    for (int64_t step = 0; step <= 2 * maxRoot; ++step) {
      int64_t root = step % 2 ? (step + 1) / 2 : -step / 2;
      while (rest.getDegree() > 1 && divideByRoot(rest, atom, root))
        factors.push_back(printSum(Formula(atom) - root));
    }
  factors.push_back(printSum(rest));
  return printProduct(content, factors);
}

/// Multiplies out the groups, unless that makes too many terms.
static Formula multiplyOut(const Formula &formula) {
  Formula sum;
  for (const auto &[monomial, coefficient] : formula.getTerms()) {
    Formula product = coefficient;
    for (const Atom &atom : monomial) {
      product *= atom.getKind() == Kind::Group
                     ? multiplyOut(atom.getOperands()[0])
                     : atom;
      if (product.getTerms().size() > maxRewrittenTerms)
        return formula;
    }
    sum += product;
  }
  return sum;
}

Text Printer::print(const Formula &formula) {
  Text best = printSum(formula);
  if (!rewrites)
    return best;
  auto consider = [&](Text text) {
    if (text.text.size() <= best.text.size())
      best = std::move(text);
  };
  auto considerFactors = [&](const Formula &sum) {
    size_t size = sum.getTerms().size();
    // A sum with integer coefficients reads best as it is: `2*n + 2`.
    if (size > 1 && size <= maxRewrittenTerms &&
        (sum.getDegree() > 1 || sum.getContent().den != 1))
      consider(printFactored(sum));
  };
  Formula expanded = multiplyOut(formula);
  if (expanded != formula) {
    consider(printSum(expanded));
    considerFactors(expanded);
  }
  considerFactors(formula);
  return best;
}

std::string Formula::str() const {
  return Printer(getSize() <= maxRewrittenSize).print(*this).text;
}

} // namespace mlir::loopy

// The algebra of formulas: arithmetic, folding and substitution.

#include "LoopyDialect/Polyhedral/Formula.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/Format.h"

namespace mlir::loopy {

using Kind = Atom::Kind;

struct Atom::Node {
  Kind kind;
  std::string name;
  std::vector<Formula> operands;
  bool dependsOnVariable;
  std::string key;
  size_t size = 1;
};

Atom::Atom(Node contents) : node(std::make_shared<Node>(std::move(contents))) {}

// A key starts with that of the first symbol inside, so `ceil(n/16)` is sorted
// where `n` would be.
Atom::Atom(Kind kind, std::vector<Formula> operands) {
  Node contents{kind, "", std::move(operands), false, ""};
  llvm::raw_string_ostream key(contents.key);
  for (const Formula &operand : contents.operands) {
    for (const auto &[monomial, coefficient] : operand.getTerms()) {
      for (const Atom &factor : monomial) {
        key << factor.getKey() << '*';
        contents.dependsOnVariable |= factor.dependsOnVariable();
      }
      key << coefficient;
    }
    key << ',';
    contents.size += operand.getSize();
  }
  key << '{' << static_cast<int>(kind) << ':' << contents.key.size() << '}';
  node = std::make_shared<Node>(std::move(contents));
}

Atom Atom::parameter(StringRef name, unsigned rank) {
  std::string key;
  llvm::raw_string_ostream(key) << llvm::format("!%05u", rank) << name;
  return Atom({Kind::Symbol, name.str(), {}, false, key});
}

Atom Atom::variable(unsigned number) {
  std::string name;
  llvm::raw_string_ostream(name) << llvm::format("#%05u", number);
  return Atom({Kind::Symbol, name, {}, true, name});
}

Kind Atom::getKind() const { return node->kind; }
StringRef Atom::getName() const { return node->name; }
ArrayRef<Formula> Atom::getOperands() const { return node->operands; }
bool Atom::dependsOnVariable() const { return node->dependsOnVariable; }
StringRef Atom::getKey() const { return node->key; }

void Formula::addTerm(const Monomial &monomial, const Fraction &coefficient) {
  auto term = terms.try_emplace(monomial).first;
  term->second += coefficient;
  if (term->second.num == 0)
    terms.erase(term);
}

Formula &Formula::operator+=(const Formula &other) {
  for (const auto &[monomial, coefficient] : other.terms)
    addTerm(monomial, coefficient);
  return *this;
}

Formula operator*(const Formula &lhs, const Formula &rhs) {
  Formula product;
  for (const auto &[left, leftCoefficient] : lhs.terms)
    for (const auto &[right, rightCoefficient] : rhs.terms) {
      Formula::Monomial factors;
      std::merge(left.begin(), left.end(), right.begin(), right.end(),
                 std::back_inserter(factors));
      product.addTerm(factors, leftCoefficient * rightCoefficient);
    }
  return product;
}

size_t Formula::getSize() const {
  size_t size = terms.size();
  for (const Monomial &monomial : llvm::make_first_range(terms))
    for (const Atom &factor : monomial)
      size += factor.node->size;
  return size;
}

Fraction Formula::getCoefficient(const Monomial &monomial) const {
  auto term = terms.find(monomial);
  return term == terms.end() ? Fraction(0) : term->second;
}

Fraction Formula::getContent() const {
  if (isZero())
    return 1;
  BigInt numerator(0), denominator(1);
  for (const Fraction &coefficient : llvm::make_second_range(terms)) {
    numerator = gcd(numerator, abs(coefficient.num));
    denominator = lcm(denominator, coefficient.den);
  }
  return {numerator, denominator};
}

std::optional<BigInt> Formula::getInteger() const {
  if (!isConstant() || getConstantTerm().den != 1)
    return std::nullopt;
  return getConstantTerm().num;
}

std::optional<Atom> Formula::getAtom() const {
  if (terms.size() != 1 || getDegree() != 1 || terms.begin()->second != 1)
    return std::nullopt;
  return terms.begin()->first.front();
}

std::vector<Formula> Formula::getPowersOf(const Atom &atom) const {
  std::vector<Formula> powers(1);
  for (const auto &[monomial, coefficient] : terms) {
    Monomial rest = monomial;
    llvm::erase(rest, atom);
    size_t power = monomial.size() - rest.size();
    powers.resize(std::max(powers.size(), power + 1));
    powers[power].addTerm(rest, coefficient);
  }
  return powers;
}

/// `floor((floor(x) + k)/d)` is `floor((x + k)/d)`. Returns the latter operand
/// if `value` has the form of the former.
static std::optional<Formula> removeInnerFloor(const Formula &value) {
  Fraction unit(1, value.getContent().den);
  for (const auto &[monomial, coefficient] : value.getTerms())
    if (monomial.size() == 1 && monomial[0].getKind() == Kind::Floor &&
        coefficient == unit)
      return value + (monomial[0].getOperands()[0] - monomial[0]) * unit;
  return std::nullopt;
}

// Inside the atom, coefficients lie between -1 and 1, the first is positive,
// and the constant is the smallest that is not negative and gives these values.
Formula Formula::floor(const Formula &value) {
  Formula whole, rest;
  for (const auto &[monomial, coefficient] : value.terms) {
    if (monomial.empty())
      continue;
    BigInt truncated = coefficient.num / coefficient.den;
    whole.addTerm(monomial, truncated);
    rest.addTerm(monomial, coefficient - truncated);
  }
  whole += presburger::floor(value.getConstantTerm());
  if (rest.isZero())
    return whole;

  BigInt divisor = rest.getContent().den;
  BigInt offset =
      mod(presburger::floor(value.getConstantTerm() * divisor), divisor);
  rest += Fraction(offset, divisor);
  if (rest.terms.begin()->second < 0)
    return whole - floor(Fraction(divisor - 1, divisor) - rest);
  if (std::optional<Formula> flat = removeInnerFloor(rest))
    return whole + floor(*flat);
  return whole + Atom(Kind::Floor, {rest});
}

Formula Formula::group(const Formula &value) {
  if (value.terms.size() < 2)
    return value;
  Fraction content = value.getContent();
  return Formula(Atom(Kind::Group, {value / content})) * content;
}

/// Folds the operands of an associative, commutative and idempotent operation.
static void foldOperands(Kind kind, std::vector<Formula> &operands) {
  bool keepsLarger = kind == Kind::Max || kind == Kind::Or;
  std::vector<Formula> kept;
  for (const Formula &operand : operands) {
    auto rival = llvm::find_if(kept, [&](const Formula &other) {
      return (operand - other).isConstant();
    });
    if (rival == kept.end())
      kept.push_back(operand);
    else if (((operand - *rival).getConstantTerm() > 0) == keepsLarger)
      *rival = operand;
  }
  if (kind == Kind::And || kind == Kind::Or) {
    Formula decisive = kind == Kind::Or, neutral = kind == Kind::And;
    llvm::erase(kept, neutral);
    if (llvm::is_contained(kept, decisive))
      kept = {decisive};
    if (kept.empty())
      kept = {neutral};
  }
  llvm::sort(kept, [](const Formula &lhs, const Formula &rhs) {
    return lhs.isConstant() != rhs.isConstant() ? rhs.isConstant() : lhs < rhs;
  });
  operands = std::move(kept);
}

Formula Formula::apply(Kind kind, std::vector<Formula> operands) {
  switch (kind) {
  case Kind::Symbol:
    llvm_unreachable("a symbol is no operation");
  case Kind::Floor:
    return floor(operands[0]);
  case Kind::Group:
    return group(operands[0]);
  case Kind::NotNegative:
  case Kind::IsZero:
    if (operands[0].isConstant())
      return operands[0].isZero() ||
             (kind == Kind::NotNegative && operands[0].getConstantTerm() > 0);
    operands[0] = operands[0] / operands[0].getContent();
    break;
  case Kind::Select:
    if (operands[0].isConstant() || operands[1] == operands[2])
      return operands[operands[0].isZero() ? 2 : 1];
    if (operands[1].isConstant() && operands[2].isZero())
      return operands[0] * operands[1];
    break;
  case Kind::Min:
  case Kind::Max:
  case Kind::And:
  case Kind::Or:
    foldOperands(kind, operands);
    if (operands.size() == 1)
      return operands[0];
    break;
  }
  return Atom(kind, std::move(operands));
}

std::optional<Atom>
Formula::find(function_ref<bool(const Atom &)> matches) const {
  for (const Monomial &monomial : llvm::make_first_range(terms))
    for (const Atom &atom : monomial) {
      for (const Formula &operand : atom.getOperands())
        if (std::optional<Atom> found = operand.find(matches))
          return found;
      if (matches(atom))
        return atom;
    }
  return std::nullopt;
}

Formula Formula::replace(
    function_ref<std::optional<Formula>(const Atom &)> replacement) const {
  auto replaceAtom = [&](const Atom &atom) -> Formula {
    if (std::optional<Formula> value = replacement(atom))
      return *value;
    std::vector<Formula> operands;
    for (const Formula &operand : atom.getOperands())
      operands.push_back(operand.replace(replacement));
    if (llvm::equal(operands, atom.getOperands()))
      return atom;
    return apply(atom.getKind(), std::move(operands));
  };
  std::map<Atom, Formula> replaced;
  Formula sum;
  for (const auto &[monomial, coefficient] : terms) {
    Formula product = coefficient;
    for (const Atom &atom : monomial) {
      auto [value, isNew] = replaced.try_emplace(atom);
      if (isNew)
        value->second = replaceAtom(atom);
      product *= value->second;
    }
    sum += product;
  }
  return sum;
}

Formula Formula::replace(const Atom &atom, const Formula &value) const {
  return replace([&](const Atom &other) {
    return other == atom ? std::optional(value) : std::nullopt;
  });
}

Formula Formula::evaluate(const Bindings &values) const {
  return replace([&](const Atom &atom) -> std::optional<Formula> {
    auto value = values.find(atom.getName());
    if (atom.getKind() != Kind::Symbol || value == values.end())
      return std::nullopt;
    return Formula(value->second);
  });
}

std::string toString(const BigInt &value) {
  std::string text;
  llvm::raw_string_ostream(text) << value;
  return text;
}

} // namespace mlir::loopy

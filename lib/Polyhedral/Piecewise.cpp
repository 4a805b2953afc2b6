// Splits a formula into disjoint pieces, merges those that one polynomial
// describes, and writes the rest with `min` and `max` where they fit.

#include "Piecewise.h"

#include "llvm/ADT/STLExtras.h"

#include <set>

namespace mlir::loopy {
namespace {

using Kind = Atom::Kind;

/// A formula with more pieces is left as a sum of conditional terms.
constexpr size_t maxPieces = 24;
/// So is one whose splitting has to rewrite more than this, by `getSize`.
constexpr size_t maxRewritten = 50'000;
/// Two polynomials are compared value by value on a piece up to this wide.
constexpr int64_t maxThinWidth = 4;

struct Piece {
  isl::Set domain;
  Formula value;
};

class PiecewiseFormula {
public:
  explicit PiecewiseFormula(FormulaSets &sets) : sets(sets) {}

  /// Adds the pieces of `value` on `domain`. Fails if there are too many.
  bool split(const Formula &value, const isl::Set &domain);
  void merge();
  Formula toFormula();

private:
  bool splitOn(const Atom &condition, const isl::Set &domain,
               const Formula &ifTrue, const Formula &ifFalse);
  bool holdsOn(ArrayRef<Formula> constraints, const isl::Set &domain);
  Formula specialize(Formula value, const isl::Set &domain);
  bool vanishesOn(const Formula &value, const isl::Set &domain);
  bool vanishesOnConvex(Formula value, const isl::BasicSet &part);
  bool isExtremum(Kind kind, ArrayRef<Piece> candidates);
  std::optional<Formula> toExtremum();

  FormulaSets &sets;
  std::vector<Piece> pieces;
  size_t numLeaves = 0, rewritten = 0;
};

} // namespace

static void extend(Piece &piece, const isl::Set &domain) {
  piece.domain = isl::coalesce(piece.domain | domain);
}

static bool hasEquality(const isl::Set &domain) {
  isl::BasicSet hull = isl::own(isl_set_affine_hull(domain.copy()));
  return isl_basic_set_plain_is_universe(hull.get()) == isl_bool_false;
}

static Formula removeGroups(const Formula &value) {
  return value.replace([](const Atom &atom) -> std::optional<Formula> {
    if (atom.getKind() != Kind::Group)
      return std::nullopt;
    return removeGroups(atom.getOperands()[0]);
  });
}

static bool isCondition(const Atom &atom) {
  ArrayRef<Formula> operands = atom.getOperands();
  if (atom.getKind() == Kind::NotNegative || atom.getKind() == Kind::IsZero)
    return isAffine(operands[0]);
  return (atom.getKind() == Kind::And || atom.getKind() == Kind::Or) &&
         llvm::all_of(operands, [](const Formula &operand) {
           return operand.getAtom() && isCondition(*operand.getAtom());
         });
}

/// The first condition in `value` that is no part of another.
static std::optional<Atom> findCondition(const Formula &value) {
  for (const auto &term : value.getTerms())
    for (const Atom &atom : term.first) {
      if (isCondition(atom))
        return atom;
      for (const Formula &operand : atom.getOperands())
        if (std::optional<Atom> found = findCondition(operand))
          return found;
    }
  return std::nullopt;
}

static Formula getValues(Kind kind, ArrayRef<Piece> pieces) {
  std::vector<Formula> values;
  for (const Piece &piece : pieces)
    values.push_back(piece.value);
  return Formula::apply(kind, values);
}

bool PiecewiseFormula::splitOn(const Atom &condition, const isl::Set &domain,
                               const Formula &ifTrue, const Formula &ifFalse) {
  isl::Set holds = sets.whereTrue(condition);
  return split(ifTrue, domain & holds) && split(ifFalse, domain - holds);
}

bool PiecewiseFormula::split(const Formula &value, const isl::Set &domain) {
  if (sets.isEmpty(domain))
    return !sets.hasFailed();
  rewritten += value.getSize();
  if (rewritten > maxRewritten)
    return false;
  if (std::optional<Atom> condition = findCondition(value))
    return splitOn(*condition, domain, value.replace(*condition, 1),
                   value.replace(*condition, 0));

  if (std::optional<Atom> extremum = value.find([](const Atom &atom) {
        return (atom.getKind() == Kind::Min || atom.getKind() == Kind::Max) &&
               llvm::all_of(atom.getOperands(), isAffine);
      })) {
    ArrayRef<Formula> operands = extremum->getOperands();
    auto without = [&](size_t loser) {
      std::vector<Formula> rest = operands.vec();
      rest.erase(rest.begin() + loser);
      return value.replace(*extremum,
                           Formula::apply(extremum->getKind(), rest));
    };
    Formula firstIsLarger =
        Formula::apply(Kind::NotNegative, {operands[0] - operands[1]});
    bool isMax = extremum->getKind() == Kind::Max;
    return splitOn(*firstIsLarger.getAtom(), domain, without(isMax),
                   without(!isMax));
  }

  Formula polynomial = removeGroups(value);
  auto same = llvm::find_if(
      pieces, [&](const Piece &piece) { return piece.value == polynomial; });
  if (same == pieces.end())
    pieces.push_back({domain, polynomial});
  else
    extend(*same, domain);
  return ++numLeaves <= maxPieces;
}

bool PiecewiseFormula::holdsOn(ArrayRef<Formula> constraints,
                               const isl::Set &domain) {
  return sets.isEmpty(domain - sets.where(constraints));
}

/// Uses what `domain` says of each floor: `ceil(n/16)` is `n/16` where 16
/// divides `n`, and 1 where `1 <= n <= 16`.
Formula PiecewiseFormula::specialize(Formula value, const isl::Set &domain) {
  std::set<Atom> seen;
  std::optional<Bindings> sample;
  while (std::optional<Atom> atom = value.find([&](const Atom &atom) {
    return atom.getKind() == Kind::Floor && isAffine(atom) &&
           seen.insert(atom).second;
  })) {
    if (!sample)
      sample = sets.getSample(domain);
    for (const Formula &base : {Formula(), atom->getOperands()[0]}) {
      Formula guess = base + (*atom - base).evaluate(*sample);
      if (holdsOn({guess - *atom, *atom - guess}, domain)) {
        value = value.replace(*atom, guess);
        break;
      }
    }
  }
  return value;
}

bool PiecewiseFormula::vanishesOnConvex(Formula value,
                                        const isl::BasicSet &part) {
  isl::Set domain = isl::own(isl_set_from_basic_set(part.copy()));
  value = specialize(value, domain);
  if (sets.isEmpty(domain) || value.isZero())
    return true;
  if (isAffine(value))
    return holdsOn({value, -value}, domain);

  // Each slice replaces the last symbol of a constraint by earlier ones, so the
  // recursion ends.
  for (const Formula &constraint : sets.getConstraints(part, {})) {
    if (constraint.isConstant() || constraint.find([](const Atom &atom) {
          return atom.getKind() == Kind::Floor;
        }))
      continue;
    Formula linear = constraint - constraint.getConstantTerm();
    const auto &[last, coefficient] = *linear.getTerms().rbegin();
    if (value.replace(last.front(), 0) == value)
      continue;
    auto range = sets.getRange(linear, domain);
    if (!range || range->second - range->first >= maxThinWidth)
      continue;
    for (BigInt slice = range->first; slice <= range->second; ++slice) {
      Formula offset = linear - slice;
      Formula solved = last.front() - offset / coefficient;
      if (!vanishesOn(value.replace(last.front(), solved),
                      domain & sets.where({offset, -offset})))
        return false;
    }
    return true;
  }
  return false;
}

/// A no may also mean that it could not be shown.
bool PiecewiseFormula::vanishesOn(const Formula &value,
                                  const isl::Set &domain) {
  isl::Set known = isl::own(isl_set_compute_divs(domain.copy()));
  if (!known)
    sets.fail();
  return llvm::all_of(isl::basicSets(known), [&](const isl::BasicSet &part) {
    return vanishesOnConvex(value, part);
  });
}

// A thin piece often fits its neighbour's polynomial: `n*(n - 1)/2` also gives
// the zero at `n = 0` and `n = 1`.
void PiecewiseFormula::merge() {
  // Flat pieces go last, so that they are the first to look for a host.
  std::stable_partition(pieces.begin(), pieces.end(), [](const Piece &piece) {
    return !hasEquality(piece.domain);
  });
  for (size_t i = pieces.size(); i-- > 0 && pieces.size() > 1;) {
    Bindings sample = sets.getSample(pieces[i].domain);
    auto host = llvm::find_if(pieces, [&](const Piece &other) {
      Formula difference = other.value - pieces[i].value;
      return &other != &pieces[i] && difference.evaluate(sample).isZero() &&
             vanishesOn(difference, pieces[i].domain);
    });
    if (host == pieces.end())
      continue;
    extend(*host, pieces[i].domain);
    pieces.erase(pieces.begin() + i);
  }
  for (Piece &piece : pieces)
    piece.value = specialize(piece.value, piece.domain);
}

bool PiecewiseFormula::isExtremum(Kind kind, ArrayRef<Piece> candidates) {
  return llvm::all_of(candidates, [&](const Piece &piece) {
    Constraints wins;
    for (const Piece &other : candidates)
      wins.push_back((piece.value - other.value) *
                     (kind == Kind::Max ? 1 : -1));
    return holdsOn(wins, piece.domain);
  });
}

/// Recognizes `max(a, b)`, `min(a, b)` and `max(min(a, b), 0)`.
std::optional<Formula> PiecewiseFormula::toExtremum() {
  if (!llvm::all_of(pieces, [](Piece &piece) { return isAffine(piece.value); }))
    return std::nullopt;
  for (Kind kind : {Kind::Max, Kind::Min})
    if (isExtremum(kind, pieces))
      return getValues(kind, pieces);

  ArrayRef<Piece> positive = ArrayRef(pieces).drop_back();
  if (!pieces.back().value.isZero() || !isExtremum(Kind::Min, positive))
    return std::nullopt;
  Constraints allPositive;
  for (const Piece &piece : positive) {
    if (!holdsOn(piece.value, piece.domain))
      return std::nullopt;
    allPositive.push_back(piece.value / piece.value.getContent() - 1);
  }
  if (!sets.isEmpty(pieces.back().domain & sets.where(allPositive)))
    return std::nullopt;
  return Formula::apply(Kind::Max, {getValues(Kind::Min, positive), 0});
}

Formula PiecewiseFormula::toFormula() {
  if (pieces.size() <= 1)
    return pieces.empty() ? Formula() : pieces.front().value;
  llvm::stable_sort(pieces, [](const Piece &lhs, const Piece &rhs) {
    return !lhs.value.isZero() && rhs.value.isZero();
  });
  if (!llvm::all_of(pieces, [](Piece &p) { return p.value.isConstant(); }))
    if (std::optional<Formula> extremum = toExtremum())
      return *extremum;

  // Each condition takes for granted that those before it are false.
  Formula result = pieces.back().value;
  Piece remaining = pieces.back();
  for (const Piece &piece : llvm::drop_begin(llvm::reverse(pieces))) {
    extend(remaining, piece.domain);
    Formula condition = sets.getCondition(
        isl::coalesce(isl::gist(piece.domain, remaining.domain)));
    result = Formula::apply(Kind::Select, {condition, piece.value, result});
  }
  return result;
}

Formula mergeCases(const Formula &formula, FormulaSets &sets) {
  if (formula.isConstant())
    return formula;
  sets.reset();
  PiecewiseFormula piecewise(sets);
  Formula merged = formula;
  if (piecewise.split(formula, sets.getContext())) {
    piecewise.merge();
    merged = piecewise.toFormula();
  }
  if (sets.hasFailed())
    merged = formula;
  sets.reset();
  return merged;
}

} // namespace mlir::loopy

// Takes flat subscripts such as `i*m + j` apart.

#include "Digits.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::loopy {

static constexpr unsigned maxDepth = 12;

namespace {
/// An affine function times some functions of the scalar arguments.
struct Monomial {
  isl::PwAff value;
  SmallVector<isl::PwAff> factors;
};

/// The digits and the radices between them, the lowest first.
struct Number {
  SmallVector<isl::PwAff> digits, radices;
};
} // namespace

static bool areSame(const isl::PwAff &a, const isl::PwAff &b) {
  return isl::toInteger(a - b) == 0;
}

static bool isSize(const isl::PwAff &function) {
  return function &&
         llvm::none_of(isl::usedParameters(function), [](const isl::Id &id) {
           return asIname(KernelSets::valueOf(id));
         });
}

/// Adds the terms of `value` times `scale` to `terms`.
static bool expand(KernelSets &sets, Value value, Monomial scale,
                   SmallVectorImpl<Monomial> &terms, unsigned depth = 0) {
  if (isl::PwAff whole = sets.affine(value)) {
    terms.push_back({isl::own(isl_pw_aff_mul(whole.copy(), scale.value.copy())),
                     scale.factors});
    return true;
  }
  Operation *op = value.getDefiningOp();
  if (!op || depth == maxDepth ||
      (!value.getType().isIndex() && !value.getType().isInteger(32) &&
       !value.getType().isInteger(64)))
    return false;
  auto into = [&](unsigned operand) {
    return expand(sets, op->getOperand(operand), scale, terms, depth + 1);
  };
  if (isa<arith::IndexCastOp, arith::ExtSIOp>(op))
    return into(0);
  if (isa<arith::AddIOp, arith::SubIOp>(op) && into(0)) {
    scale.value = scale.value * (isa<arith::SubIOp>(op) ? -1 : 1);
    return into(1);
  }
  if (isa<arith::MulIOp>(op))
    for (unsigned side : {1, 0})
      if (isl::PwAff size = sets.affine(op->getOperand(side)); isSize(size)) {
        if (std::optional<int64_t> constant = isl::toInteger(size))
          scale.value = scale.value * *constant;
        else
          scale.factors.push_back(size);
        return into(1 - side);
      }
  return false;
}

static std::optional<Number> findDigits(KernelSets &sets, const Access &access,
                                        Value subscript) {
  SmallVector<Monomial> terms;
  if (!expand(sets, subscript, {sets.constant(1)}, terms))
    return std::nullopt;
  isl::Set points =
      evaluatedInstances(sets, access.op).set & sets.assumptions();
  Number number;
  for (;;) {
    isl::PwAff digit = sets.constant(0);
    for (const Monomial &term : terms)
      if (term.factors.empty())
        digit = digit + term.value;
    llvm::erase_if(terms, [](Monomial &term) { return term.factors.empty(); });
    number.digits.push_back(digit);
    if (terms.empty())
      return number;
    auto find = [](Monomial &term, const isl::PwAff &radix) {
      return llvm::find_if(term.factors, [&](const isl::PwAff &factor) {
        return areSame(factor, radix);
      });
    };
    auto fits = [&](const isl::PwAff &radix) {
      return llvm::all_of(terms,
                          [&](Monomial &term) {
                            return find(term, radix) != term.factors.end();
                          }) &&
             isl::isSubset(points, isl::le(sets.constant(0), digit) &
                                       isl::lt(digit, radix)) ==
                 isl::Answer::Yes;
    };
    auto *radix = llvm::find_if(terms[0].factors, fits);
    if (radix == terms[0].factors.end())
      return std::nullopt;
    number.radices.push_back(*radix);
    for (Monomial &term : terms)
      term.factors.erase(find(term, number.radices.back()));
  }
}

std::optional<MatchedDigits> matchDigits(KernelSets &sets, const Access &a,
                                         const Access &b) {
  MatchedDigits result;
  for (auto [x, y] : llvm::zip(a.indices, b.indices)) {
    isl::PwAff first = sets.affine(x), second = sets.affine(y);
    std::optional<Number> p, q;
    if (!first && !second && (p = findDigits(sets, a, x)) &&
        (q = findDigits(sets, b, y)) &&
        llvm::equal(p->radices, q->radices, areSame)) {
      llvm::append_range(result.subscriptsOfA, llvm::reverse(p->digits));
      llvm::append_range(result.subscriptsOfB, llvm::reverse(q->digits));
    } else {
      result.subscriptsOfA.push_back(first);
      result.subscriptsOfB.push_back(second);
    }
  }
  if (result.subscriptsOfA.size() == a.indices.size())
    return std::nullopt;
  return result;
}

} // namespace mlir::loopy

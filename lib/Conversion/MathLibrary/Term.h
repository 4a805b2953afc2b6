// Scalar values with C++ operators, so that code that builds arithmetic reads
// like the arithmetic.

#ifndef LOOPYDIALECT_CONVERSION_MATHLIBRARY_TERM_H
#define LOOPYDIALECT_CONVERSION_MATHLIBRARY_TERM_H

#include "mlir/IR/Builders.h"

#include <type_traits>

namespace mlir::loopy::mathlib {

/// An integer or float value and the builder for ops on it, or else a bare
/// number, which takes the type of the term that it is combined with.
class Term {
public:
  Term(ImplicitLocOpBuilder &builder, Value value)
      : builder(&builder), value(value) {}
  template <typename Number,
            typename = std::enable_if_t<std::is_arithmetic_v<Number>>>
  Term(Number number) : number(number) {}

  bool isBare() const { return !value; }
  Value getValue() const { return value; }
  Type getType() const { return value.getType(); }
  ImplicitLocOpBuilder &getBuilder() const { return *builder; }
  int getWidth() const {
    return getType().isIndex() ? 64 : int(getType().getIntOrFloatBitWidth());
  }

  /// The bits in the significand of this float's type, with the hidden one.
  int getPrecision() const;
  /// The exponent of the largest finite number of this float's type.
  int getMaxExponent() const;

  /// `other` with this term's type if it is bare, and otherwise as it is.
  Term adopt(const Term &other) const;

  /// Creates an op from `arguments` and returns its result.
  template <typename OpTy, typename... Arguments>
  Term build(Arguments... arguments) const {
    return {*builder, OpTy::create(*builder, arguments...)};
  }

  /// The same number in another type; integers are taken as signed.
  Term convert(Type type) const;
  Term toInteger(int width) const;
  /// The low bits of an integer, padded with zeros if `width` is larger.
  Term resizeUnsigned(int width) const;
  Term bitcast(Type type) const;
  /// The integer with this term's bits.
  Term getBits() const;

private:
  ImplicitLocOpBuilder *builder = nullptr;
  Value value;
  long double number = 0;
};

// These mean what they mean in C, on floats and on signed integers. `&` and `|`
// also join conditions.
Term operator+(Term a, Term b);
Term operator-(Term a, Term b);
Term operator*(Term a, Term b);
Term operator/(Term a, Term b);
Term operator&(Term a, Term b);
Term operator|(Term a, Term b);
Term operator^(Term a, Term b);
Term operator<<(Term a, Term b);
Term operator>>(Term a, Term b);
Term operator==(Term a, Term b);
Term operator!=(Term a, Term b);
Term operator<(Term a, Term b);
Term operator<=(Term a, Term b);
Term operator>(Term a, Term b);
Term operator>=(Term a, Term b);
Term operator-(Term a);
Term operator!(Term a);

Term shiftRightUnsigned(Term a, Term b);
Term remainderUnsigned(Term a, Term b);
Term select(Term condition, Term ifTrue, Term ifFalse);
/// `x` limited to `high`. A NaN stays.
Term atMost(Term x, Term high);
/// `x` limited to `low` and `high`. A NaN stays.
Term clamp(Term x, Term low, Term high);

Term abs(Term x);
Term floor(Term x);
Term rint(Term x);
Term sqrt(Term x);

using Terms = SmallVector<Term, 3>;

/// The results of `compute`, which only runs if `condition` holds, or else
/// `otherwise`.
Terms computeIf(Term condition, function_ref<Terms()> compute,
                const Terms &otherwise);

/// Replaces `state` by `step(state)` as long as `condition(state)` holds.
Terms repeat(const Terms &state, function_ref<Term(const Terms &)> condition,
             function_ref<Terms(const Terms &)> step);

} // namespace mlir::loopy::mathlib

#endif // LOOPYDIALECT_CONVERSION_MATHLIBRARY_TERM_H

// The functions of C's <math.h> as builders of plain arithmetic. Each works for
// f32 and f64 and needs neither the other type nor a fused multiply-add.

#ifndef LOOPYDIALECT_CONVERSION_MATHLIBRARY_FUNCTIONS_H
#define LOOPYDIALECT_CONVERSION_MATHLIBRARY_FUNCTIONS_H

#include "Term.h"

#include <limits>

namespace mlir::loopy::mathlib {

constexpr long double pi = 3.14159265358979323846264338327950288L;
constexpr long double ln2 = 0.69314718055994530941723212145817657L;
constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double notANumber = std::numeric_limits<double>::quiet_NaN();

//===- Tools.cpp ----------------------------------------------------------===//

/// The unevaluated sum of a float and a much smaller one, which has twice the
/// precision of either.
struct Pair {
  Term high;
  Term low;
};

Pair addExactly(Term a, Term b);
Pair multiplyExactly(Term a, Term b);
Pair multiply(Pair a, Pair b);
/// `number` as a pair with the type of `like`.
Pair getPair(Term like, long double number);
/// `number` rounded to `bits` significant bits.
long double roundToBits(long double number, int bits);

/// The power series with the given coefficients, cut where the rest is below
/// the precision of `x` for |x| <= bound.
Term sumSeries(Term x, long double bound,
               function_ref<long double(int)> coefficient);

/// The Chebyshev interpolant of `function` on [low, high], of the degree that
/// makes the absolute error less than the precision of `x`.
Term interpolate(Term x, long double low, long double high,
                 function_ref<long double(long double)> function);

//===- Exact.cpp ----------------------------------------------------------===//

/// A positive number as `significand * 2^exponent`, with the significand in
/// [1, 2). The exponent is an integer of the number's width.
struct Parts {
  Term significand;
  Term exponent;
};

Parts decompose(Term x);
/// The significand of `parts` as an i64 without its binary point.
Term getDigits(const Parts &parts);
/// 2^n as a normal number of the type of `like`; `n` has the same width.
Term powerOfTwo(Term like, Term n);

Term isnan(Term x);
Term isinf(Term x);
Term isfinite(Term x);
Term isnormal(Term x);
Term signbit(Term x);
Term copysign(Term x, Term y);
Term trunc(Term x);
Term round(Term x);
Term ldexp(Term x, Term n);
Term logb(Term x);
Term ilogb(Term x);
Term nextafter(Term x, Term y);
Term fdim(Term x, Term y);
Term fmod(Term x, Term y);
Term remainder(Term x, Term y);
Term fma(Term x, Term y, Term z);
/// An integer to an integer power, rounded towards zero.
Term ipow(Term x, Term n);

//===- Exponential.cpp ----------------------------------------------------===//

/// e^x * 2^shift, which overflows only if the product does.
Term expOfPair(Pair x, int shift = 0);
/// The logarithm of a positive, finite number.
Pair logAsPair(Term x);

Term exp(Term x);
Term exp2(Term x);
Term exp10(Term x);
Term expm1(Term x);
Term log(Term x);
Term log2(Term x);
Term log10(Term x);
Term log1p(Term x);
Term pow(Term x, Term y);
Term cbrt(Term x);
Term hypot(Term x, Term y);
Term sinh(Term x);
Term cosh(Term x);
Term tanh(Term x);
Term asinh(Term x);
Term acosh(Term x);
Term atanh(Term x);

//===- Circular.cpp -------------------------------------------------------===//

Term sin(Term x);
Term cos(Term x);
Term tan(Term x);
/// sin(pi * x) for x >= 0.
Term sinpi(Term x);
Term asin(Term x);
Term acos(Term x);
Term atan(Term x);
Term atan2(Term y, Term x);

//===- Special.cpp --------------------------------------------------------===//

Term erf(Term x);
Term erfc(Term x);
Term tgamma(Term x);
Term lgamma(Term x);

//===- Bessel.cpp ---------------------------------------------------------===//

Term j0(Term x);
Term j1(Term x);
Term y0(Term x);
Term y1(Term x);

} // namespace mlir::loopy::mathlib

#endif // LOOPYDIALECT_CONVERSION_MATHLIBRARY_FUNCTIONS_H

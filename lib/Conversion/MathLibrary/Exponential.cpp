// Exponentials, logarithms, powers and hyperbolic functions.

#include "Functions.h"

#include <cmath>

namespace mlir::loopy::mathlib {

/// The leading part of ln 2, short enough to multiply any exponent exactly.
static long double getShortLn2(Term like) {
  return roundToBits(ln2, like.getPrecision() - 12);
}

namespace {
/// e^x as `2^exponent * (1 + linear + rest)`.
struct Exponential {
  Term exponent;
  Term linear;
  Term rest;
};
} // namespace

static Exponential reduce(Pair x) {
  long double shortLn2 = getShortLn2(x.high);
  Term n = rint(x.high * (1 / ln2));
  Term high = x.high - n * shortLn2;
  Pair r = addExactly(high, x.low - n * (ln2 - shortLn2));
  Term series = sumSeries(r.high, ln2 / 2,
                          [](int k) { return 1 / std::tgamma(k + 3.0L); });
  Term rest = r.low + r.high * (r.low + r.high * series);
  return {n.toInteger(32).toInteger(n.getWidth()), r.high, rest};
}

Term expOfPair(Pair x, int shift) {
  // Beyond this, the result is zero or infinite.
  long double limit =
      (x.high.getMaxExponent() + x.high.getPrecision() + 4) * ln2;
  Exponential e = reduce(
      {clamp(x.high, -limit, limit), select(abs(x.high) < limit, x.low, 0)});
  Term high = 1 + e.linear;
  Term low = (1 - high) + e.linear + e.rest;
  Term exponent = shift == 0 ? e.exponent : e.exponent + shift;
  Term half = exponent >> 1;
  Term scaled = (high + low) * powerOfTwo(high, half);
  return scaled * powerOfTwo(high, exponent - half);
}

Term exp(Term x) { return expOfPair({x, x.adopt(0)}); }

static Term expInBase(Term x, long double base) {
  Pair factor = getPair(x, std::log(base));
  return expOfPair(multiply({x, x.adopt(0)}, factor));
}
Term exp2(Term x) { return expInBase(x, 2); }
Term exp10(Term x) { return expInBase(x, 10); }

Term expm1(Term x) {
  Exponential e = reduce({clamp(x, -(x.getPrecision() + 2) * ln2,
                                (x.getMaxExponent() + 1.4L) * ln2),
                          x.adopt(0)});
  // Half of the result is computed, because the full power may overflow.
  Term power = powerOfTwo(x, e.exponent - 1);
  Term half = power - 0.5;
  half = half + power * e.linear;
  half = half + power * e.rest;
  Term tiny = abs(x) < std::ldexp(1.0, -x.getPrecision());
  return select(tiny, x, half + half);
}

Pair logAsPair(Term x) {
  Parts parts = decompose(x);
  Term above = parts.significand > std::sqrt(2.0);
  Term m = select(above, parts.significand * 0.5, parts.significand);
  Term e = parts.exponent.toInteger(32).convert(x.getType());
  e = select(above, e + 1, e);

  // log m = 2 atanh s, where s = (m - 1) / (m + 1) is below 0.172.
  Term top = m - 1;
  Pair bottom = addExactly(m, m.adopt(1));
  Term s = top / bottom.high;
  Pair back = multiplyExactly(s, bottom.high);
  Term missing = top - back.high - back.low;
  Term sLow = (missing - s * bottom.low) / bottom.high;
  Term z = s * s;
  Term series = sumSeries(z, 0.03, [](int k) { return 1.0L / (2 * k + 3); });
  Term rest = 2 * (sLow + z * (sLow + s * series));

  long double shortLn2 = getShortLn2(x);
  Term whole = e * shortLn2;
  Pair sum = addExactly(whole, s + s);
  Term low = sum.low + (rest + e * (ln2 - shortLn2));
  Term high = sum.high + low;
  return {high, (sum.high - high) + low};
}

/// `logarithm` if `x` is positive and finite, and otherwise what C prescribes.
static Term completeLog(Term x, Term logarithm) {
  Term result = select(x < infinity, logarithm, x);
  result = select(x < 0, notANumber, result);
  return select(x == 0, -infinity, result);
}

Term log(Term x) { return completeLog(x, logAsPair(x).high); }

static Term logInBase(Term x, long double base) {
  Pair factor = getPair(x, 1 / std::log(base));
  Pair product = multiply(logAsPair(x), factor);
  return completeLog(x, product.high + product.low);
}
Term log2(Term x) { return logInBase(x, 2); }
Term log10(Term x) { return logInBase(x, 10); }

Term log1p(Term x) {
  Pair sum = addExactly(x, x.adopt(1));
  Pair main = logAsPair(sum.high);
  Term result = main.high + (main.low + sum.low / sum.high);
  result = completeLog(sum.high, result);
  return select(sum.high == 1, x, result);
}

/// |x|^y.
static Term raiseMagnitude(Term x, Pair y) {
  Term a = abs(x);
  Pair logarithm = logAsPair(a);
  logarithm.high = completeLog(a, logarithm.high);
  Term power = expOfPair(multiply(logarithm, y));
  return select(a == 1, 1, power);
}

Term pow(Term x, Term y) {
  Term power = raiseMagnitude(x, {y, y.adopt(0)});
  Term whole = floor(y) == y;
  Term odd = whole & (floor(y * 0.5) * 2 != y);
  power = select(odd, copysign(power, x), power);
  Term negative = x < 0;
  power = select(negative & isfinite(x) & !whole, notANumber, power);
  return select(y == 0, 1, power);
}

Term cbrt(Term x) {
  return copysign(raiseMagnitude(x, getPair(x, 1 / 3.0L)), x);
}

Term hypot(Term x, Term y) {
  Term a = abs(x);
  Term b = abs(y);
  Term larger = select(a > b, a, b);
  // Scaling keeps the squares from overflowing or vanishing.
  double large = std::ldexp(1.0, x.getMaxExponent() / 3);
  double factor = std::ldexp(1.0, x.getMaxExponent() * 3 / 4);
  Term scale = select(larger < 1 / large, x.adopt(factor), 1);
  scale = select(larger > large, 1 / factor, scale);
  Term u = a * scale;
  Term v = b * scale;
  Term length = sqrt(u * u + v * v) / scale;
  return select(isinf(x) | isinf(y), infinity, length);
}

Term sinh(Term x) {
  Term a = abs(x);
  Term e = expm1(a);
  Term near = (e + e / (e + 1)) * 0.5;
  Term far = expOfPair({a, x.adopt(0)}, -1);
  return copysign(select(a < x.getPrecision(), near, far), x);
}

Term cosh(Term x) {
  Term half = expOfPair({abs(x), x.adopt(0)}, -1);
  return half + 0.25 / half;
}

Term tanh(Term x) {
  Term e = expm1(atMost(2 * abs(x), x.getPrecision()));
  return copysign(e / (e + 2), x);
}

/// log(1 + t), or log(2 x) if `x` is so large that `t` may have overflowed.
static Term getArea(Term x, Term t) {
  Term large = x > std::ldexp(1.0, x.getPrecision() + 2);
  Term area = log1p(select(large, x, t));
  return select(large, area + ln2, area);
}

Term asinh(Term x) {
  Term a = abs(x);
  Term square = a * a;
  return copysign(getArea(a, a + square / (1 + sqrt(1 + square))), x);
}

Term acosh(Term x) {
  Term t = x - 1;
  Term area = getArea(x, t + sqrt(t * (t + 2)));
  return select(x < 1, notANumber, area);
}

Term atanh(Term x) {
  Term a = abs(x);
  Term area = log1p(2 * (a / (1 - a))) * 0.5;
  return copysign(select(a > 1, notANumber, area), x);
}

} // namespace mlir::loopy::mathlib

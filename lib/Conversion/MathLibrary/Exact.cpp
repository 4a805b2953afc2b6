// The math functions that classify, round and take apart numbers.

#include "Functions.h"

#include <cmath>

namespace mlir::loopy::mathlib {

static long double getSmallestNormal(Term x) {
  return std::ldexp(1.0L, 1 - x.getMaxExponent());
}

/// The bits of `x` without the sign, which are ordered like the magnitudes.
static Term getMagnitudeBits(Term x) {
  return x.getBits() & llvm::maxIntN(x.getWidth());
}

static int64_t getInfinityBits(Term x) {
  return int64_t(2 * x.getMaxExponent() + 1) << (x.getPrecision() - 1);
}

Term powerOfTwo(Term like, Term n) {
  return ((n + like.getMaxExponent()) << (like.getPrecision() - 1))
      .bitcast(like.getType());
}

Parts decompose(Term x) {
  int point = x.getPrecision() - 1;
  int bias = x.getMaxExponent();
  Term subnormal = x < getSmallestNormal(x);
  Term bits = select(subnormal, x * std::ldexp(1.0, point), x).getBits();
  Term fraction = bits & llvm::maxUIntN(point);
  Term exponent = (bits >> point) - bias;
  return {(fraction | (int64_t(bias) << point)).bitcast(x.getType()),
          select(subnormal, exponent - point, exponent)};
}

Term getDigits(const Parts &parts) {
  int64_t one = int64_t(1) << (parts.significand.getPrecision() - 1);
  return ((parts.significand.getBits() & (one - 1)) | one).toInteger(64);
}

Term isnan(Term x) { return getMagnitudeBits(x) > getInfinityBits(x); }
Term isinf(Term x) { return getMagnitudeBits(x) == getInfinityBits(x); }
Term isfinite(Term x) { return getMagnitudeBits(x) < getInfinityBits(x); }
Term isnormal(Term x) {
  Term finite = isfinite(x);
  return finite & (abs(x) >= getSmallestNormal(x));
}
Term signbit(Term x) { return x.getBits() < 0; }

/// With AVX-512, lavapipe miscompiles a choice between `x` and a blend of its
/// bits with others.
Term copysign(Term x, Term y) { return select(signbit(y), -abs(x), abs(x)); }

Term trunc(Term x) { return copysign(floor(abs(x)), x); }

Term round(Term x) {
  Term whole = floor(abs(x));
  Term up = abs(x) - whole >= 0.5;
  return copysign(select(up, whole + 1, whole), x);
}

Term ldexp(Term x, Term n) {
  // Three normal powers of two reach from the smallest number to the largest.
  int limit = 3 * (x.getMaxExponent() - 3);
  Term exponent = clamp(n.toInteger(64), -limit, limit).toInteger(32);
  Term third = (exponent / 3).toInteger(x.getWidth());
  Term rest = exponent.toInteger(x.getWidth()) - third - third;
  Term factor = powerOfTwo(x, third);
  return x * factor * factor * powerOfTwo(x, rest);
}

Term logb(Term x) {
  Term exponent = decompose(abs(x)).exponent.convert(x.getType());
  Term finite = isfinite(x);
  Term result = select(finite, exponent, abs(x));
  return select(x == 0, -infinity, result);
}

Term ilogb(Term x) {
  Term exponent = decompose(abs(x)).exponent.toInteger(32);
  exponent = select(isinf(x), llvm::maxIntN(32), exponent);
  return select(abs(x) > 0, exponent, llvm::minIntN(32));
}

Term nextafter(Term x, Term y) {
  Term bits = x.getBits();
  Term rising = y > x;
  Term grows = rising ^ signbit(x);
  Term next = (bits + select(grows, bits.adopt(1), -1)).bitcast(x.getType());
  Term smallest = copysign(bits.adopt(1).bitcast(x.getType()), y);
  next = select(x == 0, smallest, next);
  next = select(x == y, y, next);
  next = select(isnan(y), y, next);
  return select(isnan(x), x, next);
}

Term fdim(Term x, Term y) {
  Term difference = x - y;
  return select(x <= y, 0, difference);
}

Term fmod(Term x, Term y) {
  Term a = abs(x);
  Term b = abs(y);
  Term finite = isfinite(a);
  Term valid = finite & (b > 0);
  Parts top = decompose(a);
  Parts bottom = decompose(b);
  Term divisor = getDigits(bottom);
  Term distance = select(valid, top.exponent - bottom.exponent, 0);

  // Long division, by as many bits at a time as fit beside the remainder.
  Terms state = repeat(
      {remainderUnsigned(getDigits(top), divisor), distance.toInteger(64)},
      [](const Terms &state) { return state[1] > 0; },
      [&](const Terms &state) -> Terms {
        Term bits = atMost(state[1], 63 - x.getPrecision());
        return {remainderUnsigned(state[0] << bits, divisor), state[1] - bits};
      });
  Term digits = state[0].convert(x.getType());
  Term rest = ldexp(digits, bottom.exponent - (x.getPrecision() - 1));
  return select(valid, copysign(select(a < b, a, rest), x), notANumber);
}

Term remainder(Term x, Term y) {
  Term b = abs(y);
  // Dividing by 2b keeps the parity of the quotient, which decides a tie.
  Term even = abs(fmod(x, b + b));
  Term odd = even - b;
  Term next = odd - b;
  Term rest = select(odd + odd >= b, next, odd);
  rest = select(even + even > b, rest, even);
  Term negated = -rest;
  return select(signbit(x), negated, rest);
}

Term fma(Term x, Term y, Term z) {
  Pair product = multiplyExactly(x, y);
  Pair sum = addExactly(product.high, z);
  Term error = sum.low + product.low;
  Term fused = sum.high + error;
  Term plain = select(isinf(z) & isfinite(x) & isfinite(y), z, sum.high);
  return select(abs(error) > 0, fused, plain);
}

Term ipow(Term x, Term n) {
  Terms state = repeat(
      {x.adopt(1), x, n}, [](const Terms &state) { return state[2] > 0; },
      [](const Terms &state) -> Terms {
        Term factor = select((state[2] & 1) == 1, state[1], 1);
        return {state[0] * factor, state[1] * state[1], state[2] >> 1};
      });
  Term ofUnit = select((n & 1) == 1, x, 1);
  Term reciprocal = select((x == 1) | (x == -1), ofUnit, 0);
  return select(n < 0, reciprocal, state[0]);
}

} // namespace mlir::loopy::mathlib

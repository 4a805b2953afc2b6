// The circular functions and their inverses, for arguments of any size.

#include "Functions.h"

#include <cmath>

namespace mlir::loopy::mathlib {

namespace {
/// The angle `quadrant * pi / 2 + rest`, with |rest| <= pi / 4 and an i32
/// quadrant.
struct Angle {
  Term quadrant;
  Term rest;
};
} // namespace

/// The binary digits of 2 / pi, with one word before the point.
constexpr uint64_t twoOverPi[] = {
    0x0000000000000000, 0xA2F9836E4E441529, 0xFC2757D1F534DDC0,
    0xDB6295993C439041, 0xFE5163ABDEBBC561, 0xB7246E3A424DD2E0,
    0x06492EEA09D1921C, 0xFE1DEB1CB129A73E, 0xE88235F52EBB4484,
    0xE99C7026B45F7E41, 0x3991D639835339F4, 0x9C845F8BBDF9283B,
    0x1FF897FFDE05980F, 0xEF2F118B5A0A6D1F, 0x6D367ECF27CB09B7,
    0x4F463F669E5FEA2D, 0x7527BAC7EBE5F17B, 0x3D0739F78A5292EA,
    0x6BFB5FB11F8D5D08, 0x56033046FC7B6BAB};

/// Three words of `twoOverPi` from bit `first`, which is at most `maxFirst`.
static Terms getWindow(Term first, int maxFirst) {
  SmallVector<Term> words(4, first.adopt(0));
  Term start = first >> 6;
  for (int row = 0; row <= maxFirst / 64; ++row) {
    Term chosen = start == row;
    for (auto [i, word] : llvm::enumerate(words))
      word = select(chosen, int64_t(twoOverPi[row + i]), word);
  }
  Term shift = first & 63;
  Terms window;
  for (int i = 0; i < 3; ++i) {
    Term next = shiftRightUnsigned(words[i + 1], 1);
    next = shiftRightUnsigned(next, 63 - shift);
    window.push_back((words[i] << shift) | next);
  }
  return window;
}

/// The upper half of the unsigned product of two i64 values.
static Term multiplyHigh(Term a, Term b) {
  auto upper = [](Term x) { return shiftRightUnsigned(x, 32); };
  auto lower = [](Term x) { return x & 0xFFFFFFFF; };
  Term a1 = upper(a), a0 = lower(a), b1 = upper(b), b0 = lower(b);
  Term first = a1 * b0 + upper(a0 * b0);
  Term second = a0 * b1 + lower(first);
  return a1 * b1 + upper(first) + upper(second);
}

/// Payne and Hanek's reduction: multiplies the digits of `x` with just those
/// of 2 / pi that matter for the product modulo 4.
static Terms reduceLarge(Term x) {
  Parts parts = decompose(x);
  Term digits = getDigits(parts);
  int offset = 63 - x.getPrecision();
  Terms window = getWindow(parts.exponent.toInteger(64) + offset,
                           x.getMaxExponent() + offset);
  Term middle = digits * window[1];
  Term low = middle + multiplyHigh(digits, window[2]);
  Term carry = (low ^ INT64_MIN) < (middle ^ INT64_MIN);
  Term high = digits * window[0] + multiplyHigh(digits, window[1]);
  high = high + carry.resizeUnsigned(64);

  Term quadrant = (high + (int64_t(1) << 61)) >> 62;
  // The fraction is signed, as the quadrant is rounded to the nearest.
  Term upper = ((high << 2) | shiftRightUnsigned(low, 62)).convert(x.getType());
  Term lower = (low & llvm::maxUIntN(62)).convert(x.getType());
  Term fraction = upper + lower * std::ldexp(1.0, -62);
  return {quadrant.toInteger(32), fraction * std::ldexp(pi, -65)};
}

/// Reduces `x >= 0`. Up to a limit, the parts of pi / 2 are so short that their
/// multiples are exact, as in Cody and Waite's method.
static Angle reduce(Term x) {
  constexpr double longParts[] = {0x1.921fb544p0, 0x1.0b4611a6p-34,
                                  0x1.3198a2e037073p-69};
  constexpr double shortParts[] = {0x1.922p0, -0x1.2afp-18, 0x1.0b48p-34,
                                   -0x1.ee59dap-50};
  bool isDouble = x.getWidth() == 64;
  Term n = rint(x * (2 / pi));
  Term rest = x;
  for (double part : isDouble ? ArrayRef(longParts) : ArrayRef(shortParts))
    rest = rest - n * part;
  Term finite = isfinite(x);
  Terms angle =
      computeIf(finite & (x > (isDouble ? 0x1p20 : 0x1p10)),
                [&] { return reduceLarge(x); }, {n.toInteger(32), rest});
  return {angle[0], angle[1]};
}

/// The sine (`degree` 1) or cosine (0) of a small angle.
static Term sumCircularSeries(Term x, int degree) {
  Term z = x * x;
  Term series = sumSeries(z, pi * pi / 16, [&](int k) {
    return (k % 2 == 0 ? -1 : 1) / std::tgamma(2 * k + 3.0L + degree);
  });
  return degree == 0 ? 1 + z * series : x + x * z * series;
}

static Term negateIf(Term condition, Term x) {
  return select(condition, -x, x);
}

static Term getSine(Angle angle) {
  Term sine = sumCircularSeries(angle.rest, 1);
  Term cosine = sumCircularSeries(angle.rest, 0);
  Term value = select((angle.quadrant & 1) == 0, sine, cosine);
  return negateIf((angle.quadrant & 2) != 0, value);
}

Term sin(Term x) {
  Term sine = getSine(reduce(abs(x)));
  return negateIf(signbit(x), sine);
}

Term cos(Term x) {
  Angle angle = reduce(abs(x));
  return getSine({angle.quadrant + 1, angle.rest});
}

Term tan(Term x) {
  Angle angle = reduce(abs(x));
  Term sine = sumCircularSeries(angle.rest, 1);
  Term cosine = sumCircularSeries(angle.rest, 0);
  Term even = (angle.quadrant & 1) == 0;
  Term top = select(even, sine, -cosine);
  Term tangent = top / select(even, cosine, sine);
  return negateIf(signbit(x), tangent);
}

Term sinpi(Term x) {
  Term turn = x - 2 * floor(x * 0.5);
  Term n = rint(2 * turn);
  return getSine({n.toInteger(32), (turn - n * 0.5) * pi});
}

Term atan2(Term y, Term x) {
  Term a = abs(x);
  Term b = abs(y);
  Term steep = b > a;
  Term smaller = select(steep, a, b);
  Term ratio = smaller / select(steep, b, a);
  // Two zeros or two infinities have no quotient.
  Term ofEquals = select(a == 0, a, 1);
  ratio = select(a == b, ofEquals, ratio);
  Term angle =
      ratio + ratio * interpolate(ratio * ratio, 0, 1, [](long double z) {
                return std::atan(std::sqrt(z)) / std::sqrt(z) - 1;
              });
  angle = select(steep, pi / 2 - angle, angle);
  Term mirrored = pi - angle;
  return copysign(select(signbit(x), mirrored, angle), y);
}

Term atan(Term x) { return atan2(x, x.adopt(1)); }

/// The other leg of a right triangle whose hypotenuse is 1.
static Term getOtherLeg(Term x) {
  Term below = 1 - x;
  Term square = below * (1 + x);
  Term root = sqrt(square);
  return select(square < 0, notANumber, root);
}

Term asin(Term x) { return atan2(x, getOtherLeg(x)); }
Term acos(Term x) { return atan2(getOtherLeg(x), x); }

} // namespace mlir::loopy::mathlib

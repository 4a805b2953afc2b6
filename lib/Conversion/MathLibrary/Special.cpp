// The error function and the gamma function.

#include "Functions.h"

#include <cmath>

namespace mlir::loopy::mathlib {

/// erfc(x) for x >= 0. The function (1 + 2x) e^(x^2) erfc(x) is nearly
/// constant, and smooth in t = (x - 4) / (x + 4), as Shepherd and Laframboise
/// observed.
static Term getTail(Term x) {
  // Here even the f64 result is zero, and t is 0.75.
  Term a = atMost(x, 28);
  Term top = a - 4;
  Term scaled = interpolate(top / (a + 4), -1, 0.75, [](long double t) {
    long double x = 4 * (1 + t) / (1 - t);
    long double square = x * x;
    return (1 + 2 * x) * std::erfc(x) * std::exp(square) *
           (1 + std::fma(x, x, -square));
  });
  Term factor = scaled / (1 + 2 * a);
  return factor * expOfPair(multiplyExactly(a, -a));
}

Term erf(Term x) {
  Term near = x + x * interpolate(x * x, 0, 1, [](long double z) {
                    return std::erf(std::sqrt(z)) / std::sqrt(z) - 1;
                  });
  Term far = copysign(1 - getTail(abs(x)), x);
  return select(abs(x) < 1, near, far);
}

Term erfc(Term x) {
  Term tail = getTail(abs(x));
  Term reflected = 2 - tail;
  tail = select(x < 0, reflected, tail);
  return select(x == 0, 1, tail);
}

/// From here on, Stirling's series is precise enough for f64.
constexpr int stirlingStart = 12;

/// log(gamma(x)) for x >= stirlingStart.
static Pair sumStirlingSeries(Term x) {
  constexpr long double coefficients[] = {
      1.0L / 12,   -1.0L / 360,      1.0L / 1260, -1.0L / 1680,
      1.0L / 1188, -691.0L / 360360, 1.0L / 156,  0};
  Term inverse = 1 / x;
  Term series =
      sumSeries(inverse * inverse, 1.0L / (stirlingStart * stirlingStart),
                [&](int k) { return coefficients[k]; });
  // (x - 1/2) log x - x = (x - 1/2) (log x - 1) - 1/2 overflows no sooner than
  // the result.
  Pair logarithm = logAsPair(x);
  Pair product =
      multiply({x - 0.5, x.adopt(0)}, {logarithm.high - 1, logarithm.low});
  Term low = product.low + (series * inverse + (std::log(2 * pi) - 1) / 2);
  return {product.high, select(isfinite(product.high), low, 0)};
}

namespace {
/// gamma(x) as `e^exponent * factor`, or as `e^exponent / factor`.
struct Gamma {
  Pair exponent;
  Term factor;
  Term divides;
};
} // namespace

static Gamma factorGamma(Term x) {
  // gamma(a) = gamma(1 + u) (u + 1) (u + 2) ... (a - 1) for the fraction u.
  Term a = abs(x);
  Term u = a - floor(a);
  Term quotient = interpolate(u, 0, 1, [](long double u) {
    int sign = 0;
    return ::lgammal_r(1 + u, &sign) / (u * (u - 1));
  });
  Term small = a < stirlingStart;
  Term rising = a.adopt(1);
  for (int k = 1; k < stirlingStart - 1; ++k) {
    Term longer = rising * (u + k);
    rising = select(small & (a >= k + 1), longer, rising);
  }
  Pair far = sumStirlingSeries(a);
  Term high = select(small, u * (u - 1) * quotient, far.high);
  Pair exponent = addExactly(high, select(small, 0, far.low));
  exponent.low = select(isfinite(high), exponent.low, 0);

  // gamma(-a) = -pi / (a sin(pi a) gamma(a)).
  Term below = a < 1;
  Term sine = sinpi(a) * (-1 / pi);
  Term reflected = select(below, sine, sine * a * rising);
  Term negative = x < 0;
  Term sign = select(negative, x.adopt(-1), 1);
  return {{sign * exponent.high, sign * exponent.low},
          select(negative, reflected, select(below, x, rising)),
          negative | below};
}

Term tgamma(Term x) {
  Gamma gamma = factorGamma(x);
  Term power = expOfPair(gamma.exponent);
  Term quotient = power / gamma.factor;
  Term result = select(gamma.divides, quotient, power * gamma.factor);
  result = select(x == infinity, x, result);
  Term negative = x < 0;
  return select(negative & (floor(x) == x), notANumber, result);
}

Term lgamma(Term x) {
  Gamma gamma = factorGamma(x);
  Term logarithm = log(abs(gamma.factor));
  Term result =
      gamma.exponent.high + select(gamma.divides, -logarithm, logarithm);
  Term pole = gamma.factor == 0;
  return select(pole | isinf(x), infinity, result);
}

} // namespace mlir::loopy::mathlib

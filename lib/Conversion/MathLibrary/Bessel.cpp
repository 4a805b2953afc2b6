// The Bessel functions of orders 0 and 1. Near their zeros, they are precise
// only in absolute terms.

#include "Functions.h"

#include <cmath>

namespace mlir::loopy::mathlib {

/// Where the series in x give way to those in 1 / x.
constexpr long double boundary = 4;

namespace {
/// The two solutions of Bessel's equation, J and Y.
template <typename Real>
struct Solutions {
  Real first;
  Real second;
};
} // namespace

static Solutions<long double> solve(int order, long double x) {
  return {::jnl(order, x), ::ynl(order, x)};
}

/// J is x^order times a smooth function of x^2, and so is Y without its
/// logarithm and its pole.
static Solutions<Term> solveNear(int order, Term x) {
  auto fit = [&](function_ref<long double(long double)> function) {
    Term smooth =
        interpolate(x * x, 0, boundary * boundary, [&](long double z) {
          return function(std::sqrt(z)) / std::pow(std::sqrt(z), order);
        });
    return order == 0 ? smooth : smooth * x;
  };
  Term first = fit([&](long double x) { return solve(order, x).first; });
  Term second = fit([&](long double x) {
    Solutions<long double> exact = solve(order, x);
    return exact.second - 2 / pi * (std::log(x) * exact.first - order / x);
  });
  second = second + log(x) * first * (2 / pi);
  return {first, order == 0 ? second : second - 2 / pi / x};
}

/// The cosine and sine of x - (2 order + 1) pi / 4, times sqrt(2), from those
/// of x.
template <typename Real>
static Solutions<Real> getWaves(int order, Real cosine, Real sine) {
  Real sum = sine + cosine;
  Real difference = sine - cosine;
  return order == 0 ? Solutions<Real>{sum, difference}
                    : Solutions<Real>{difference, -sum};
}

/// Hankel's form: waves whose amplitudes P and Q are smooth in 1 / x.
static Solutions<Term> solveFar(int order, Term x) {
  Term t = boundary / x;
  auto fit = [&](bool isP) {
    return interpolate(t * t, 0, 1, [&](long double z) {
      long double x = boundary / std::sqrt(z);
      auto [j, y] = solve(order, x);
      auto [cosine, sine] = getWaves(order, std::cos(x), std::sin(x));
      return std::sqrt(pi * x) / 2 *
             (isP ? j * cosine + y * sine
                  : (y * cosine - j * sine) / std::sqrt(z));
    });
  };
  Term p = fit(true);
  Term q = fit(false) * t;
  auto [cosine, sine] = getWaves(order, cos(x), sin(x));
  Term amplitude = (1 / std::sqrt(pi)) / sqrt(x);
  return {amplitude * (p * cosine - q * sine),
          amplitude * (p * sine + q * cosine)};
}

/// J or Y at `x >= 0`.
static Term getBessel(Term Solutions<Term>::*kind, int order, Term x) {
  Term near = solveNear(order, x).*kind;
  Term far = solveFar(order, x).*kind;
  far = select(x == infinity, 0, far);
  return select(x > boundary, far, near);
}

static Term getSecondKind(int order, Term x) {
  Term value = getBessel(&Solutions<Term>::second, order, x);
  return select(x == 0, -infinity, value);
}

Term j0(Term x) { return getBessel(&Solutions<Term>::first, 0, abs(x)); }
Term j1(Term x) {
  Term value = getBessel(&Solutions<Term>::first, 1, abs(x));
  return select(signbit(x), -value, value);
}
Term y0(Term x) { return getSecondKind(0, x); }
Term y1(Term x) { return getSecondKind(1, x); }

} // namespace mlir::loopy::mathlib

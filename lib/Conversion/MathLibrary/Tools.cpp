// Double-word arithmetic, and polynomials whose coefficients and degree are
// worked out for the type at hand.

#include "Functions.h"

#include <cmath>

namespace mlir::loopy::mathlib {

using Coefficients = SmallVector<long double, 32>;

Pair addExactly(Term a, Term b) {
  Term sum = a + b;
  Term fromB = sum - a;
  Term fromA = sum - fromB;
  Term lostA = a - fromA;
  return {sum, lostA + (b - fromB)};
}

/// Splits `x` into halves so short that their products are exact.
static Pair split(Term x) {
  int64_t unit = int64_t(1) << ((x.getPrecision() + 1) / 2);
  Term high = ((x.getBits() + unit / 2) & -unit).bitcast(x.getType());
  return {high, x - high};
}

Pair multiplyExactly(Term a, Term b) {
  Term product = a * b;
  Pair x = split(a);
  Pair y = split(b);
  Term error = x.high * y.high - product;
  error = error + x.high * y.low;
  error = error + x.low * y.high;
  return {product, error + x.low * y.low};
}

Pair multiply(Pair a, Pair b) {
  Pair product = multiplyExactly(a.high, b.high);
  Term low = product.low + a.high * b.low;
  return {product.high, low + a.low * b.high};
}

long double roundToBits(long double number, int bits) {
  int exponent = 0;
  long double fraction = std::frexp(number, &exponent);
  return std::ldexp(std::round(std::ldexp(fraction, bits)), exponent - bits);
}

Pair getPair(Term like, long double number) {
  long double high = roundToBits(number, like.getPrecision());
  return {like.adopt(high), like.adopt(number - high)};
}

static Term evaluate(Term x, ArrayRef<long double> coefficients) {
  Term sum = x.adopt(coefficients.back());
  for (long double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = sum * x + coefficient;
  return sum;
}

static long double getTolerance(Term x) {
  return std::ldexp(1.0L, -x.getPrecision() - 2);
}

Term sumSeries(Term x, long double bound,
               function_ref<long double(int)> coefficient) {
  Coefficients kept;
  for (int k = 0;
       std::abs(coefficient(k)) * std::pow(bound, k) > getTolerance(x); ++k)
    kept.push_back(coefficient(k));
  return evaluate(x, kept);
}

/// The Chebyshev series of a function on [-1, 1], up to the first two terms in
/// a row that are below `tolerance`.
static Coefficients expand(function_ref<long double(long double)> function,
                           long double tolerance) {
  constexpr int nodes = 32;
  auto angle = [](int node) { return pi * (node + 0.5L) / nodes; };
  Coefficients values, series;
  for (int node = 0; node < nodes; ++node)
    values.push_back(function(std::cos(angle(node))));
  for (int k = 0; k < nodes; ++k) {
    long double sum = 0;
    for (int node = 0; node < nodes; ++node)
      sum += values[node] * std::cos(k * angle(node));
    sum *= (k == 0 ? 1.0L : 2.0L) / nodes;
    if (k > 1 && std::abs(sum) + std::abs(series.back()) < tolerance) {
      series.pop_back();
      break;
    }
    series.push_back(sum);
  }
  return series;
}

Term interpolate(Term x, long double low, long double high,
                 function_ref<long double(long double)> function) {
  long double middle = (low + high) / 2;
  long double radius = (high - low) / 2;
  Coefficients series =
      expand([&](long double t) { return function(middle + radius * t); },
             getTolerance(x));

  // Collects the powers of x - middle, by T[k+1] = 2 t T[k] - T[k-1].
  size_t size = series.size();
  Coefficients powers(size), previous(size), current(size);
  current[0] = 1;
  for (size_t k = 0; k < size; ++k) {
    for (size_t i = 0; i < size; ++i) {
      powers[i] += series[k] * current[i];
      long double raised = i == 0 ? 0 : current[i - 1] / radius;
      previous[i] = (k == 0 ? 1 : 2) * raised - previous[i];
    }
    std::swap(previous, current);
  }
  return evaluate(x - middle, powers);
}

} // namespace mlir::loopy::mathlib

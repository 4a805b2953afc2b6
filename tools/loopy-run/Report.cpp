// The lines that loopy-run prints: summaries, comparisons and timings.

#include "Report.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace mlir::loopy::runtime {

using Kind = DType::Kind;

std::string summarize(const std::string &name, const Array &array) {
  constexpr size_t maxWhole = 16;
  constexpr size_t atEachEnd = 3;
  size_t size = array.size();
  std::string elements;
  for (size_t i = 0; i < size; ++i) {
    if (size > maxWhole && i == atEachEnd) {
      elements += ", ...";
      i = size - atEachEnd;
    }
    elements += concat(i ? ", " : "", array.printElement(i));
  }
  return concat(name, ": ", array.type->name, printShape(array.shape), " = [",
                elements, "]");
}

/// The distance from 1 to the next value of the type, or 0 if it is exact.
static double getEpsilon(const DType &type) {
  if (type.isInteger() || type.kind == Kind::Bool)
    return 0;
  if (type.kind == Kind::BFloat)
    return 0x1p-7;
  unsigned bytes = type.kind == Kind::Complex ? type.bytes / 2 : type.bytes;
  if (bytes == sizeof(double))
    return 0x1p-52;
  return bytes == sizeof(float) ? 0x1p-23 : 0x1p-10;
}

/// Equal infinities and two NaNs count as equal.
static double getDistance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b)))
    return 0;
  return std::isnan(a - b) ? HUGE_VAL : std::fabs(a - b);
}

static double getLargestFinite(const Array &array) {
  double largest = 0;
  for (size_t i = 0, size = array.size(); i < size; ++i)
    for (double part : {array.get(i).real(), array.get(i).imag()})
      if (std::isfinite(part))
        largest = std::max(largest, std::fabs(part));
  return largest;
}

/// Raises `worst` to the largest relative error.
static Status compareArray(const std::string &name, const Array &array,
                           const Array &expected, double tolerance,
                           double &worst) {
  if (array.shape != expected.shape)
    return invalid("check failed: '", name, "' has shape ",
                   printShape(array.shape), ", but the reference gives ",
                   printShape(expected.shape));
  bool exact = getEpsilon(*array.type) == 0;
  double scale = exact ? 0 : getLargestFinite(expected);
  size_t wrong = 0;
  size_t first = 0;
  for (size_t i = array.size(); i-- > 0;) {
    if (std::memcmp(array.at(i), expected.at(i), array.type->bytes) == 0)
      continue;
    Number a = array.get(i);
    Number b = expected.get(i);
    double distance = std::max(getDistance(a.real(), b.real()),
                               getDistance(a.imag(), b.imag()));
    if (exact || distance > tolerance * scale) {
      ++wrong;
      first = i;
    } else if (distance > 0) {
      worst = std::max(worst, distance / scale);
    }
  }
  if (!wrong)
    return {};
  return invalid("check failed: ", name, array.printIndex(first), " is ",
                 array.printElement(first), ", but the reference gives ",
                 expected.printElement(first), " (", wrong, " of ",
                 array.size(), " elements differ)");
}

Status compare(const Signature &signature, const NamedArrays &outputs,
               const NamedArrays &expected, std::string &report) {
  double epsilon = 0;
  for (const Argument &argument : signature.arguments)
    epsilon = std::max(epsilon, getEpsilon(*argument.type));
  double worst = 0;
  for (const auto &[name, array] : outputs)
    if (auto reference = expected.find(name); reference != expected.end())
      LOOPY_TRY(compareArray(name, array, reference->second, std::sqrt(epsilon),
                             worst));
  report = concat("check: passed, with a largest relative error of ",
                  printReal(worst, 2));
  return {};
}

std::string describeTimes(const Signature &signature, const Values &values,
                          std::vector<double> seconds) {
  constexpr int digits = 4;
  std::sort(seconds.begin(), seconds.end());
  double median = seconds[seconds.size() / 2];
  std::string text = concat("bench: ", printReal(median * 1e3, digits), " ms");
  auto addRate = [&](const std::optional<Expr> &count, bool isBound,
                     std::string_view unit) {
    std::optional<Integer> value =
        count ? count->evaluate(values) : std::nullopt;
    if (value && median > 0)
      text +=
          concat(isBound ? ", at most " : ", ",
                 printReal(static_cast<double>(*value) / median / 1e9, digits),
                 " ", unit);
  };
  addRate(signature.flops, signature.flopsAreBound, "GFLOP/s");
  addRate(signature.bytes, signature.bytesAreBound, "GB/s");
  return concat(text, " (median of ", seconds.size(),
                " runs; the fastest took ",
                printReal(seconds.front() * 1e3, digits), " ms)");
}

} // namespace mlir::loopy::runtime

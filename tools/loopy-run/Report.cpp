// The lines that loopy-run prints: summaries and timings.

#include "Report.h"

#include <algorithm>

namespace mlir::loopy::runtime {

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

Rates getRates(const Signature &signature, const Values &values,
               std::vector<double> seconds) {
  std::sort(seconds.begin(), seconds.end());
  double median = seconds[seconds.size() / 2];
  auto rateOf = [&](const std::optional<Expr> &count) -> std::optional<double> {
    std::optional<Integer> value =
        count ? count->evaluate(values) : std::nullopt;
    if (!value || median <= 0)
      return std::nullopt;
    return static_cast<double>(*value) / median;
  };
  return {rateOf(signature.flops), rateOf(signature.bytes)};
}

std::string describeTimes(const Signature &signature, const Values &values,
                          std::vector<double> seconds) {
  constexpr int digits = 4;
  std::sort(seconds.begin(), seconds.end());
  double median = seconds[seconds.size() / 2];
  std::string text = concat("bench: ", printReal(median * 1e3, digits), " ms");
  auto addRate = [&](std::optional<double> rate, bool isBound,
                     std::string_view unit) {
    if (rate)
      text += concat(isBound ? ", at most " : ", ",
                     printReal(*rate / 1e9, digits), " ", unit);
  };
  Rates rates = getRates(signature, values, seconds);
  addRate(rates.flops, signature.flopsAreBound, "GFLOP/s");
  addRate(rates.bytes, signature.bytesAreBound, "GB/s");
  return concat(text, " (median of ", seconds.size(),
                " runs; the fastest took ",
                printReal(seconds.front() * 1e3, digits), " ms)");
}

} // namespace mlir::loopy::runtime

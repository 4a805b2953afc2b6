// Draws the rates of a kernel under the limits of its device.

#include "Roofline.h"

#include "Load.h"

#include <algorithm>
#include <cmath>

namespace mlir::loopy::runtime {

/// Far more elements than a cache holds, and enough to keep all units busy.
static constexpr int64_t streamLength = 1 << 25, chainLength = 1 << 20;

/// Independent chains of multiply-adds, enough to hide their latency.
static std::string writeChains() {
  constexpr int chains = 8, depth = 32;
  std::string text = "x[i]";
  for (int chain = 0; chain < chains; ++chain) {
    std::string value = concat("(x[i] + ", chain + 1, ")");
    for (int step = 0; step < depth; ++step)
      value = concat("(", value, " * x[i] + 0.25)");
    text += " + " + value;
  }
  return text;
}

/// The rates of `y[i] = value` on the device of `kernel`.
static Status measure(const Options &options, const Kernel &kernel,
                      std::string_view type, const std::string &value,
                      int64_t length, Rates &rates) {
  return withFolder([&](const std::string &folder) {
    Options own;
    own.input = folder + "/limit.knl";
    own.compileFlags = {"--auto-schedule", "--target=" + kernel.getTarget()};
    LOOPY_TRY(
        writeText(own.input, concat("kernel limit\n  domain {[i]: 0 <= i < ",
                                    length, "}\n  arg x, y: ", type,
                                    "\nbegin\n  y[i] = ", value, "\nend\n")));
    Kernel limit;
    Binding binding;
    std::vector<double> seconds;
    LOOPY_TRY(loadKernel(own, limit));
    LOOPY_TRY(
        bindArguments(limit.getSignature(), {}, /*random=*/true, binding));
    LOOPY_TRY(limit.measure(binding, options.call, seconds,
                            {5, std::chrono::milliseconds(100)}));
    rates = getRates(limit.getSignature(), binding.integers, seconds);
    return rates.flops && rates.bytes
               ? Status()
               : invalid(
                     "the device's clock is too coarse to measure its limits");
  });
}

namespace {

/// A logarithmic axis over whole decades.
struct Axis {
  Axis(double least, double most, double from, double to)
      : first(int(std::floor(std::log10(least)))),
        last(int(std::ceil(std::log10(most)))), from(from), to(to) {}

  double getLeast() const { return std::pow(10.0, first); }
  double getMost() const { return std::pow(10.0, last); }
  std::string place(double value) const {
    return printReal(
        from + (to - from) * (std::log10(value) - first) / (last - first), 5);
  }

  int first, last;
  double from, to;
};

} // namespace

static std::string drawText(const std::string &x, const std::string &y,
                            std::string_view anchor, const std::string &text) {
  std::string escaped;
  for (char c : text)
    escaped += c == '&' ? "&amp;" : c == '<' ? "&lt;" : std::string(1, c);
  return concat("<text x='", x, "' y='", y, "' text-anchor='", anchor, "'>",
                escaped, "</text>\n");
}

/// Rates are in GFLOP/s and GB/s.
static std::string draw(const std::string &title, double flops, double bytes,
                        double peak, double bandwidth) {
  double intensity = flops / bytes, ridge = peak / bandwidth;
  Axis x(std::min(intensity, ridge) / 3, std::max(intensity, ridge) * 3, 70,
         620);
  Axis y(std::min(flops / 2, x.getLeast() * bandwidth),
         std::max(flops, peak) * 2, 350, 40);
  std::string svg = "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 640 "
                    "400' font-family='sans-serif' font-size='12'>\n"
                    "<rect width='640' height='400' fill='white'/>\n";
  for (int power = x.first; power <= x.last; ++power) {
    double value = std::pow(10.0, power);
    svg +=
        concat("<path d='M", x.place(value), " 40V350' stroke='#ddd'/>\n",
               drawText(x.place(value), "366", "middle", printReal(value, 6)));
  }
  for (int power = y.first; power <= y.last; ++power) {
    double value = std::pow(10.0, power);
    svg += concat("<path d='M70 ", y.place(value), "H620' stroke='#ddd'/>\n",
                  drawText("64", y.place(value), "end", printReal(value, 6)));
  }
  return concat(
      svg, "<path d='M70 ", y.place(x.getLeast() * bandwidth), "L",
      x.place(ridge), " ", y.place(peak),
      "H620' fill='none' stroke='#246' stroke-width='2'/>\n", "<circle cx='",
      x.place(intensity), "' cy='", y.place(flops), "' r='5' fill='#c42'/>\n",
      drawText(
          "345", "22", "middle",
          concat(
              title, ": ", printReal(flops, 4), " GFLOP/s, ",
              printReal(100 * flops / std::min(peak, intensity * bandwidth), 3),
              "% of the roof")),
      drawText("614", "340", "end",
               concat("measured limits: ", printReal(bandwidth, 4), " GB/s, ",
                      printReal(peak, 4), " GFLOP/s")),
      drawText("345", "388", "middle", "FLOPs per byte touched"),
      drawText("64", "22", "end", "GFLOP/s"), "</svg>\n");
}

Status drawRoofline(const Options &options, const Kernel &kernel,
                    const Rates &rates) {
  const Signature &signature = kernel.getSignature();
  if (rates.flops.value_or(0) <= 0 || rates.bytes.value_or(0) <= 0 ||
      signature.flopsAreBound)
    return invalid("kernel '", signature.name,
                   "' has no place in a roofline, which needs an exact count "
                   "of floating-point operations above 0");
  bool isDouble = std::any_of(
      signature.arguments.begin(), signature.arguments.end(),
      [](const Argument &argument) {
        std::string_view name = argument.type->name;
        return argument.isArray && (name == "float64" || name == "complex128");
      });
  std::string_view type = isDouble ? "float64" : "float32";
  Rates stream, chains;
  LOOPY_TRY(
      measure(options, kernel, "float32", "x[i] + 1", streamLength, stream));
  LOOPY_TRY(measure(options, kernel, type, writeChains(), chainLength, chains));
  std::vector<std::string> inputs = options.flagFiles;
  inputs.push_back(options.input);
  for (const auto &[name, text] : options.arguments)
    inputs.push_back(text);
  return writeText(
      options.roofline,
      draw(concat(signature.name, " on ", kernel.getTarget(), ", ", type),
           *rates.flops / 1e9, *rates.bytes / 1e9, *chains.flops / 1e9,
           *stream.bytes / 1e9),
      inputs);
}

} // namespace mlir::loopy::runtime

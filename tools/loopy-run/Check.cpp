// Compares the outputs of a kernel with those of its reference.
//
// A float may differ by the square root of its type's epsilon, relative to its
// own size. That is too strict where terms cancel, or where a step is done in a
// coarser type. Both show when the reference runs again with every operation
// rounded up, and then down: the element may move by a multiple of what it does
// there. An element that differs more must be nearer than the reference to what
// that gives with its running totals in `float64`.

#include "Check.h"

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <cstring>
#include <functional>
#include <iostream>

namespace mlir::loopy::runtime {
namespace {

using Kind = DType::Kind;

/// Two runs are a small sample of what rounding can do.
constexpr double roundingMargin = 64;
constexpr double floatEpsilon = 0x1p-23;

/// The distance from 1 to the next value of the type, or 0 if it is exact.
double getEpsilon(const DType &type) {
  if (type.isInteger() || type.kind == Kind::Bool)
    return 0;
  if (type.kind == Kind::BFloat)
    return 0x1p-7;
  unsigned bytes = type.kind == Kind::Complex ? type.bytes / 2 : type.bytes;
  if (bytes == sizeof(double))
    return 0x1p-52;
  return bytes == sizeof(float) ? floatEpsilon : 0x1p-10;
}

/// Equal infinities and two NaNs count as equal.
double getDistance(Number a, Number b) {
  auto between = [](double x, double y) {
    if (x == y || (std::isnan(x) && std::isnan(y)))
      return 0.0;
    return std::isnan(x - y) ? HUGE_VAL : std::fabs(x - y);
  };
  return std::max(between(a.real(), b.real()), between(a.imag(), b.imag()));
}

/// The larger of the parts that are finite.
double getMagnitude(Number value) {
  auto of = [](double x) { return std::isfinite(x) ? std::fabs(x) : 0; };
  return std::max(of(value.real()), of(value.imag()));
}

/// The sizes of an array's elements, without those that are zero.
struct Scale {
  explicit Scale(const Array &array) {
    std::vector<double> sizes;
    for (size_t i = 0, size = array.size(); i < size; ++i)
      if (double magnitude = getMagnitude(array.get(i)); magnitude > 0)
        sizes.push_back(magnitude);
    if (sizes.empty())
      return;
    auto tenth = sizes.begin() + static_cast<ptrdiff_t>(sizes.size() / 10);
    std::nth_element(sizes.begin(), tenth, sizes.end());
    small = 10 * sizes.size() < array.size() ? 0 : *tenth;
    largest = *std::max_element(tenth, sizes.end());
  }

  /// A tenth of them lie below `small`, and are judged as if they had that
  /// size, as are the zeros. It is 0 where nearly all elements are.
  double small = 0, largest = 0;
};

class Comparison {
public:
  using Rerun = std::function<Status(NamedArrays &, int rounding, bool isWide)>;

  Comparison(const Signature &kernel, Rerun rerun) : rerun(std::move(rerun)) {
    for (const Argument &argument : kernel.arguments)
      coarsest = std::max(coarsest, getEpsilon(*argument.type));
  }

  Status compare(const std::string &name, const Array &array,
                 const Array &expected);

  /// The largest relative error so far.
  double worst = 0;
  /// How many elements are nearer than the reference's to the accurate sum.
  size_t better = 0;

private:
  /// How far another rounding moves an element of the reference.
  double getSpread(const std::string &name, size_t index, Number value);

  /// The element when running totals are `float64`, or else `value`.
  Number getAccurate(const std::string &name, size_t index, Number value);

  Rerun rerun;
  std::optional<NamedArrays> accurate;
  double coarsest = floatEpsilon;
  std::optional<std::vector<NamedArrays>> rounded;
};

double Comparison::getSpread(const std::string &name, size_t index,
                             Number value) {
  if (!rounded) {
    rounded.emplace();
    for (int mode : {FE_UPWARD, FE_DOWNWARD})
      // A subscript that is computed from a float may now be out of bounds.
      if (NamedArrays arrays; !rerun(arrays, mode, /*isWide=*/false).failed())
        rounded->push_back(std::move(arrays));
  }
  double spread = 0;
  for (const NamedArrays &arrays : *rounded)
    if (double distance = getDistance(arrays.at(name).get(index), value);
        std::isfinite(distance))
      spread = std::max(spread, distance);
  return spread;
}

Number Comparison::getAccurate(const std::string &name, size_t index,
                               Number value) {
  if (!accurate &&
      rerun(accurate.emplace(), FE_TONEAREST, /*isWide=*/true).failed())
    accurate->clear();
  return accurate->empty() ? value : accurate->at(name).get(index);
}

Status Comparison::compare(const std::string &name, const Array &array,
                           const Array &expected) {
  if (array.shape != expected.shape)
    return invalid("check failed: '", name, "' has shape ",
                   printShape(array.shape), ", but the reference gives ",
                   printShape(expected.shape));
  double tolerance = std::sqrt(getEpsilon(*array.type));
  std::optional<Scale> scale;
  size_t wrong = 0, first = 0;
  bool isIllConditioned = false;
  for (size_t i = array.size(); i-- > 0;) {
    if (std::memcmp(array.at(i), expected.at(i), array.type->bytes) == 0)
      continue;
    if (tolerance > 0) {
      if (!scale)
        scale.emplace(expected);
      Number right = expected.get(i);
      double distance = getDistance(array.get(i), right);
      double size = std::max(getMagnitude(right), scale->small);
      double allowed = tolerance * size;
      double spread = distance > allowed ? getSpread(name, i, right) : 0;
      // Long sums and unstable steps spread so far that anything would pass.
      if (distance <=
          std::max(allowed, std::min(allowed + (roundingMargin * spread),
                                     std::sqrt(coarsest) * scale->largest))) {
        worst = std::max(worst, distance > 0 ? distance / size : 0);
        continue;
      }
      Number exact = getAccurate(name, i, right);
      if (double lost = getDistance(right, exact);
          std::isfinite(lost) && getDistance(array.get(i), exact) < lost) {
        ++better;
        continue;
      }
      isIllConditioned = distance <= spread && (!wrong || isIllConditioned);
    }
    ++wrong;
    first = i;
  }
  if (!wrong)
    return {};
  return invalid("check failed: ", name, array.printIndex(first), " is ",
                 array.printElement(first), ", but the reference gives ",
                 expected.printElement(first), " (", wrong, " of ",
                 array.size(), " elements differ)",
                 isIllConditioned
                     ? "\nnote: rounding alone moves the reference as far; "
                       "check with smaller sizes, other inputs or float64"
                     : "");
}

/// A NaN is the same after most mistakes, and so is an infinity that arose by
/// accident. Refuses an output that is mostly those.
Status checkIsTelling(const std::string &name, const Array &expected,
                      bool hasOverflowed) {
  size_t lost = 0, size = getEpsilon(*expected.type) > 0 ? expected.size() : 0;
  auto isLost = [&](double x) {
    return std::isnan(x) || (hasOverflowed && std::isinf(x));
  };
  for (size_t i = 0; i < size; ++i) {
    Number value = expected.get(i);
    lost += isLost(value.real()) || isLost(value.imag());
  }
  if (2 * lost <= size)
    return {};
  return invalid("check failed: ", lost, " of the ", size, " elements of '",
                 name,
                 "' are NaN or have overflowed in the reference too, so "
                 "they prove nothing\nnote: pass inputs that suit the kernel "
                 "with --arg");
}

} // namespace

Status Reference::load(const std::string &path, const Signature &kernel) {
  constexpr auto version = Kernel::Version::Reference;
  for (const std::string &name :
       kernel.parts.empty() ? std::vector{kernel.name} : kernel.parts) {
    LOOPY_TRY(parts.emplace_back().load(path, name, version));
    if (!wideParts.emplace_back()
             .load(path, name + wideSuffix, version)
             .failed())
      continue;
    wideParts.pop_back();
    LOOPY_TRY(wideParts.emplace_back().load(path, name, version));
  }
  return {};
}

/// Replaces the outputs among `arrays`, which may change their float types.
static Status run(const Kernel &part, NamedArrays &arrays, int rounding) {
  for (const Argument &argument : part.getSignature().arguments)
    if (auto given = arrays.find(argument.name);
        given != arrays.end() && given->second.type != argument.type)
      LOOPY_TRY(given->second.convert(*argument.type, given->second));
  Binding binding;
  LOOPY_TRY(bindArguments(part.getSignature(), arrays, false, binding));
  loopy_options oneThread = LOOPY_DEFAULT_OPTIONS;
  oneThread.threads = 1;
  NamedArrays outputs;
  std::fesetround(rounding);
  Status status = part.run(binding, oneThread, outputs);
  std::fesetround(FE_TONEAREST);
  for (auto &[name, array] : outputs)
    arrays[name] = std::move(array);
  return status;
}

Status Reference::check(const Signature &kernel, const Binding &binding,
                        const NamedArrays &outputs) const {
  if (const Signature &first = parts.front().getSignature();
      !first.note.empty())
    std::cout << "check: comparing with "
              << (first.stage.empty()
                      ? "the same schedule"
                      : "the kernel as it stands after --" + first.stage)
              << " on one CPU thread, as " << first.note << '\n';
  std::string names;
  for (const std::string &part : kernel.parts)
    names += concat(names.empty() ? "'" : ", then '", part, "'");
  if (!names.empty())
    std::cout << "check: comparing with " << names << '\n';

  auto runOnInputs = [&](NamedArrays &arrays, int rounding, bool isWide) {
    for (size_t i = 0; i < binding.arrays.size(); ++i)
      arrays[kernel.arguments[i].name] = binding.arrays[i];
    for (const Kernel &part : isWide ? wideParts : parts)
      if (Status status = run(part, arrays, rounding); status.failed())
        return fail(status.code,
                    "cannot run the kernel as written: ", status.message);
    return Status();
  };
  NamedArrays expected;
  std::feclearexcept(FE_ALL_EXCEPT);
  LOOPY_TRY(runOnInputs(expected, FE_TONEAREST, /*isWide=*/false));
  bool hasOverflowed = std::fetestexcept(FE_OVERFLOW | FE_DIVBYZERO) != 0;
  Comparison comparison(kernel, runOnInputs);
  for (const auto &[name, array] : outputs)
    LOOPY_TRY(comparison.compare(name, array, expected.at(name)));
  for (const auto &[name, array] : outputs)
    LOOPY_TRY(checkIsTelling(name, expected.at(name), hasOverflowed));
  if (comparison.better)
    std::cout
        << "check: the reference's running totals lose digits, and "
        << comparison.better
        << " of the elements are nearer than its own to those in float64\n";
  std::cout << "check: passed, with a largest relative error of "
            << printReal(comparison.worst, 2) << '\n';
  return {};
}

} // namespace mlir::loopy::runtime

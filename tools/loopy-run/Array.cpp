// Reads, writes, prints and rearranges the elements of arrays.

#include "Array.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <unistd.h>

namespace mlir::loopy::runtime {
namespace {

using Kind = DType::Kind;

/// A 16-bit floating-point format, which C++17 has no type for.
struct ShortFloat {
  int fractionBits;
  int bias;

  static ShortFloat of(const DType &type) {
    return type.kind == Kind::BFloat ? ShortFloat{7, 127} : ShortFloat{10, 15};
  }

  static constexpr int signBit = 0x8000;
  int one() const { return 1 << fractionBits; }
  int infinity() const { return ((2 * bias) + 1) << fractionBits; }

  double decode(uint16_t bits) const {
    int magnitude = bits & ~signBit;
    int exponent = magnitude >> fractionBits;
    int significand = (magnitude % one()) + (exponent ? one() : 0);
    double value =
        std::ldexp(significand, std::max(exponent, 1) - bias - fractionBits);
    if (magnitude >= infinity())
      value = magnitude == infinity() ? HUGE_VAL : std::nan("");
    return bits & signBit ? -value : value;
  }

  uint16_t encode(double value) const {
    int magnitude = infinity() + (std::isnan(value) ? one() / 2 : 0);
    if (std::isfinite(value)) {
      int exponent = std::max(std::ilogb(value), 1 - bias);
      // A significand that rounds up to two carries into the exponent.
      auto significand = static_cast<int>(
          std::rint(std::ldexp(std::fabs(value), fractionBits - exponent)));
      magnitude = std::min(infinity(), ((exponent + bias - 1) << fractionBits) +
                                           significand);
    }
    return static_cast<uint16_t>(magnitude |
                                 (std::signbit(value) ? signBit : 0));
  }
};

template <typename T>
T load(const char *address) {
  T value;
  std::memcpy(&value, address, sizeof(value));
  return value;
}

template <typename T>
void store(char *address, T value) {
  std::memcpy(address, &value, sizeof(value));
}

/// Calls `visit(index, position)` with each element's position in C order and
/// in `layout`.
template <typename Visit>
void forEachElement(const Layout &layout, size_t count, Visit visit) {
  Shape index(layout.shape.size());
  int64_t position = layout.offset;
  for (size_t element = 0; element < count; ++element) {
    visit(element, static_cast<size_t>(position));
    for (size_t axis = index.size(); axis-- > 0;) {
      if (++index[axis] < layout.shape[axis]) {
        position += layout.strides[axis];
        break;
      }
      position -= (index[axis] - 1) * layout.strides[axis];
      index[axis] = 0;
    }
  }
}

} // namespace

Status Buffer::create(size_t bytes, Buffer &buffer) {
  // Linux promises more than it has, and kills the process that then uses it.
  auto physical = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) *
                  static_cast<size_t>(sysconf(_SC_PAGESIZE));
  // The slack is for vector accesses to the padding of the last element.
  constexpr size_t cacheLine = 64;
  void *memory = nullptr;
  if (bytes > physical ||
      posix_memalign(&memory, cacheLine, bytes + cacheLine) != 0)
    return fail(LOOPY_OUT_OF_MEMORY, "out of memory for ", bytes, " bytes");
  std::memset(memory, 0, bytes + cacheLine);
  buffer = {{static_cast<char *>(memory), std::free}, bytes};
  return {};
}

std::optional<size_t> getDenseBytes(const DType &type, const Shape &shape) {
  if (std::find(shape.begin(), shape.end(), 0) != shape.end())
    return 0;
  int64_t bytes = type.bytes;
  for (int64_t extent : shape)
    if (__builtin_mul_overflow(bytes, extent, &bytes))
      return std::nullopt;
  return bytes;
}

Status Array::create(const DType &type, const Shape &shape, Array &array) {
  std::optional<size_t> bytes = getDenseBytes(type, shape);
  if (!bytes)
    return invalid("the shape ", printShape(shape), " is too large");
  array = {&type, shape, {}};
  return Buffer::create(*bytes, array.buffer);
}

Number Array::get(size_t index) const {
  const char *element = at(index);
  if (type->isInteger() || type->kind == Kind::Bool)
    return static_cast<double>(readInteger(*type, element));
  if (type->kind == Kind::Complex)
    return type->bytes == sizeof(Number)
               ? load<Number>(element)
               : Number(load<std::complex<float>>(element));
  if (type->bytes == sizeof(uint16_t))
    return ShortFloat::of(*type).decode(load<uint16_t>(element));
  return type->bytes == sizeof(double) ? load<double>(element)
                                       : load<float>(element);
}

void Array::setNumber(size_t index, Number value) const {
  char *element = at(index);
  if (type->bytes == sizeof(Number))
    store(element, value);
  else if (type->kind == Kind::Complex)
    store(element, std::complex<float>(value));
  else if (type->bytes == sizeof(double))
    store(element, value.real());
  else if (type->bytes == sizeof(float))
    store(element, static_cast<float>(value.real()));
  else
    store(element, ShortFloat::of(*type).encode(value.real()));
}

void Array::setInteger(size_t index, Integer value) const {
  static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
  std::memcpy(at(index), &value, type->bytes);
}

Status Array::convert(const DType &newType, Array &result) const {
  Array converted;
  LOOPY_TRY(create(newType, shape, converted));
  for (size_t i = 0; i < size(); ++i)
    converted.setNumber(i, get(i));
  result = converted;
  return {};
}

bool Array::hasLayout(const Layout &layout) const {
  if (size() == 0)
    return true;
  int64_t dense = 1;
  for (size_t axis = shape.size(); axis-- > 0; dense *= shape[axis])
    if (shape[axis] > 1 && layout.strides[axis] != dense)
      return false;
  return layout.offset == 0;
}

void Array::scatter(const Layout &layout, char *memory) const {
  if (hasLayout(layout)) {
    std::memcpy(memory, at(0), buffer.bytes);
    return;
  }
  forEachElement(layout, size(), [&](size_t index, size_t position) {
    std::memcpy(memory + (position * type->bytes), at(index), type->bytes);
  });
}

void Array::gather(const Layout &layout, const char *memory) const {
  forEachElement(layout, size(), [&](size_t index, size_t position) {
    std::memcpy(at(index), memory + (position * type->bytes), type->bytes);
  });
}

std::string Array::printElement(size_t index) const {
  if (type->kind == Kind::Bool)
    return readInteger(*type, at(index)) ? "True" : "False";
  if (type->isInteger())
    return toString(readInteger(*type, at(index)));
  constexpr int digits = 7;
  Number value = get(index);
  std::string real = printReal(value.real(), digits);
  if (type->kind != Kind::Complex)
    return real;
  return concat(real, std::signbit(value.imag()) ? "-" : "+",
                printReal(std::fabs(value.imag()), digits), "j");
}

std::string Array::printIndex(size_t index) const {
  Shape subscripts(shape.size());
  auto rest = static_cast<int64_t>(index);
  for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis])
    subscripts[axis] = rest % shape[axis];
  return printShape(subscripts);
}

std::string printShape(const Shape &shape) {
  std::string text;
  for (int64_t extent : shape)
    text += concat(text.empty() ? "" : ", ", extent);
  return "[" + text + "]";
}

std::string printReal(double value, int digits) {
  std::array<char, 32> text = {};
  std::snprintf(text.data(), text.size(), "%.*g", digits,
                std::isnan(value) ? std::fabs(value) : value);
  return text.data();
}

} // namespace mlir::loopy::runtime

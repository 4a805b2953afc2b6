// The logical value of an argument: a dense array in C order. A scalar has no
// axes.

#ifndef LOOPY_TOOLS_RUN_ARRAY_H
#define LOOPY_TOOLS_RUN_ARRAY_H

#include "LoopyDialect/Runtime/Signature.h"

#include <complex>
#include <memory>

namespace mlir::loopy::runtime {

using Shape = std::vector<int64_t>;
using Number = std::complex<double>;

/// Zeroed host memory. Copies share it.
struct Buffer {
  std::shared_ptr<char> data;
  size_t bytes = 0;

  static Status create(size_t bytes, Buffer &buffer);
};

struct Array {
  const DType *type = nullptr;
  Shape shape;
  Buffer buffer;

  /// Makes an array of zeros.
  static Status create(const DType &type, const Shape &shape, Array &array);

  size_t size() const { return buffer.bytes / type->bytes; }
  char *at(size_t index) const {
    return buffer.data.get() + (index * type->bytes);
  }

  Number get(size_t index) const;
  /// Rounds `value` to a floating-point or complex element.
  void setNumber(size_t index, Number value) const;
  /// Stores the low bits of `value` in an integer or bool element.
  void setInteger(size_t index, Integer value) const;

  /// A copy of a floating-point array in another floating-point type.
  Status convert(const DType &newType, Array &result) const;

  /// Whether `layout` puts each element where this array has it.
  bool hasLayout(const Layout &layout) const;
  void scatter(const Layout &layout, char *memory) const;
  void gather(const Layout &layout, const char *memory) const;

  std::string printElement(size_t index) const;
  /// "[1, 2]" for the element at a position in C order.
  std::string printIndex(size_t index) const;
};

/// The size of a dense array, unless it is beyond the range of an address.
std::optional<size_t> getDenseBytes(const DType &type, const Shape &shape);

/// "[3, 4]".
std::string printShape(const Shape &shape);

/// `value` with that many significant digits.
std::string printReal(double value, int digits);

} // namespace mlir::loopy::runtime

#endif

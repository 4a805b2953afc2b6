// An array with an element for each argument of a call. Allocating would take
// longer than the smallest kernels do.

#ifndef LOOPY_LIB_RUNTIME_PERARGUMENT_H
#define LOOPY_LIB_RUNTIME_PERARGUMENT_H

#include <array>
#include <cstddef>
#include <vector>

namespace mlir::loopy::runtime {

/// The elements start without values.
template <typename T>
class PerArgument {
public:
  explicit PerArgument(size_t count)
      : many(count > capacity ? count : 0), count(count) {}

  T *begin() { return count > capacity ? many.data() : few.data(); }
  const T *begin() const { return count > capacity ? many.data() : few.data(); }
  size_t size() const { return count; }
  T &operator[](size_t position) { return begin()[position]; }
  const T &operator[](size_t position) const { return begin()[position]; }

private:
  static constexpr size_t capacity = 16;

  std::array<T, capacity> few;
  std::vector<T> many;
  size_t count;
};

} // namespace mlir::loopy::runtime

#endif

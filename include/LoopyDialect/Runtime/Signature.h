// What a compiled library knows about a kernel's arguments, and the checks that
// follow from it.

#ifndef LOOPYDIALECT_RUNTIME_SIGNATURE_H
#define LOOPYDIALECT_RUNTIME_SIGNATURE_H

#include "LoopyDialect/Runtime/Expr.h"
#include "LoopyDialect/Runtime/Status.h"

namespace mlir::loopy::runtime {

/// An element type. There is one object for each, so pointers can be compared.
struct DType {
  enum class Kind : uint8_t { Bool, Signed, Unsigned, Float, BFloat, Complex };

  /// NumPy's name.
  std::string_view name;
  Kind kind;
  unsigned bytes;

  bool isInteger() const {
    return kind == Kind::Signed || kind == Kind::Unsigned;
  }

  /// These give null if there is no such type.
  static const DType *find(std::string_view name);
  static const DType *find(Kind kind, unsigned bytes);
};

/// Reads an element of an integer type, or a bool.
Integer readInteger(const DType &type, const void *element);

struct Argument {
  std::string name;
  const DType *type = nullptr;
  bool isArray = false;
  bool isInput = true;
  bool isOutput = false;
  /// Whether it is known that all of its memory is written and none is read.
  bool isOverwritten = false;
  /// The first extent is missing if it is not known.
  std::vector<std::optional<Expr>> shape;
  /// The element at `index` lies `offset + sum(index * strides)` elements in.
  std::vector<Expr> strides;
  Expr offset;
  /// The size of its memory, if that is known to be the same in every call.
  std::optional<size_t> constantBytes;

  /// For an input of integers: the extents of the axes that its elements serve
  /// as subscripts of. Missing if they may reach a subscript in another way.
  std::optional<std::vector<Expr>> subscriptLimits;

  bool hasUnknownExtent() const { return !shape.empty() && !shape.front(); }
};

/// Where the elements of an array lie, for particular scalar arguments.
struct Layout {
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  int64_t offset = 0;
  /// The size of the memory, up to the end of the last element.
  size_t bytes = 0;
  /// Where in it the first element lies.
  size_t firstByte = 0;
};

/// Ends the name of a second reference, whose running totals are `float64`.
constexpr const char *wideSuffix = ".wide";

struct Signature {
  std::string name;
  std::vector<Argument> arguments;
  /// Conditions that must all hold.
  std::vector<Expr> assumptions;
  /// Floating-point operations, and bytes of global memory touched, per call.
  std::optional<Expr> flops;
  std::optional<Expr> bytes;
  /// Whether these are only upper bounds, because they depend on data.
  bool flopsAreBound = false;
  bool bytesAreBound = false;
  /// For a reference that is not the kernel as written: why not, and the pass
  /// after which it was taken, unless it is the whole schedule.
  std::string note, stage;
  /// For a fused kernel: the kernels that its reference calls, in order.
  std::vector<std::string> parts;

  std::vector<std::string> getNames() const;

  /// "n = 3, m = 4" for the arguments in `expr`.
  std::string printValues(const Expr &expr, const Values &values) const;

  Status checkAssumptions(const Values &values) const;

  /// Evaluates the layout of an array, with `unknownExtent` for a missing
  /// extent. Fails if an extent is negative or the array cannot be addressed.
  Status getLayout(const Argument &array, const Values &values,
                   int64_t unknownExtent, Layout &layout) const;
};

} // namespace mlir::loopy::runtime

#endif

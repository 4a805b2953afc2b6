// Checks the arguments of a call against the kernel's signature.

#include "CheckArguments.h"

#include <algorithm>

namespace mlir::loopy::runtime {

static Status readScalar(const Argument &scalar, const loopy_argument &given,
                         std::optional<Integer> &value) {
  if (!given.data)
    return invalid("the address of '", scalar.name, "' is null");
  if (given.bytes != LOOPY_UNKNOWN_SIZE && given.bytes != scalar.type->bytes)
    return invalid("'", scalar.name, "' has ", given.bytes, " bytes, but ",
                   scalar.type->name, " has ", scalar.type->bytes);
  if (scalar.type->isInteger())
    value = readInteger(*scalar.type, given.data);
  return {};
}

static Status checkArray(const Argument &array, size_t bytes, bool onHost,
                         loopy_argument &given) {
  bool sizeGiven = given.bytes != LOOPY_UNKNOWN_SIZE;
  if (sizeGiven && given.bytes < bytes)
    return invalid("'", array.name, "' has ", given.bytes,
                   " bytes, but the kernel needs ", bytes);
  if (array.hasUnknownExtent() && !sizeGiven && onHost)
    return invalid("the size of '", array.name,
                   "' must be given, as its first extent is not known");
  if (!array.hasUnknownExtent())
    given.bytes = bytes;
  if (!given.data && given.bytes)
    return invalid("the address of '", array.name, "' is null");
  return {};
}

/// Whether each axis steps over all the axes with shorter strides.
static bool hasDistinctElements(const Layout &layout) {
  size_t rank = layout.shape.size();
  auto getStep = [&](size_t axis) {
    return std::pair(std::abs(layout.strides[axis]), axis);
  };
  for (size_t axis = 0; layout.bytes && axis < rank; ++axis) {
    int64_t reach = 0;
    for (size_t inner = 0; inner < rank; ++inner)
      if (getStep(inner) < getStep(axis))
        reach += (layout.shape[inner] - 1) * getStep(inner).first;
    if (layout.shape[axis] > 1 && getStep(axis).first <= reach)
      return false;
  }
  return true;
}

static bool hasGivenStrides(const Argument &array) {
  return std::any_of(
      array.strides.begin(), array.strides.end(),
      [](const Expr &stride) { return stride.kind == Expr::Kind::Argument; });
}

Status checkOverlap(const Signature &signature,
                    const PerArgument<loopy_argument> &arguments,
                    const PerArgument<size_t> &starts, bool areHandles) {
  struct Range {
    Integer begin;
    Integer end;
    const Argument *array;
  };
  PerArgument<Range> ranges(arguments.size());
  Range *last = ranges.begin();
  for (size_t i = 0; i < arguments.size(); ++i) {
    // Each handle gets an address space of its own.
    Integer base = Integer(reinterpret_cast<uintptr_t>(arguments[i].data))
                   << (areHandles ? 63 : 0);
    const Argument &array = signature.arguments[i];
    size_t bytes =
        arguments[i].bytes == LOOPY_UNKNOWN_SIZE ? 1 : arguments[i].bytes;
    if (array.isArray && bytes)
      *last++ = {base + starts[i], base + bytes, &array};
  }
  std::sort(ranges.begin(), last, [](const Range &a, const Range &b) {
    return a.begin != b.begin ? a.begin < b.begin : a.array < b.array;
  });
  // Of the earlier ranges, and the earlier written ones, those that end last.
  Range furthest = {};
  Range furthestWritten = {};
  for (const Range *next = ranges.begin(); next != last; ++next) {
    const Range &range = *next;
    const Range &rival = range.array->isOutput ? furthest : furthestWritten;
    if (rival.array && rival.end > range.begin)
      return invalid("'", rival.array->name, "' and '", range.array->name,
                     "' overlap, and the kernel writes at least one of them");
    if (range.end > furthest.end)
      furthest = range;
    if (range.array->isOutput && range.end > furthestWritten.end)
      furthestWritten = range;
  }
  return {};
}

Status checkArguments(const Signature &signature,
                      PerArgument<loopy_argument> &arguments, bool onHost,
                      PerArgument<size_t> &starts) {
  size_t count = signature.arguments.size();
  if (arguments.size() != count)
    return invalid("kernel '", signature.name, "' takes ", count,
                   " arguments, not ", arguments.size());
  Values values;
  for (size_t i = 0; i < count; ++i) {
    if (const Argument &scalar = signature.arguments[i]; !scalar.isArray) {
      values.resize(count);
      LOOPY_TRY(readScalar(scalar, arguments[i], values[i]));
    }
  }
  LOOPY_TRY(signature.checkAssumptions(values));
  Layout layout;
  for (size_t i = 0; i < count; ++i) {
    const Argument &array = signature.arguments[i];
    if (!array.isArray)
      continue;
    starts[i] = 0;
    if (!array.constantBytes) {
      LOOPY_TRY(signature.getLayout(array, values, 0, layout));
      if (array.isOutput && hasGivenStrides(array) &&
          !hasDistinctElements(layout))
        return invalid("the kernel writes '", array.name,
                       "', whose strides make its elements overlap");
      // A host array is copied whole, with the memory in front of it.
      starts[i] = onHost ? 0 : layout.firstByte;
    }
    LOOPY_TRY(checkArray(array, array.constantBytes.value_or(layout.bytes),
                         onHost, arguments[i]));
  }
  return {};
}

void findConstantSizes(Signature &signature) {
  Values unknown(signature.arguments.size());
  Layout layout;
  for (Argument &array : signature.arguments)
    if (array.isArray &&
        !signature.getLayout(array, unknown, 0, layout).failed() &&
        !layout.firstByte)
      array.constantBytes = layout.bytes;
}

} // namespace mlir::loopy::runtime

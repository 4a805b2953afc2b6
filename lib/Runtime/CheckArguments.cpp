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

static Status checkOverlap(const Signature &signature,
                           const PerArgument<loopy_argument> &arguments) {
  struct Range {
    uintptr_t begin;
    uintptr_t end;
    const Argument *array;
  };
  PerArgument<Range> ranges(arguments.size());
  Range *last = ranges.begin();
  for (size_t i = 0; i < arguments.size(); ++i) {
    auto begin = reinterpret_cast<uintptr_t>(arguments[i].data);
    const Argument &array = signature.arguments[i];
    if (array.isArray && arguments[i].bytes)
      *last++ = {begin, begin + arguments[i].bytes, &array};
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
                      PerArgument<loopy_argument> &arguments, bool onHost) {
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
    if (!array.constantBytes)
      LOOPY_TRY(signature.getLayout(array, values, 0, layout));
    LOOPY_TRY(checkArray(array, array.constantBytes.value_or(layout.bytes),
                         onHost, arguments[i]));
  }
  return onHost ? checkOverlap(signature, arguments) : Status();
}

void findConstantSizes(Signature &signature) {
  Values unknown(signature.arguments.size());
  Layout layout;
  for (Argument &array : signature.arguments)
    if (array.isArray &&
        !signature.getLayout(array, unknown, 0, layout).failed())
      array.constantBytes = layout.bytes;
}

} // namespace mlir::loopy::runtime

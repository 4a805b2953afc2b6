// --split-iname: replaces a loop by an outer one and one of fixed length.

#include "Halves.h"
#include "LoopyDialect/Scheduler/AutoSchedule.h"

namespace mlir::loopy {

FailureOr<Halves> splitIname(Transaction &edit, Value iname,
                             int64_t innerLength, const Division &how) {
  if (failed(checkSize(edit.getKernel(), "inner-length", innerLength)))
    return failure();
  return divideIname(edit, "split-iname", iname, how,
                     [&](KernelSets &sets, Changes &changes, Value part,
                         StringRef outer, StringRef inner) {
                       return splitLoop(sets, changes, part, innerLength, outer,
                                        inner);
                     });
}

static LogicalResult splitAnyIname(Transaction &edit, Arguments &arguments) {
  for (StringRef flag : {"within", "outer-tag", "inner-tag", "outer-iname",
                         "inner-iname", "slabs"})
    if (!arguments.items(flag).empty())
      return arguments.reject()
             << "without 'iname', --split-iname takes only 'inner-length'";
  int64_t length = arguments.number("inner-length");
  if (!arguments ||
      (length && failed(checkSize(edit.getKernel(), "inner-length", length))))
    return failure();
  return autoScheduleWithGroups(edit, length);
}

const Transformation SplitInameTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      if (arguments.text("iname").empty())
        return splitAnyIname(edit, arguments);
      InameOp iname = arguments.iname("iname");
      int64_t length = arguments.number("inner-length");
      Division how = readDivision(arguments);
      return arguments ? LogicalResult(splitIname(edit, iname, length, how))
                       : failure();
    },
    [](Arguments &arguments) {
      if (arguments.text("iname").empty())
        return !arguments.getKernel().getFunction();
      return arguments.hasInames("iname") && arguments.hasMatch("within");
    }};

} // namespace mlir::loopy

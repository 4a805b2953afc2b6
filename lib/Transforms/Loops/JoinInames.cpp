// --join-inames: replaces nested loops by one.

#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Analysis/LoopSurvey.h"
#include "MapInames.h"

namespace mlir::loopy {

/// The position of a point of `inames` in their row-major bounding box.
static FailureOr<isl::Set> joinedPosition(KernelSets &sets, ValueRange inames,
                                          Value joined) {
  isl::Set relation = sets.universe();
  isl::PwAff position = sets.constant(0);
  int64_t product = 1;
  for (auto [depth, iname] : llvm::enumerate(inames)) {
    isl::PwAff first =
        sets.constant(sets.constantBounds(iname).first.value_or(0));
    std::optional<int64_t> length = constantLength(sets, iname);
    if (depth && !length) {
      isl::Set points =
          sets.withoutData(sets.instances(inames.take_front(depth + 1)));
      first = leastValue(sets, points, iname);
      length = constantSpan(sets, points, iname);
    }
    isl::PwAff offset = sets.of(iname) - first;
    if (depth == 0) {
      position = offset;
      continue;
    }
    if (!length || llvm::MulOverflow(product, *length, product)) {
      InFlightDiagnostic error = emitError(sets.getKernel().getLoc());
      error << "cannot join '" << nameOf(iname).rtrim('\'')
            << "': its length has no constant bound";
      error.attachNote() << "bound it with --fix-parameters or --assume";
      return error;
    }
    length = std::max<int64_t>(*length, 1);
    position = position * *length + offset;
    relation = relation & isl::le(sets.constant(0), offset) &
               isl::lt(offset, sets.constant(*length));
  }
  return relation & isl::eq(sets.of(joined), position);
}

FailureOr<InameOp> joinInames(Transaction &edit, ValueRange inames,
                              StringRef wanted, Tag tag,
                              ArrayRef<InstructionOp> within) {
  KernelNames names(edit.getKernel());
  auto name = chooseName(names, wanted, llvm::join(namesOf(inames), "_and_"));
  if (failed(name))
    return failure();
  std::string action = "joining " + quotedNames(inames);
  FailureOr<SmallVector<Value>> joined;
  auto join = [&](ValueRange from) -> LogicalResult {
    return joined = mapLoops(edit, "join-inames", from, *name, tag, action,
                             [&](KernelSets &sets, ValueRange to) {
                               return joinedPosition(sets, from, to[0]);
                             });
  };
  if (failed(
          editLoopsWithin(edit, "join-inames", inames, within, action, join)))
    return failure();
  return asIname(joined->front());
}

const Transformation JoinInamesTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      SmallVector<Value> inames = arguments.inames("inames");
      Tag tag = arguments.tag("tag");
      auto within = arguments.instructions("within", Arguments::Optional);
      if (!arguments)
        return failure();
      return joinInames(edit, inames, arguments.text("new-iname"), tag, within);
    },
    [](Arguments &arguments) {
      return arguments.hasInames("inames") && arguments.hasMatch("within");
    }};

} // namespace mlir::loopy

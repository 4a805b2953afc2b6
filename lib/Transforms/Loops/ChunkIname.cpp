// --chunk-iname: replaces a loop by a fixed number of consecutive chunks.
//
// Of `size` points, chunk `outer` has those with `inner * count + outer <
// size`, and starts at `outer * (size / count) + min(outer, size % count)`.

#include "Halves.h"
#include "LoopyDialect/Analysis/LoopSurvey.h"
#include "LoopyDialect/Analysis/SetExpressions.h"
#include "Within.h"

namespace mlir::loopy {

using isl::own;

/// Whether the range of `iname` is `first` to `last`, whatever the other inames
/// are, and bounds none of them.
static bool isBox(KernelSets &sets, Value iname, const isl::PwAff &first,
                  const isl::PwAff &last) {
  DomainOp home = sets.domainOf(iname);
  isl::Set all = sets.domain(home) & sets.assumptions();
  isl::Set box = isl::projectOut(all, sets.id(iname)) &
                 isl::le(first, sets.of(iname)) & isl::le(sets.of(iname), last);
  return isl::isEqual(all, box) == isl::Answer::Yes &&
         llvm::count_if(iname.getUsers(), llvm::IsaPred<DomainOp>) == 1;
}

/// The subscripts are about to stop being affine, so this is the last time to
/// check their bounds, and to tell whether the iterations are independent.
static FailureOr<bool> examine(KernelOp kernel, Value iname) {
  std::unique_ptr<LoopSurvey> survey = LoopSurvey::create(kernel);
  if (!survey || failed(survey->checkBounds()))
    return failure();
  return !survey->findCarried(survey->names.findIname(nameOf(iname)), {});
}

static FailureOr<Halves> chunkLoop(KernelSets &sets, Changes &changes,
                                   Value iname, int64_t count,
                                   ArrayRef<std::string> names) {
  KernelOp kernel = sets.getKernel();
  isl::Set known = sets.assumptions();
  isl::Set range = isl::toDimensions(
      sets.withoutData(sets.instances(iname)) & known, sets.id(iname));
  isl::PwAff first = own(isl_set_dim_min(range.copy(), 0));
  isl::PwAff last = own(isl_set_dim_max(range.copy(), 0));
  bool isConstant = isl::toInteger(first) && isl::toInteger(last);
  FailureOr<bool> isIndependent = false;
  if (isConstant) {
    first = sets.constant(*isl::toInteger(first));
    last = sets.constant(*isl::toInteger(last));
  } else if (!isBox(sets, iname, first, last)) {
    InFlightDiagnostic error = emitError(kernel.getLoc());
    error << "cannot chunk '" << nameOf(iname).rtrim('\'')
          << "': its range is no interval that stands apart from other inames";
    error.attachNote() << "--split-iname takes any domain";
    return error;
  } else if (failed(isIndependent = examine(kernel, iname))) {
    return failure();
  }

  isl::PwAff size = last - first + sets.constant(1);
  isl::PwAff quotient = isl::floorDiv(size, count);
  isl::PwAff remainder = size - quotient * count;
  known = known & own(isl_pw_aff_params(size.copy()));
  SetExpression start(first, known), length(quotient, known),
      longer(remainder, known);
  if (!start || !length || !longer)
    return reportHardDomain(kernel, iname);

  SmallVector<Value> halves = createInames(iname, names);
  isl::PwAff outer = sets.of(halves[0]), inner = sets.of(halves[1]);
  isl::PwAff dealt = inner * count + outer;
  isl::PwAff position =
      isConstant ? inner + outer * *isl::toInteger(quotient) +
                       own(isl_pw_aff_min(outer.copy(), remainder.copy()))
                 : dealt;
  isl::Set relation = isl::eq(sets.of(iname), first + position) &
                      isl::le(sets.constant(0), outer) &
                      isl::lt(outer, sets.constant(count)) &
                      isl::le(sets.constant(0), inner) & isl::lt(dealt, size);
  auto build = [&](OpBuilder &builder, Location loc, unsigned) {
    Value sum = builder.createOrFold<arith::MulIOp>(
        loc, halves[0], length.build(builder, loc, nullptr));
    SmallVector<Value> terms = {halves[1]};
    if (isl::toInteger(remainder) != 0)
      terms.push_back(arith::MinSIOp::create(
          builder, loc, halves[0], longer.build(builder, loc, nullptr)));
    if (isl::toInteger(first) != 0)
      terms.push_back(start.build(builder, loc, nullptr));
    for (Value term : terms)
      sum = arith::AddIOp::create(builder, loc, sum, term);
    return sum;
  };
  changes.split(iname, halves, isConstant ? first + position : isl::PwAff());
  if (failed(replaceLoops(sets, iname, halves, relation, build)))
    return failure();
  if (!isConstant)
    for (Value half : halves)
      asIname(half)->setAttr(*isIndependent ? independentMark : dependentMark,
                             UnitAttr::get(half.getContext()));
  return Halves{asIname(halves[0]), asIname(halves[1])};
}

FailureOr<Halves> chunkIname(Transaction &edit, Value iname, int64_t count,
                             const Division &how) {
  if (failed(checkSize(edit.getKernel(), "num-chunks", count)))
    return failure();
  return divideIname(edit, "chunk-iname", iname, how,
                     [&](KernelSets &sets, Changes &changes, Value part,
                         StringRef outer, StringRef inner) {
                       return chunkLoop(sets, changes, part, count,
                                        {outer.str(), inner.str()});
                     });
}

const Transformation ChunkInameTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      InameOp iname = arguments.iname("iname");
      int64_t count = arguments.number("num-chunks");
      Division how = readDivision(arguments);
      return arguments ? LogicalResult(chunkIname(edit, iname, count, how))
                       : failure();
    },
    [](Arguments &arguments) {
      return arguments.hasInames("iname") && arguments.hasMatch("within");
    }};

} // namespace mlir::loopy

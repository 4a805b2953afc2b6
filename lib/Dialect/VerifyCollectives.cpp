// The verifiers of reductions and scans.

#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Reductions.h"
#include "Verify.h"

namespace mlir::loopy {

using Kind = ReductionKind;

static bool yields(Region &region, TypeRange types) {
  Block &block = region.front();
  return !block.empty() && isa<YieldOp>(block.back()) &&
         block.back().getOperandTypes() == types;
}

static LogicalResult verifyCombiner(CollectiveOpInterface op, TypeRange types) {
  MutableArrayRef<Region> regions = op.getDefinition();
  if (regions.size() != (isUserDefined(op.getKind()) ? 2 : 0))
    return op.emitOpError("must have a combiner and a neutral element exactly "
                          "if its kind is user-defined");
  if (regions.empty())
    return success();
  auto twice = llvm::to_vector(llvm::concat<Type>(types, types));
  if (!llvm::equal(regions[0].getArgumentTypes(), twice) ||
      regions[1].getNumArguments() || !yields(regions[0], types) ||
      !yields(regions[1], types))
    return op.emitOpError("has a combiner or a neutral element that does not "
                          "fit (")
           << types << ")";
  for (Region &region : regions)
    if (region
            .walk([](CollectiveOpInterface) { return WalkResult::interrupt(); })
            .wasInterrupted())
      return op.emitOpError("has a reduction or a scan in its combiner");
  return success();
}

/// Checks that `op` can combine values of `types`.
static LogicalResult verifyKind(CollectiveOpInterface op, TypeRange types) {
  Kind kind = withoutSegments(op.getKind());
  bool hasExtra = hasTwoResults(op.getKind());
  bool fits = (isUserDefined(kind) ? types.size() > hasExtra
                                   : types.size() == 1u + hasExtra) &&
              llvm::none_of(types, [](Type t) { return dtypeName(t).empty(); });
  if (fits && hasExtra)
    fits = types.back().isIntOrIndex();
  if (fits && isUserDefined(kind))
    fits = llvm::none_of(types.drop_back(hasExtra), llvm::IsaPred<IndexType>);
  else if (fits && (kind == Kind::Any || kind == Kind::All))
    fits = types[0].isInteger(1);
  else if (fits && llvm::is_contained({Kind::And, Kind::Or, Kind::Xor}, kind))
    fits = types[0].isIntOrIndex();
  else if (fits && kind != Kind::Sum && kind != Kind::Product)
    fits = !isa<ComplexType>(types[0]);
  if (!fits)
    return op.emitOpError("cannot compute '")
           << stringifyReductionKind(op.getKind()) << "' on (" << types << ")";
  return verifyCombiner(op, types.drop_back(hasExtra));
}

LogicalResult ReduceOp::verifyRegions() {
  if (getBody()->getNumArguments() || !yields(getRegion(), getResultTypes()))
    return emitOpError("must yield its result types");
  if (failed(verifyInameList(*this, getInames())))
    return failure();
  return verifyKind(*this, getResultTypes());
}

LogicalResult ScanOp::verifyRegions() {
  if (getValues().getTypes() != getResultTypes())
    return emitOpError("has operands that do not fit its results");
  if (failed(verifyInameList(*this, getInames())))
    return failure();
  return verifyKind(*this, getResultTypes());
}

/// `totals` are the results that all work-items share.
static LogicalResult verifyGroupOp(CollectiveOpInterface op, TypeRange totals,
                                   bool takesKeys) {
  if (failed(verifyKind(op, totals)))
    return failure();
  TypeRange types = op.getTerms().getTypes();
  size_t count = totals.size();
  if (types.size() < count || (!takesKeys && types.size() > count) ||
      types.take_front(count) != totals ||
      !llvm::all_of(types.drop_front(count), llvm::IsaPred<IntegerType>))
    return op.emitOpError("has operands that do not fit its results");
  ArrayRef<int64_t> axes = op.getLocalAxes();
  if (axes.empty() ||
      llvm::any_of(axes, [](int64_t axis) { return axis < 0 || axis > 2; }))
    return op.emitOpError("needs local axes between 0 and 2");
  if (!cast<InstructionOp>(op->getParentOp()).getPredicate().empty())
    return op.emitOpError("cannot have a predicate");
  return success();
}

LogicalResult GroupReduceOp::verifyRegions() {
  return verifyGroupOp(*this, getResultTypes(), isArgumentReduction(getKind()));
}

LogicalResult GroupScanOp::verifyRegions() {
  TypeRange types = getResultTypes();
  TypeRange totals = types.take_front(types.size() / 2);
  if (totals != types.drop_front(totals.size()))
    return emitOpError("must give each value twice");
  return verifyGroupOp(*this, totals, /*takesKeys=*/false);
}

} // namespace mlir::loopy

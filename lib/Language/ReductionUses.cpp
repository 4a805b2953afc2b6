// Builds reductions over inames and across work groups.

#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Reductions.h"
#include "LoopyDialect/Language/ExpressionBuilder.h"
#include "LoopyDialect/Language/Functions.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::loopy::knl {

bool ExpressionBuilder::isPlainExtremum(const Expr &call) const {
  if (!isExtremum(call))
    return false;
  const Expr &first = call.operands[0];
  Value iname = findIname(first);
  return !first.is(Expr::Kind::Tuple) && (!iname || call.operands.size() != 2 ||
                                          llvm::is_contained(loops, iname));
}

/// The reduction with two results that is the only operand of `outer`, if any.
static std::optional<Reduction> pairedOperand(const Reduction &outer) {
  if (outer.operands.size() != 1 || !hasTwoResults(outer.kind))
    return std::nullopt;
  std::optional<Reduction> inner = Reduction::match(outer.operands[0]);
  return inner && hasTwoResults(inner->kind) ? inner : std::nullopt;
}

/// `operand` with its value in the type that the reduction accumulates in.
Operand ExpressionBuilder::toAccumulated(const Reduction &reduction,
                                         const Operand &operand, bool isFirst) {
  using Kind = ReductionKind;
  SourceType type = isFirst ? toNumeric(operand.type) : operand.type;
  type.isWeak = false;
  if (reduction.kind == Kind::Any || reduction.kind == Kind::All)
    type = {builder.getI1Type()};
  bool grows = isFirst && !reduction.isAcrossGroup &&
               llvm::is_contained({Kind::Sum, Kind::Product, Kind::SegmentedSum,
                                   Kind::SegmentedProduct},
                                  reduction.kind);
  if (grows && type.isNarrow() && type.isInteger())
    type.dtype = type.dtype.isUnsignedInteger()
                     ? builder.getIntegerType(32, /*isSigned=*/false)
                     : builder.getI32Type();
  if (!type.comesFromSize() || reduction.isAcrossGroup)
    type.origin = Origin::Data;
  else if (grows)
    type.origin = Origin::Exact;
  Type dtype = grows && type.isNarrow() ? builder.getF32Type()
               : type.isExact()         ? type.computingType()
                                        : type.dtype;
  return {type, cast(operand, dtype)};
}

ExpressionBuilder::Operands
ExpressionBuilder::visitReduced(const Reduction &reduction) {
  llvm::SaveAndRestore outside(isInSubscript, false);
  Operands operands;
  if (std::optional<Reduction> inner = pairedOperand(reduction))
    operands = visitReduction(reduction.operands[0], *inner, 2);
  else if (failed(visitAll(reduction.operands, operands)))
    return {};
  bool isOrdered =
      llvm::is_contained({ReductionKind::Min, ReductionKind::Max,
                          ReductionKind::ArgMin, ReductionKind::ArgMax},
                         reduction.kind);
  if (isOrdered && !operands.empty() && operands[0].type.isComplex()) {
    error(reduction.operands[0])
        << "'" << stringifyReductionKind(reduction.kind)
        << "' cannot compare complex numbers";
    return {};
  }
  for (const Operand &extra : ArrayRef(operands).drop_front(!operands.empty()))
    if (!extra.type.isInteger()) {
      error(reduction.operands.back())
          << "the index or flag of '" << stringifyReductionKind(reduction.kind)
          << "' must be an integer, not " << dtypeName(extra.type.dtype);
      return {};
    }
  for (auto [position, operand] : llvm::enumerate(operands))
    operand = toAccumulated(reduction, operand, position == 0);
  return operands;
}

static SmallVector<Value, 2> valuesOf(ArrayRef<Operand> operands) {
  return llvm::map_to_vector<2>(
      operands, [](const Operand &operand) { return operand.value; });
}

ExpressionBuilder::Operands
ExpressionBuilder::visitReduction(const Expr &call, const Reduction &reduction,
                                  unsigned count) {
  size_t results = hasTwoResults(reduction.kind) ? 2 : 1;
  size_t given = pairedOperand(reduction) ? 2 : reduction.operands.size();
  StringRef name = stringifyReductionKind(reduction.kind);
  if (given < results || (given > results && !reduction.isAcrossGroup)) {
    error(call) << "'" << name << "' reduces " << results
                << (results == 1 ? " expression" : " expressions") << ", not "
                << given;
    return {};
  }
  if (count != results) {
    error(call) << "'" << name << "' gives " << results
                << (results == 1 ? " value" : " values") << ", not " << count;
    return {};
  }
  if (reduction.isAcrossGroup)
    return visitGroupReduction(call, reduction);

  SmallVector<Value> inames;
  if (failed(findInames(*reduction.over, inames)))
    return {};
  auto reduce = create<ReduceOp>(SmallVector<Type>(count, builder.getI1Type()),
                                 reduction.kind, inames);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(reduce.getBody());
  llvm::append_range(loops, inames);
  Operands operands = visitReduced(reduction);
  loops.pop_back_n(inames.size());
  if (operands.empty())
    return {};
  create<YieldOp>(valuesOf(operands));
  if (reduction.keepsLeastIndex)
    reduce->setDiscardableAttr(tiesByIndex, builder.getUnitAttr());
  reduce.setSimul(reduction.isSimultaneous);
  bool isExact = operands[0].value.getType().isIndex();
  reduce.setIsUnsigned(!isExact && operands[0].type.dtype.isUnsignedInteger());
  for (auto [operand, value] : llvm::zip(operands, reduce.getResults())) {
    value.setType(operand.value.getType());
    operand.value = value;
  }
  return operands;
}

ExpressionBuilder::Operands
ExpressionBuilder::visitGroupReduction(const Expr &call,
                                       const Reduction &reduction) {
  SmallVector<int64_t> axes;
  for (const Expr &axis : reduction.over->asList())
    if (!axis.is(Expr::Kind::Number) ||
        axis.text.getAsInteger(10, axes.emplace_back()) || axes.back() > 2) {
      error(axis) << "expected the number of a local axis";
      return {};
    }
  Operands operands = visitReduced(reduction);
  if (operands.empty())
    return {};
  SmallVector<Value, 2> values = valuesOf(operands);
  operands.truncate(hasTwoResults(reduction.kind) ? 2 : 1);
  auto reduce = create<GroupReduceOp>(
      ValueRange(values).take_front(operands.size()).getTypes(), reduction.kind,
      axes, values, operands[0].type.dtype.isUnsignedInteger());
  for (auto [operand, value] : llvm::zip(operands, reduce.getResults()))
    operand.value = value;
  return operands;
}

} // namespace mlir::loopy::knl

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

/// The reduction with several results that may be the only operand of `outer`.
static std::optional<Reduction> nestedOperand(const Reduction &outer) {
  auto mayHaveSeveral = [](const Reduction &reduction) {
    return hasTwoResults(reduction.kind) || isUserDefined(reduction.kind);
  };
  if (outer.operands.size() != 1 || !mayHaveSeveral(outer))
    return std::nullopt;
  std::optional<Reduction> inner = Reduction::match(outer.operands[0]);
  return inner && mayHaveSeveral(*inner) ? inner : std::nullopt;
}

/// The name of the kind or the combiner.
static StringRef spell(const Reduction &reduction) {
  return isUserDefined(reduction.kind) ? reduction.name->text
                                       : stringifyReductionKind(reduction.kind);
}

size_t ExpressionBuilder::countValues(const Reduction &reduction) {
  if (!isUserDefined(reduction.kind))
    return hasTwoResults(reduction.kind) ? 2 : 1;
  const CombinerDefinition *combiner = findCombiner(*reduction.name);
  return combiner ? combiner->neutral.size() + isSegmented(reduction.kind) : 0;
}

/// `operand` with its value in the type that the reduction accumulates in.
Operand ExpressionBuilder::toAccumulated(const Reduction &reduction,
                                         const Operand &operand, bool isFirst) {
  using Kind = ReductionKind;
  SourceType type = isFirst ? toNumeric(operand.type) : operand.type;
  type.isWeak = false;
  Kind kind = withoutSegments(reduction.kind);
  bool isBitwise = llvm::is_contained({Kind::And, Kind::Or, Kind::Xor}, kind);
  if (isFirst && (kind == Kind::Any || kind == Kind::All ||
                  (isBitwise && operand.type.isBool())))
    type = {builder.getI1Type()};
  bool grows = isFirst && !reduction.isAcrossGroup &&
               (kind == Kind::Sum || kind == Kind::Product);
  // The neutral element of an exact integer would depend on where it is held.
  if (!grows && (reduction.isScan || isBitwise) && type.isExact())
    type = {builder.getI64Type()};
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
  using Kind = ReductionKind;
  llvm::SaveAndRestore outside(isInSubscript, false);
  Operands operands;
  size_t count = countValues(reduction);
  if (std::optional<Reduction> inner = nestedOperand(reduction))
    operands = visitReduction(reduction.operands[0], *inner, count);
  else if (failed(visitAll(reduction.operands, operands)))
    return {};
  if (operands.empty())
    return {};
  Kind kind = withoutSegments(reduction.kind);
  SourceType type = operands[0].type;
  if (type.isComplex() &&
      (kind == Kind::Min || kind == Kind::Max || isArgumentReduction(kind))) {
    error(reduction.operands[0])
        << "'" << spell(reduction) << "' cannot compare complex numbers";
    return {};
  }
  if (!type.isInteger() &&
      llvm::is_contained({Kind::And, Kind::Or, Kind::Xor}, kind)) {
    error(reduction.operands[0])
        << "'" << spell(reduction) << "' takes integers, not "
        << dtypeName(type.dtype);
    return {};
  }
  size_t values = count - hasTwoResults(reduction.kind);
  for (Operand &extra : llvm::drop_begin(operands, values)) {
    if (!extra.type.isInteger()) {
      error(reduction.operands.back())
          << "the index or flag of '" << spell(reduction)
          << "' must be an integer, not " << dtypeName(extra.type.dtype);
      return {};
    }
    extra = toAccumulated(reduction, extra, /*isFirst=*/false);
  }
  if (!isUserDefined(kind))
    operands[0] = toAccumulated(reduction, operands[0], /*isFirst=*/true);
  else if (failed(fitTerms(*findCombiner(*reduction.name),
                           MutableArrayRef(operands).take_front(values))))
    return {};
  return operands;
}

static SmallVector<Value, 2> valuesOf(ArrayRef<Operand> operands) {
  return llvm::map_to_vector<2>(
      operands, [](const Operand &operand) { return operand.value; });
}

static bool comparesUnsigned(const Reduction &reduction, const Operand &first) {
  return !isUserDefined(reduction.kind) && !first.value.getType().isIndex() &&
         first.type.dtype.isUnsignedInteger();
}

ExpressionBuilder::Operands
ExpressionBuilder::finishReduction(CollectiveOpInterface op,
                                   const Reduction &reduction,
                                   const Operands &terms) {
  if (isUserDefined(reduction.kind) &&
      failed(defineRegions(
          op, *findCombiner(*reduction.name),
          ArrayRef(terms).drop_back(isSegmented(reduction.kind)))))
    return {};
  Operands results;
  for (OpResult value : op->getResults()) {
    const Operand &term = terms[value.getResultNumber() % terms.size()];
    value.setType(term.value.getType());
    results.emplace_back(term.type, value);
  }
  return results;
}

ExpressionBuilder::Operands
ExpressionBuilder::visitReduction(const Expr &call, const Reduction &written,
                                  unsigned count) {
  if (isInCombiner) {
    error(call) << "a combiner cannot hold a reduction or a scan";
    return {};
  }
  size_t values = countValues(written);
  if (!values)
    return {};
  Reduction reduction = written;
  if (reduction.kind == ReductionKind::Custom &&
      findCombiner(*reduction.name)->commutes)
    reduction.kind = ReductionKind::Commutative;
  size_t given = nestedOperand(reduction) ? values : reduction.operands.size();
  if (given < values ||
      (given > values && !(reduction.isAcrossGroup && !reduction.isScan &&
                           isArgumentReduction(reduction.kind)))) {
    error(call) << "'" << spell(reduction) << "' reduces " << values
                << (values == 1 ? " expression" : " expressions") << ", not "
                << given;
    return {};
  }
  size_t results =
      reduction.isAcrossGroup && reduction.isScan ? 2 * values : values;
  // A segmented scan may leave out its flags.
  bool dropsFlag = reduction.isScan && !reduction.isAcrossGroup &&
                   isSegmented(reduction.kind) && count + 1 == results;
  if (count != results && !dropsFlag) {
    error(call) << "'" << spell(reduction) << "' gives " << results
                << (results == 1 ? " value" : " values") << ", not " << count;
    return {};
  }
  if (reduction.isAcrossGroup)
    return visitGroupReduction(reduction);
  if (reduction.isScan) {
    Operands prefixes = visitScan(call, reduction);
    prefixes.pop_back_n(dropsFlag && !prefixes.empty());
    return prefixes;
  }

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
  reduce.setIsUnsigned(comparesUnsigned(reduction, operands[0]));
  return finishReduction(reduce, reduction, operands);
}

ExpressionBuilder::Operands
ExpressionBuilder::visitScan(const Expr &call, const Reduction &reduction) {
  SmallVector<Value> inames;
  if (failed(findInames(*reduction.over, inames)))
    return {};
  if (!llvm::all_of(inames,
                    [&](Value v) { return llvm::is_contained(loops, v); })) {
    InFlightDiagnostic diagnostic = error(call);
    diagnostic << "a scan can only stand in an instruction, not in a rule or "
                  "an option";
    diagnostic.attachNote() << "assign it to a temporary first";
    return {};
  }
  Operands operands = visitReduced(reduction);
  if (operands.empty())
    return {};
  auto scan = create<ScanOp>(reduction.kind, inames, valuesOf(operands));
  scan.setExclusive(reduction.isExclusive);
  scan.setIsUnsigned(comparesUnsigned(reduction, operands[0]));
  return finishReduction(scan, reduction, operands);
}

ExpressionBuilder::Operands
ExpressionBuilder::visitGroupReduction(const Reduction &reduction) {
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
  size_t count = countValues(reduction);
  SmallVector<Type> types(reduction.isScan ? 2 * count : count,
                          builder.getI1Type());
  bool isUnsigned = comparesUnsigned(reduction, operands[0]);
  CollectiveOpInterface op;
  if (reduction.isScan)
    op = create<GroupScanOp>(types, reduction.kind, axes, values, isUnsigned);
  else
    op = create<GroupReduceOp>(types, reduction.kind, axes, values, isUnsigned);
  return finishReduction(op, reduction, operands);
}

} // namespace mlir::loopy::knl

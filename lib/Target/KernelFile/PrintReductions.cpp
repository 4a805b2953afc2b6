// Prints reductions, scans and their combiners, and what else has several
// values.

#include "ExpressionPrinter.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Reductions.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::loopy::knl {

using Kind = ReductionKind;

/// The op whose first results `values` are, if a right side may be just those.
static Operation *findWhole(ValueRange values) {
  Operation *op = values[0].getDefiningOp();
  if (!isa_and_present<CollectiveOpInterface, RandomOp>(op) ||
      !llvm::equal(op->getResults().take_front(values.size()), values))
    return nullptr;
  auto scan = dyn_cast<ScanOp>(op);
  size_t optional = scan && isSegmented(scan.getKind());
  return isa<RandomOp>(op) || values.size() + optional >= op->getNumResults()
             ? op
             : nullptr;
}

std::string ExpressionPrinter::defineCombiner(CollectiveOpInterface op) {
  Block &combine = op.getDefinition()[0].front();
  unsigned count = combine.getNumArguments() / 2;
  auto dtypeAt = [&](unsigned position) {
    return dtypeOf(op->getResult(position));
  };
  SmallVector<std::string> parameters;
  for (BlockArgument argument : combine.getArguments()) {
    unsigned position = argument.getArgNumber() % count;
    std::string name = (argument.getArgNumber() < count ? "earlier" : "later") +
                       (count > 1 ? std::to_string(position) : "");
    while (isTaken(name))
      name += '_';
    parameters.push_back(name);
    // A parameter is printed as if it had no sign.
    spellings[argument] =
        dtypeAt(position) == argument.getType()
            ? name
            : dtypeName(argument.getType()).str() + "(" + name + ")";
  }
  auto printYield = [&](Block &block) {
    SmallVector<Text> items;
    for (OpOperand &value : block.back().getOpOperands())
      items.push_back(
          printExactly(value.get(), dtypeAt(value.getOperandNumber())));
    return count > 1 ? "(" + joinTexts(items) + ")" : items[0].text;
  };
  std::string rule =
      "(" + llvm::join(parameters, ", ") + ") := " + printYield(combine);
  std::string line =
      " {neutral=" + printYield(op.getDefinition()[1].front()) +
      (op.getKind() == Kind::Commutative ? ", commutative}" : "}");
  std::string &name = ruleNames[rule + line];
  if (name.empty()) {
    name = names.freshName("combine");
    ruleLines.push_back(name + rule);
    combinerLines.push_back(name + line);
  }
  return name;
}

static std::string spellKind(Kind kind, Type type) {
  if (type.isInteger(1) && kind <= Kind::Max)
    return kind == Kind::Sum || kind == Kind::Max ? "any" : "all";
  return stringifyReductionKind(kind).str();
}

Text ExpressionPrinter::printReduction(CollectiveOpInterface op) {
  llvm::SaveAndRestore outside(isInSubscript, false);
  ValueRange operands = op.getTerms();
  Type dtype = dtypeOf(op->getResult(0));
  Kind plain = withoutSegments(op.getKind());
  SmallVector<Text, 2> items;
  if (auto inner =
          dyn_cast_if_present<CollectiveOpInterface>(findWhole(operands));
      inner && operands.size() > 1 && inner->getNumResults() == operands.size())
    items.push_back(printReduction(inner));
  else
    for (auto [position, operand] : llvm::enumerate(operands)) {
      bool isKept = position == 0 ||
                    (isUserDefined(plain) && position < op->getNumResults());
      Type own = dtypeOf(isKept ? op->getResult(position) : operand);
      Text &item = items.emplace_back(printExactly(operand, own));
      if (isUserDefined(plain) && item.type.isWeak && !own.isIndex())
        item = castTo(std::move(item), own);
    }

  std::string kind =
      isUserDefined(plain) ? defineCombiner(op) : spellKind(plain, dtype);
  if (isSegmented(op.getKind()) || op->hasAttr(tiesByIndex))
    kind = (isSegmented(op.getKind()) ? "segmented(" : "least_index(") + kind +
           ")";
  auto reduce = dyn_cast<ReduceOp>(*op);
  auto scan = dyn_cast<ScanOp>(*op);
  std::string inames = printNames(op.getCollectedInames()), head;
  if (op.spansGroup())
    head = llvm::formatv("group_{0}({1}, [{2}]",
                         op.givesPrefixes() ? "scan" : "reduce", kind,
                         llvm::iterator_range(op.getLocalAxes()));
  else if (scan)
    head = llvm::formatv("{0}scan({1}, [{2}]",
                         scan.getExclusive() ? "exclusive_" : "", kind, inames);
  else if (reduce.getInames().size() == 1 && !reduce.getSimul() &&
           kind.back() != ')' && !isUserDefined(plain))
    head = kind + "(" + inames;
  else
    head = llvm::formatv("{0}({1}, [{2}]",
                         reduce.getSimul() ? "simul_reduce" : "reduce", kind,
                         inames);
  Text text = {head + ", " + joinTexts(items) + ")",
               {items[0].type.dtype, false, items[0].type.origin}};
  if (isUserDefined(plain))
    text.type = {dtype};
  if (op.spansGroup() || plain > Kind::Product ||
      op->getNumResults() > 1u + bool(scan))
    return text;
  // The importer accumulates these in more bits.
  if (text.type.comesFromSize())
    text.type.origin = Origin::Exact;
  return text.type.isNarrow() && !dtype.isIndex()
             ? castTo(std::move(text), dtype)
             : text;
}

std::string ExpressionPrinter::printValues(ValueRange values,
                                           ArrayRef<Type> dtypes) {
  // The stores convert again, so conversions that only they use can go.
  auto sources = llvm::map_to_vector(values, [](Value value) {
    Operation *op = value.getDefiningOp();
    while (isa_and_present<CastOpInterface>(op) && !isa<arith::BitcastOp>(op))
      op = (value = op->getOperand(0)).getDefiningOp();
    return value;
  });
  if (Operation *whole = findWhole(sources); whole && values.size() > 1) {
    for (auto [value, source] : llvm::zip(values, sources)) {
      if (value == source || source.getType().isIndex())
        continue;
      Operation *conversion = value.getDefiningOp();
      if (conversion->getOperand(0) != source)
        refuse(whole, "two conversions of a reduction with two results");
      auto collective = dyn_cast<CollectiveOpInterface>(whole);
      if (collective && isUserDefined(collective.getKind()) &&
          isa<arith::ExtUIOp, arith::UIToFPOp>(conversion) &&
          !source.getType().isInteger(1) &&
          !dtypeOf(source).isUnsignedInteger())
        refuse(whole, "this conversion of a combiner's unsigned value");
    }
    auto random = dyn_cast<RandomOp>(whole);
    return (random ? printRandom(random)
                   : printReduction(cast<CollectiveOpInterface>(whole)))
        .text;
  }
  SmallVector<Text, 2> items;
  for (auto [value, dtype] : llvm::zip(values, dtypes))
    items.push_back(print(value, dtype));
  return items.size() == 1 ? std::move(items[0].text) : joinTexts(items);
}

} // namespace mlir::loopy::knl

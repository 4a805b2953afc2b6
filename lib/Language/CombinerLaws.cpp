// Tries a user's combiner on a few numbers, with the folders of its ops. That
// proves nothing, and the numbers may be no states that can occur, so what it
// finds is a warning.

#include "CombinerLaws.h"
#include "llvm/Support/Format.h"

namespace mlir::loopy::knl {

using Numbers = SmallVector<Attribute>;
using Known = DenseMap<Value, Attribute>;

/// Rules can use one another so often that evaluating them would never end.
static constexpr int64_t maxSteps = 20'000;

/// What `block` yields for `arguments`. Empty if an op does not fold.
static Numbers run(Block &block, ArrayRef<Attribute> arguments, Known &known,
                   int64_t &steps) {
  for (auto [parameter, number] : llvm::zip(block.getArguments(), arguments))
    known[parameter] = number;
  for (Operation &op : block) {
    Numbers operands, results;
    auto use = dyn_cast<ApplyOp>(op);
    for (Value operand : op.getOperands().drop_front(bool(use)))
      if (Attribute &number = operands.emplace_back(known.lookup(operand));
          !number && !matchPattern(operand, m_Constant(&number)))
        return {};
    if (&op == &block.back())
      return operands;
    SmallVector<OpFoldResult> folded;
    if (++steps > maxSteps)
      return {};
    if (use)
      results = run(*use.getRuleOp().getBody(), operands, known, steps);
    else if (isa<scf::IfOp>(op))
      results =
          run(op.getRegion(!cast<BoolAttr>(operands[0]).getValue()).front(), {},
              known, steps);
    else if (Operation *copy = op.clone()) {
      if (succeeded(copy->fold(operands, folded)))
        for (OpFoldResult result : folded)
          results.push_back(isa<Attribute>(result)
                                ? cast<Attribute>(result)
                                : known.lookup(cast<Value>(result)));
      copy->erase();
    }
    if (results.size() != op.getNumResults() ||
        !llvm::all_of(results, llvm::IsaAndPresentPred<IntegerAttr, FloatAttr>))
      return {};
    for (auto [result, number] : llvm::zip(op.getResults(), results))
      known[result] = number;
  }
  return {};
}

static double toDouble(Attribute number) {
  auto real = dyn_cast<FloatAttr>(number);
  return real ? real.getValueAsDouble()
              : cast<IntegerAttr>(number).getValue().roundToDouble(
                    !isa<BoolAttr>(number));
}

static bool differ(const Numbers &a, const Numbers &b) {
  return llvm::any_of(llvm::zip(a, b), [](auto pair) {
    auto [x, y] = pair;
    return isa<FloatAttr>(x) ? std::abs(toDouble(x) - toDouble(y)) >
                                   0.02 * (1 + std::abs(toDouble(x)))
                             : x != y;
  });
}

static std::string show(const Numbers &numbers) {
  std::string list = llvm::join(
      llvm::map_range(numbers,
                      [](Attribute number) {
                        return llvm::formatv(
                                   "{0}", llvm::format("%g", toDouble(number)))
                            .str();
                      }),
      ", ");
  return numbers.size() == 1 ? list : "(" + list + ")";
}

void warnOfBrokenLaws(CollectiveOpInterface op, Location loc, StringRef name) {
  Block &block = op.getDefinition()[0].front();
  auto types = llvm::to_vector(block.back().getOperandTypes());
  if (!llvm::all_of(types, llvm::IsaPred<IntegerType, FloatType>))
    return;
  auto sample = [&](int64_t first) {
    return llvm::map_to_vector(types, [&](Type type) -> Attribute {
      if (isa<FloatType>(type))
        return FloatAttr::get(type, double(first++));
      return IntegerAttr::get(type,
                              type.isInteger(1) ? first++ % 2 : first++ % 100);
    });
  };
  auto combine = [&](Numbers a, const Numbers &b) {
    Known known;
    int64_t steps = 0;
    a.append(b);
    return a.size() == 2 * types.size() ? run(block, a, known, steps)
                                        : Numbers();
  };
  Numbers a = sample(2), b = sample(7), c = sample(3);
  Numbers left = combine(combine(a, b), c), right = combine(a, combine(b, c));
  if (differ(left, right))
    emitWarning(loc) << "the combiner '" << name
                     << "' is not associative: " << show(a) << ", " << show(b)
                     << " and " << show(c) << " give " << show(left) << " or "
                     << show(right) << ", so a schedule can change the result";
  else if (op.commutes() && differ(combine(a, b), combine(b, a)))
    emitWarning(loc) << "the combiner '" << name
                     << "' is not commutative: " << show(a) << " and "
                     << show(b) << " give " << show(combine(a, b)) << " or "
                     << show(combine(b, a));
}

} // namespace mlir::loopy::knl

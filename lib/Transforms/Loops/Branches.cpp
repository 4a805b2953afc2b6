// Compares predicates by their truth tables.

#include "Branches.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "mlir/IR/Matchers.h"

#include <bitset>

namespace mlir::loopy {

static constexpr unsigned maxTests = 8, maxDepth = 32;

namespace {

/// Bit `row` says whether a condition holds if test `k` has bit `k` of `row`.
using Table = std::bitset<1u << maxTests>;

/// Numbers the distinct tests that conditions are built from.
class Tables {
public:
  /// Nothing if there are too many tests.
  std::optional<Table> of(Value condition, unsigned depth = 0);

private:
  std::optional<Table> ofTest(Value test);

  SmallVector<Value> tests;
};

} // namespace

std::optional<Table> Tables::ofTest(Value test) {
  size_t number =
      llvm::find_if(tests,
                    [&](Value known) { return areEquivalent(known, test); }) -
      tests.begin();
  if (number == maxTests)
    return std::nullopt;
  if (number == tests.size())
    tests.push_back(test);
  Table table;
  for (size_t row = 0; row < table.size(); ++row)
    table[row] = row >> number & 1;
  return table;
}

std::optional<Table> Tables::of(Value condition, unsigned depth) {
  if (APInt literal; matchPattern(condition, m_ConstantInt(&literal)))
    return literal.isZero() ? Table() : ~Table();
  Operation *op = condition.getDefiningOp();
  if (depth == maxDepth ||
      !isa_and_present<scf::IfOp, arith::AndIOp, arith::OrIOp, arith::XOrIOp>(
          op))
    return ofTest(condition);
  SmallVector<Value> operands = op->getOperands();
  for (Region &branch : op->getRegions())
    operands.push_back(branch.front().back().getOperand(
        cast<OpResult>(condition).getResultNumber()));
  SmallVector<Table> parts;
  for (Value operand : operands) {
    std::optional<Table> part = of(operand, depth + 1);
    if (!part)
      return std::nullopt;
    parts.push_back(*part);
  }
  if (isa<scf::IfOp>(op))
    return (parts[0] & parts[1]) | (~parts[0] & parts[2]);
  if (isa<arith::XOrIOp>(op))
    return parts[0] ^ parts[1];
  return isa<arith::AndIOp>(op) ? parts[0] & parts[1] : parts[0] | parts[1];
}

/// Whether what the predicate of `writer` reads stays the same from before the
/// first of `writers` until `reader` runs.
static bool isSteady(Dependences &flow, InstructionOp writer,
                     ArrayRef<InstructionOp> writers, InstructionOp reader) {
  InstructionOrder &order = flow.getSets().getOrder();
  auto interferes = [&](const Access &access) {
    return access.isWrite && access.instruction != reader &&
           !order.precedes(reader, access.instruction) &&
           !llvm::all_of(writers, [&](InstructionOp other) {
             return order.precedes(access.instruction, other);
           });
  };
  return !writer.getPredicate()
              .walk([&](LoadOp load) {
                return llvm::any_of(flow.accessesTo(load.getVariableOp()),
                                    interferes)
                           ? WalkResult::interrupt()
                           : WalkResult::advance();
              })
              .wasInterrupted();
}

bool someWriterRuns(Dependences &flow, ArrayRef<InstructionOp> writers,
                    const Access &read) {
  if (llvm::any_of(writers,
                   [](InstructionOp op) { return !op.getCondition(); }))
    return true;
  InstructionOp reader = read.instruction;
  Tables tables;
  Table missing = ~Table();
  if (reader.getCondition() &&
      reader.getRegion().findAncestorOpInRegion(*read.op))
    missing = tables.of(reader.getCondition()).value_or(missing);
  for (InstructionOp writer : writers)
    if (std::optional<Table> runs = tables.of(writer.getCondition());
        runs && isSteady(flow, writer, writers, reader))
      missing &= ~*runs;
  return missing.none();
}

} // namespace mlir::loopy

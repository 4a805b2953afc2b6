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

bool isSteady(Execution &execution, VariableOp variable,
              ArrayRef<InstructionOp> writers, InstructionOp reader) {
  InstructionOrder &order = execution.getSets().getOrder();
  return llvm::all_of(execution.accessesTo(variable), [&](const Access *other) {
    InstructionOp changer = other->instruction;
    if (!other->isWrite)
      return true;
    // In a loop around only one side, it runs in the midst of that side.
    auto splits = [&](Value iname) {
      return execution.getNesting().isSequential(iname) &&
             llvm::any_of(writers, [&](InstructionOp writer) {
               return writer.isWithin(iname) != reader.isWithin(iname);
             });
    };
    return llvm::none_of(changer.getWithin(), splits) &&
           (changer == reader || order.precedes(reader, changer) ||
            llvm::all_of(writers, [&](InstructionOp writer) {
              return order.precedes(changer, writer);
            }));
  });
}

bool isSteady(Execution &execution, Value expression,
              ArrayRef<InstructionOp> writers, InstructionOp reader) {
  bool result = true;
  auto check = [&](Operation *op) {
    auto load = dyn_cast<LoadOp>(op);
    result = result && (!load || isSteady(execution, load.getVariableOp(),
                                          writers, reader));
  };
  for (Operation *op : expressionOps(expression))
    op->walk(check);
  return result;
}

bool someWriterRuns(Execution &execution, ArrayRef<InstructionOp> writers,
                    const Access &read) {
  InstructionOp reader = read.instruction;
  Tables tables;
  Table missing = ~Table();
  if (reader.getCondition() &&
      reader.getRegion().findAncestorOpInRegion(*read.op))
    missing = tables.of(reader.getCondition()).value_or(missing);
  for (Operation *op = read.op; op != reader; op = op->getParentOp())
    if (auto choice = dyn_cast<scf::IfOp>(op->getParentOp()))
      if (std::optional<Table> test = tables.of(choice.getCondition()))
        missing &= op->getBlock() == choice.thenBlock() ? *test : ~*test;
  for (InstructionOp writer : writers) {
    if (!writer.getCondition())
      return true;
    if (std::optional<Table> runs = tables.of(writer.getCondition());
        runs && isSteady(execution, writer.getCondition(), writers, reader))
      missing &= ~*runs;
  }
  return missing.none();
}

} // namespace mlir::loopy

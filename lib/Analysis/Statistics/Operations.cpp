// Which of an instruction's ops count as operations, and under what names.

#include "Operations.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Reductions.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringSwitch.h"

namespace mlir::loopy {

/// A change of sign may be written `0 - x` or `-1 * x`.
static bool isNegation(Operation *op) {
  if (isa<arith::SubIOp>(op))
    return matchPattern(op->getOperand(0), m_Zero());
  return isa<arith::MulIOp, arith::MulFOp>(op) &&
         llvm::any_of(op->getOperands(), [](Value factor) {
           auto literal = factor.getDefiningOp<arith::ConstantOp>();
           if (!literal)
             return false;
           if (auto real = dyn_cast<FloatAttr>(literal.getValue()))
             return real.getValue().isExactlyValue(-1);
           auto integer = dyn_cast<IntegerAttr>(literal.getValue());
           return integer && integer.getValue().isAllOnes();
         });
}

/// The name of an operator, or empty.
static StringRef getOperatorName(Operation *op) {
  using namespace arith;
  if (isa<AddFOp, SubFOp, AddIOp, SubIOp, complex::AddOp, complex::SubOp>(op))
    return "add";
  if (isa<MulFOp, MulIOp, complex::MulOp>(op))
    return "mul";
  if (isa<DivFOp, DivSIOp, DivUIOp, FloorDivSIOp, CeilDivSIOp, CeilDivUIOp,
          RemSIOp, RemUIOp, RemFOp, ModOp, complex::DivOp>(op))
    return "div";
  if (isa<math::PowFOp, math::FPowIOp, math::IPowIOp, complex::PowOp,
          complex::PowiOp>(op))
    return "pow";
  if (isa<ShLIOp, ShRSIOp, ShRUIOp>(op))
    return "shift";
  if (isa<AndIOp, OrIOp, XOrIOp>(op))
    return "bw";
  if (isa<MinSIOp, MinUIOp, MinNumFOp, MinimumFOp, MaxSIOp, MaxUIOp, MaxNumFOp,
          MaximumFOp>(op))
    return "maxmin";
  return "";
}

/// The name of the function that `op` calls, or empty.
static StringRef getFunctionName(Operation *op) {
  if (auto call = dyn_cast<MathOp>(op))
    return call.getFunction().drop_front(!call.getExternal() &&
                                         call.getFunction() == "umul_hi");
  if (auto random = dyn_cast<RandomOp>(op))
    return random.getGenerator();
  if (!isa<math::MathDialect, complex::ComplexDialect>(op->getDialect()) ||
      isa<complex::ConstantOp, complex::CreateOp, complex::ReOp, complex::ImOp,
          complex::NegOp, complex::EqualOp, complex::NotEqualOp>(op))
    return "";
  StringRef name = op->getName().stripDialect();
  return llvm::StringSwitch<StringRef>(name)
      .Cases({"absf", "absi"}, "abs")
      .Case("roundeven", "rint")
      .Case("ctpop", "popcount")
      .Case("ctlz", "clz")
      .Default(name);
}

/// Whether `op` updates a private variable from its old value, as the step of a
/// reduction does.
static bool isAccumulation(Operation *op) {
  auto store = op->hasOneUse() ? dyn_cast<StoreOp>(*op->user_begin()) : nullptr;
  auto old = op->getOperand(0).getDefiningOp<LoadOp>();
  return store && old && store.getVariable() == old.getVariable() &&
         old.getVariableOp().getEffectiveSpace() == AddressSpace::Private;
}

/// Empty for what is free: constants, casts, comparisons, logic and negation.
static std::string getOperationName(Operation *op) {
  if (auto written = op->getDiscardableAttr("loopy.function"))
    if (auto name = dyn_cast<StringAttr>(written))
      return "func:" + name.str();
  StringRef name = getOperatorName(op);
  if (name == "maxmin" && isAccumulation(op))
    return ("func:" + op->getName().stripDialect().take_front(3)).str();
  if (!name.empty())
    return op->getResult(0).getType().isInteger(1) || isNegation(op)
               ? ""
               : name.str();
  StringRef function = getFunctionName(op);
  return function.empty() ? "" : "func:" + function.str();
}

static bool isSubscript(OpOperand &use) {
  return isa<LoadOp>(use.getOwner()) ||
         (isa<StoreOp>(use.getOwner()) && use.getOperandNumber() != 0);
}

/// The ops whose results serve only to compute subscripts.
static DenseSet<Operation *> findSubscriptOps(Block *body) {
  DenseSet<Operation *> found;
  auto servesSubscript = [&](OpOperand &use) {
    return isSubscript(use) || found.contains(use.getOwner());
  };
  SmallVector<Operation *> ops;
  body->walk([&](Operation *op) { ops.push_back(op); });
  for (Operation *op : llvm::reverse(ops))
    if (isa<scf::YieldOp>(op)
            ? found.contains(op->getParentOp())
            : !op->use_empty() && llvm::all_of(op->getUses(), servesSubscript))
      found.insert(op);
  return found;
}

OperationTally tallyOperations(InstructionOp instruction,
                               bool countWithinSubscripts) {
  DenseSet<Operation *> skipped;
  if (!countWithinSubscripts)
    skipped = findSubscriptOps(instruction.getBody());
  OperationTally tally;
  instruction.getBody()->walk([&](Operation *op) {
    if ((op->getNumResults() != 1 && !isa<RandomOp>(op)) ||
        isa<LoadOp, arith::ConstantOp>(op) || skipped.contains(op) ||
        isInDefinition(op))
      return;
    if (std::string name = getOperationName(op); !name.empty())
      ++tally[{std::move(name), dtypeName(dtypeOf(op->getResult(0)))}];
  });
  return tally;
}

int64_t getFlopsPerOperation(StringRef name, StringRef dtype) {
  if (!dtype.starts_with("complex"))
    return dtype.contains("float");
  return llvm::StringSwitch<int64_t>(name)
      .Case("add", 2)
      .Case("mul", 6)
      .Case("div", 11)
      .Default(1);
}

} // namespace mlir::loopy

// Chooses the width of arithmetic on inames and sizes outside subscripts.

#include "IntegerWidths.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Language/Types.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Iterators.h"

namespace mlir::loopy {

using namespace arith;

static bool givesIndex(Operation *op) {
  return llvm::any_of(op->getResultTypes(), llvm::IsaPred<IndexType>);
}

/// The ops of `instruction` that take or give an `index` which is no part of a
/// subscript, operands first.
static SmallVector<Operation *> findValueArithmetic(InstructionOp instruction) {
  SetVector<Operation *> found;
  DenseSet<Operation *> needed;
  instruction->walk<WalkOrder::PreOrder, ReverseIterator>([&](Operation *op) {
    Operation *owner = isa<scf::YieldOp>(op) ? op->getParentOp() : op;
    if (isa<InstructionOp, LoadOp, StoreOp, SubarrayOp>(op) ||
        (givesIndex(owner) && !needed.contains(owner)))
      return;
    if (givesIndex(op))
      found.insert(op);
    for (Value operand : op->getOperands())
      if (operand.getType().isIndex()) {
        needed.insert(operand.getDefiningOp());
        found.insert(op);
      }
  });
  return llvm::to_vector(llvm::reverse(found));
}

/// Makes `op` compute in `type`, between casts.
static Value computeIn(Operation *op, Type type) {
  OpBuilder builder(op);
  for (OpOperand &operand : op->getOpOperands())
    operand.set(
        builder.createOrFold<IndexCastOp>(op->getLoc(), type, operand.get()));
  Value result = op->getResult(0);
  result.setType(type);
  builder.setInsertionPointAfter(op);
  auto index = IndexCastOp::create(builder, op->getLoc(),
                                   builder.getIndexType(), result);
  result.replaceAllUsesExcept(index, index);
  return index;
}

namespace {

class WidthChooser {
public:
  explicit WidthChooser(KernelSets &sets) : sets(sets) {}
  void visit(Operation *op);

private:
  bool fits(Value value, Operation *user) {
    return knl::fitsInt32(sets, sets.affine(value),
                          sets.instances(enclosingInames(user)));
  }
  void narrowConversion(IndexCastOp cast);
  bool isWorthNarrowing(Operation *op);
  /// An estimate of the bits that the magnitude of an `index` takes.
  unsigned bitsOf(Value value) const;
  unsigned estimateBits(Operation *op) const;

  KernelSets &sets;
  DenseMap<Value, unsigned> bits;
};

} // namespace

/// Few processors convert vectors of 64-bit integers to floats.
void WidthChooser::narrowConversion(IndexCastOp cast) {
  if (cast.getType().isInteger(64) && cast->hasOneUse() &&
      isa<SIToFPOp>(*cast->user_begin()) && fits(cast.getIn(), cast))
    cast.getResult().setType(IntegerType::get(cast.getContext(), 32));
}

bool WidthChooser::isWorthNarrowing(Operation *op) {
  if (!isa<FloorDivSIOp, CeilDivSIOp, DivSIOp, RemSIOp, ModOp>(op))
    return false;
  Value a = op->getOperand(0), b = op->getOperand(1);
  std::optional<int64_t> divisor = getConstantIntValue(b);
  // Only the quotient of the least number and -1 is larger than its dividend.
  isl::PwAff dividend = sets.affine(a);
  return !(divisor && llvm::isPowerOf2_64(*divisor)) && fits(a, op) &&
         fits(b, op) &&
         (divisor > 0 || isa<RemSIOp, ModOp>(op) ||
          knl::fitsInt32(sets, dividend * -1,
                         sets.instances(enclosingInames(op))));
}

unsigned WidthChooser::bitsOf(Value value) const {
  if (std::optional<int64_t> literal = getConstantIntValue(value))
    return APInt(64, *literal, true).getSignificantBits() - 1;
  return asIname(value) ? 31 : bits.lookup_or(value, 63);
}

unsigned WidthChooser::estimateBits(Operation *op) const {
  if (isa<IndexCastOp, IndexCastUIOp>(op))
    return op->getOperand(0).getType().getIntOrFloatBitWidth() -
           isa<IndexCastOp>(op);
  SmallVector<Value, 3> operands = op->getOperands();
  if (auto choice = dyn_cast<scf::IfOp>(op))
    operands = llvm::to_vector<3>(llvm::concat<Value>(
        choice.thenYield().getOperands(), choice.elseYield().getOperands()));
  if (isa<ShLIOp, math::IPowIOp>(op))
    return 63;
  if (isa<ModOp, RemSIOp>(op))
    return bitsOf(operands[1]);
  if (isa<MulIOp>(op))
    return bitsOf(operands[0]) + bitsOf(operands[1]);
  unsigned most = 0;
  for (Value operand : operands)
    if (operand.getType().isIndex())
      most = std::max(most, bitsOf(operand));
  return most + isa<AddIOp, SubIOp>(op);
}

void WidthChooser::visit(Operation *op) {
  if (!givesIndex(op)) {
    if (auto cast = dyn_cast<IndexCastOp>(op))
      narrowConversion(cast);
    return;
  }
  Builder types(op);
  unsigned estimate = estimateBits(op);
  if (isWorthNarrowing(op))
    bits[computeIn(op, types.getI32Type())] = 31;
  else if (estimate > 63 && isa<AddIOp, SubIOp, MulIOp>(op))
    computeIn(op, types.getI64Type());
  else
    bits[op->getResult(0)] = std::min(estimate, 63U);
}

void chooseIntegerWidths(KernelSets &sets) {
  for (auto instruction : sets.getKernel().getOps<InstructionOp>()) {
    WidthChooser chooser(sets);
    for (Operation *op : findValueArithmetic(instruction))
      chooser.visit(op);
  }
}

} // namespace mlir::loopy

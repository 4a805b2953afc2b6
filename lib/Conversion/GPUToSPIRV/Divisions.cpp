// Leaves only the integer divisions that drivers get right. NVIDIA's Vulkan
// driver 580 miscompiles the code around a 64-bit one, so there is none.

#include "Stages.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "llvm/Support/DivisionByConstantInfo.h"

namespace mlir::loopy::shader {

static Term divideByConstant(Term top, const APInt &bottom) {
  if (bottom.isPowerOf2())
    return shiftRightUnsigned(top, bottom.logBase2());
  auto magic = llvm::UnsignedDivisionByConstantInfo::get(bottom);
  ImplicitLocOpBuilder &b = top.getBuilder();
  Value scaled = shiftRightUnsigned(top, magic.PreShift).getValue();
  Value factor = top.adopt(magic.Magic.getSExtValue()).getValue();
  Term quotient(b, arith::MulUIExtendedOp::create(b, scaled, factor).getHigh());
  if (magic.IsAdd)
    quotient = shiftRightUnsigned(top - quotient, 1) + quotient;
  return shiftRightUnsigned(quotient, magic.PostShift);
}

/// Each step takes away an estimate in `float32` that is never too large, and
/// too small by less than 2^-17. After four, less than twice `bottom` is left.
static Term divideByEstimates(Term top, Term bottom) {
  Type single = top.getBuilder().getF32Type();
  auto toSingle = [&](Term x) {
    return x.build<arith::UIToFPOp>(single, x.getValue());
  };
  Term inverse = (1 - 0x1p-18) / toSingle(bottom), quotient = top.adopt(0);
  for (int step = 0; step < 4; ++step) {
    Term part = top.build<arith::FPToUIOp>(
        top.getType(), (toSingle(top) * inverse).getValue());
    quotient = quotient + part;
    top = top - part * bottom;
  }
  Term isShort = top.build<arith::CmpIOp>(arith::CmpIPredicate::uge,
                                          top.getValue(), bottom.getValue());
  return select(isShort, quotient + 1, quotient);
}

/// The quotient of two unsigned numbers of 64 bits.
static Term divideWide(Term top, Term bottom) {
  Term low = bottom.toInteger(32);
  Term narrow = top.build<arith::DivUIOp>(top.toInteger(32).getValue(),
                                          select(low == 0, 1, low).getValue());
  return computeIf(shiftRightUnsigned(top | bottom, 32) != 0,
                   [&] { return Terms{divideByEstimates(top, bottom)}; },
                   {narrow.resizeUnsigned(64)})[0];
}

static Term negateIf(Term value, Term negative) {
  Term sign = negative >> (negative.getWidth() - 1);
  return (value ^ sign) - sign;
}

/// A signed remainder is always taken of the magnitudes: Vulkan leaves that of
/// negative numbers undefined, and upstream's way is wrong for the least one.
static void expand(Operation *op, bool isVulkan) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Term top(b, op->getOperand(0)), bottom(b, op->getOperand(1));
  bool isWide = isVulkan && top.getWidth() == 64;
  if (!isWide && !isa<arith::RemSIOp>(op))
    return;
  bool isSigned = isa<arith::DivSIOp, arith::RemSIOp>(op);
  bool isRest = isa<arith::RemSIOp, arith::RemUIOp>(op);
  Type type = top.getType();
  if (type.isIndex()) {
    top = top.toInteger(64);
    bottom = bottom.toInteger(64);
  }
  Term x = isSigned ? negateIf(top, top) : top;
  Term y = isSigned ? negateIf(bottom, bottom) : bottom;
  APInt literal;
  Term result = !isWide ? remainderUnsigned(x, y)
                : matchPattern(op->getOperand(1), m_ConstantInt(&literal)) &&
                        !literal.isZero()
                    ? divideByConstant(x, isSigned ? literal.abs() : literal)
                    : divideWide(x, y);
  if (isWide && isRest)
    result = x - result * y;
  if (isSigned)
    result = negateIf(result, isRest ? top : top ^ bottom);
  op->getResult(0).replaceAllUsesWith(
      type.isIndex() ? arith::IndexCastOp::create(b, type, result.getValue())
                     : result.getValue());
  op->erase();
}

void expandDivisions(spirv::ModuleOp module, Translation &translation) {
  RewritePatternSet patterns(module.getContext());
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  walkAndApplyPatterns(module, std::move(patterns));
  module.walk([&](Operation *op) {
    if (isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(op))
      expand(op, translation.isVulkan());
  });
}

} // namespace mlir::loopy::shader

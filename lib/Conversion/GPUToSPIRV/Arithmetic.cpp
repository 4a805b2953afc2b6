// Brings scalar arithmetic into the form that upstream's patterns convert.

#include "Stages.h"

#include "LoopyDialect/Conversion/Lowering.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace mlir::loopy::shader {

static bool isNarrowFloat(Type type) { return type.isF16() || type.isBF16(); }

static void replace(Operation *op, Value value) {
  op->getResult(0).replaceAllUsesWith(value);
  op->erase();
}

/// Lets `op` take and give f32 in place of narrower floats.
static void widen(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  for (OpOperand &operand : op->getOpOperands())
    if (isNarrowFloat(operand.get().getType()))
      operand.set(arith::ExtFOp::create(b, b.getF32Type(), operand.get()));
  b.setInsertionPointAfter(op);
  for (Value result : op->getResults()) {
    Type narrow = result.getType();
    if (!isNarrowFloat(narrow))
      continue;
    result.setType(b.getF32Type());
    auto rounded = arith::TruncFOp::create(b, narrow, result);
    result.replaceAllUsesExcept(rounded, rounded);
  }
}

/// The difference between the exponent biases of f32 and f16, as bits of an
/// f32.
constexpr int halfBias = 112 << 23;
constexpr int halfInfinity = 0x7C00;

static Term extendHalf(Term half) {
  Type single = half.getBuilder().getF32Type();
  Term bits = half.getBits().toInteger(32);
  Term magnitude = bits & 0x7FFF;
  Term bias =
      select(magnitude < halfInfinity, bits.adopt(halfBias), 2 * halfBias);
  Term normal = (magnitude << 13) + bias;
  Term subnormal = (magnitude.convert(single) * 0x1p-24).getBits();
  magnitude = select(magnitude < 0x400, subnormal, normal);
  return (magnitude | (bits & INT32_MIN)).bitcast(single);
}

static Term roundToHalf(Term single) {
  Term bits = single.getBits();
  Term magnitude = bits & INT32_MAX;
  Term tieBreaker = (magnitude >> 13) & 1;
  Term normal = (magnitude + (0xFFF - halfBias) + tieBreaker) >> 13;
  // Next to 0.5, the last place of an f32 is that of a subnormal f16.
  Term subnormal = (abs(single) + 0.5).getBits() & 0x7FF;
  Term half = atMost(normal, halfInfinity);
  half = select(abs(single) < 0x1p-14, subnormal, half);
  half = select(magnitude > 0x7F800000, 0x7E00, half);
  return (half | ((bits >> 16) & 0x8000))
      .toInteger(16)
      .bitcast(single.getBuilder().getF16Type());
}

/// Converts between f16 and f32 with integer arithmetic. The instructions are
/// optional, and in Vulkan they may round towards zero.
static void expandHalfConversion(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Term source(b, op->getOperand(0));
  if (source.getType().isF16())
    replace(op, extendHalf(source).getValue());
  else if (op->getResult(0).getType().isF16())
    replace(op, roundToHalf(source).getValue());
}

/// `wide` as an f32 whose last bit tells whether anything was cut off. Rounding
/// that again gives what rounding `wide` would.
static Term roundToOdd(Term wide) {
  Type single = wide.getBuilder().getF32Type();
  Term nearest = wide.convert(single), back = nearest.convert(wide.getType());
  Term bits = nearest.getBits();
  Term truncated = select(abs(back) > abs(wide), bits - 1, bits);
  return select(back != wide, truncated | 1, bits).bitcast(single);
}

void widenNarrowFloats(gpu::GPUFuncOp kernel) {
  kernel.walk([](Operation *op) {
    if (!isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
        isa<arith::ConstantOp, arith::SelectOp, arith::BitcastOp>(op))
      return;
    bool convertsF32 = isa<arith::ExtFOp, arith::TruncFOp>(op) &&
                       (op->getOperand(0).getType().isF32() ||
                        op->getResult(0).getType().isF32());
    if (convertsF32)
      return;
    if (!isa<arith::TruncFOp>(op) || !op->getOperand(0).getType().isF64())
      return widen(op);
    ImplicitLocOpBuilder b(op->getLoc(), op);
    op->setOperand(0, roundToOdd({b, op->getOperand(0)}).getValue());
  });
}

/// Fuses the addition or subtraction `op` with a product that only it uses.
static void fuse(Operation *op, bool isVulkan) {
  for (unsigned side : {0, 1}) {
    auto product = op->getOperand(side).getDefiningOp<arith::MulFOp>();
    if (!product || !product->hasOneUse() || !mayFuse(product))
      continue;
    ImplicitLocOpBuilder b(op->getLoc(), op);
    Value operands[] = {product.getLhs(), product.getRhs(),
                        op->getOperand(1 - side)};
    if (isa<arith::SubFOp>(op)) {
      Value &negated = operands[side == 0 ? 2 : 0];
      negated = arith::NegFOp::create(b, negated);
    }
    Type type = product.getType();
    replace(op, isVulkan ? Value(spirv::GLFmaOp::create(b, type, operands))
                         : Value(spirv::CLFmaOp::create(b, type, operands)));
    product.erase();
    return;
  }
}

/// Only OpenCL has instructions for these two predicates.
static void expandOrderTest(arith::CmpFOp op) {
  bool isOrdered = op.getPredicate() == arith::CmpFPredicate::ORD;
  if (!isOrdered && op.getPredicate() != arith::CmpFPredicate::UNO)
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Term x(b, op.getLhs()), y(b, op.getRhs());
  Term hasNaN = x != x;
  hasNaN = hasNaN | (y != y);
  replace(op, (isOrdered ? !hasNaN : hasNaN).getValue());
}

/// NVIDIA's driver 580 loses the negation of an operand when it joins two
/// signed minima or maxima of 32 bits, so these are taken on unsigned numbers.
static void expandExtremum(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Term first(b, op->getOperand(0)), second(b, op->getOperand(1));
  if (!first.getType().isInteger(32))
    return;
  Value x = (first ^ INT32_MIN).getValue(), y = (second ^ INT32_MIN).getValue();
  Term extremum = isa<arith::MinSIOp>(op) ? first.build<arith::MinUIOp>(x, y)
                                          : first.build<arith::MaxUIOp>(x, y);
  replace(op, (extremum ^ INT32_MIN).getValue());
}

/// lavapipe takes any product with a literal zero for zero, even that of a NaN.
static void expandProductWithZero(arith::MulFOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Term factor(b, op.getLhs());
  Term zero(b, op.getRhs());
  if (matchPattern(factor.getValue(), m_AnyZeroFloat()))
    std::swap(factor, zero);
  if (!matchPattern(zero.getValue(), m_AnyZeroFloat()))
    return;
  int last = factor.getWidth() - 1;
  Term sign = ((factor.getBits() ^ zero.getBits()) >> last) << last;
  replace(op, select(abs(factor) < INFINITY, sign.bitcast(op.getType()), NAN)
                  .getValue());
}

void expandArithmetic(spirv::ModuleOp module, Translation &translation) {
  RewritePatternSet patterns(module.getContext());
  arith::populateExpandBFloat16Patterns(patterns);
  walkAndApplyPatterns(module, std::move(patterns));
  module.walk([&](Operation *op) {
    if (isa<arith::CmpFOp>(op) && translation.isVulkan())
      expandOrderTest(cast<arith::CmpFOp>(op));
    else if (isa<arith::MinSIOp, arith::MaxSIOp>(op) && translation.isVulkan())
      expandExtremum(op);
    else if (isa<arith::MulFOp>(op) && translation.isVulkan())
      expandProductWithZero(cast<arith::MulFOp>(op));
    else if (isa<arith::ExtFOp, arith::TruncFOp>(op))
      expandHalfConversion(op);
    else if (isa<arith::AddFOp, arith::SubFOp>(op) && mayFuse(op) &&
             !translation.options.noFma)
      fuse(op, translation.isVulkan());
  });
}

Type getDeviceType(Type type) {
  if (type.isIndex())
    return IntegerType::get(type.getContext(), 64);
  return isNarrowFloat(type) ? IntegerType::get(type.getContext(), 16) : type;
}

/// Repairs `op` once its operands and results have their device types.
static void adaptToDeviceTypes(Operation *op) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    TypedAttr value = constant.getValue();
    if (value.getType() == constant.getType())
      return;
    auto number = dyn_cast<FloatAttr>(value);
    APInt bits = number ? number.getValue().bitcastToAPInt()
                        : cast<IntegerAttr>(value).getValue();
    constant.setValueAttr(IntegerAttr::get(constant.getType(), bits));
  } else if (isa<arith::IndexCastOp, arith::IndexCastUIOp>(op)) {
    ImplicitLocOpBuilder b(op->getLoc(), op);
    Term source(b, op->getOperand(0));
    int width = Term(b, op->getResult(0)).getWidth();
    replace(op, (isa<arith::IndexCastOp>(op) ? source.toInteger(width)
                                             : source.resizeUnsigned(width))
                    .getValue());
  } else if (isa<arith::BitcastOp>(op) &&
             op->getOperand(0).getType() == op->getResult(0).getType()) {
    replace(op, op->getOperand(0));
  }
}

void assignDeviceTypes(spirv::ModuleOp module) {
  auto assign = [](ValueRange values) {
    for (Value value : values)
      value.setType(getDeviceType(value.getType()));
  };
  module.walk([&](Block *block) { assign(block->getArguments()); });
  module.walk([&](Operation *op) {
    assign(op->getResults());
    adaptToDeviceTypes(op);
  });
}

} // namespace mlir::loopy::shader

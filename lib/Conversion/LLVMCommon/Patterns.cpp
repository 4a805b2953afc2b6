// Conversions to the LLVM dialect that upstream lacks, or does another way.

#include "Patterns.h"

#include "mlir/Conversion/ArithCommon/AttrToLLVMConverter.h"
#include "mlir/Conversion/LLVMCommon/VectorPattern.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

namespace mlir::loopy {
namespace {

/// Upstream's GPU conversions would call the device library for these.
template <typename Source, typename Target>
using Instruction =
    VectorConvertToLLVMPattern<Source, Target,
                               arith::AttrConvertFastMathToLLVM>;

template <typename Source, llvm::FPClassTest classes>
struct Classify : OpRewritePattern<Source> {
  using OpRewritePattern<Source>::OpRewritePattern;

  LogicalResult matchAndRewrite(Source op,
                                PatternRewriter &rewriter) const override {
    rewriter.replaceOpWithNewOp<LLVM::IsFPClass>(op, op.getType(),
                                                 op.getOperand(), classes);
    return success();
  }
};

struct IntegerAbs : OpRewritePattern<math::AbsIOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(math::AbsIOp op,
                                PatternRewriter &rewriter) const override {
    Value zero = arith::ConstantOp::create(rewriter, op.getLoc(),
                                           rewriter.getZeroAttr(op.getType()));
    Value negated =
        arith::SubIOp::create(rewriter, op.getLoc(), zero, op.getOperand());
    rewriter.replaceOpWithNewOp<arith::MaxSIOp>(op, op.getOperand(), negated);
    return success();
  }
};

/// `base` to the power `exponent` by repeated squaring. A negative exponent
/// gives the integer part of the quotient.
Value buildIntegerPower(ImplicitLocOpBuilder &b, Value base, Value exponent) {
  using Predicate = arith::CmpIPredicate;
  Type type = base.getType();
  Value zero = arith::ConstantOp::create(b, b.getIntegerAttr(type, 0));
  Value one = arith::ConstantOp::create(b, b.getIntegerAttr(type, 1));
  auto loop =
      scf::WhileOp::create(b, TypeRange{type, type, type},
                           ValueRange{one, base, exponent}, nullptr, nullptr);
  b.setInsertionPointToStart(loop.getBeforeBody());
  ValueRange state = loop.getBeforeArguments();
  scf::ConditionOp::create(
      b, arith::CmpIOp::create(b, Predicate::ne, state[2], zero), state);

  b.setInsertionPointToStart(loop.getAfterBody());
  state = loop.getAfterArguments();
  Value isOdd = arith::CmpIOp::create(
      b, Predicate::ne, arith::AndIOp::create(b, state[2], one), zero);
  Value factor = arith::SelectOp::create(b, isOdd, state[1], one);
  scf::YieldOp::create(b,
                       ValueRange{arith::MulIOp::create(b, state[0], factor),
                                  arith::MulIOp::create(b, state[1], state[1]),
                                  arith::ShRUIOp::create(b, state[2], one)});

  // For a base of 1 or -1 the loop is right whatever the exponent's sign.
  b.setInsertionPointAfter(loop);
  Value vanishes = arith::AndIOp::create(
      b, arith::CmpIOp::create(b, Predicate::slt, exponent, zero),
      arith::CmpIOp::create(b, Predicate::ne, math::AbsIOp::create(b, base),
                            one));
  return arith::SelectOp::create(b, vanishes, zero, loop.getResult(0));
}

struct IntegerPower : OpRewritePattern<math::IPowIOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(math::IPowIOp op,
                                PatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    auto type = dyn_cast<VectorType>(op.getType());
    if (!type) {
      rewriter.replaceOp(op, buildIntegerPower(b, op.getLhs(), op.getRhs()));
      return success();
    }
    SmallVector<Value> lanes;
    for (int64_t lane = 0; lane < type.getNumElements(); ++lane) {
      Value base = vector::ExtractOp::create(b, op.getLhs(), lane);
      Value exponent = vector::ExtractOp::create(b, op.getRhs(), lane);
      lanes.push_back(buildIntegerPower(b, base, exponent));
    }
    rewriter.replaceOp(op, vector::FromElementsOp::create(b, type, lanes));
    return success();
  }
};

/// `base` to a positive power, by repeated squaring.
Value buildProduct(ImplicitLocOpBuilder &b, Value base, uint64_t exponent) {
  if (exponent == 1)
    return base;
  Value half = buildProduct(b, base, exponent / 2);
  Value square = arith::MulFOp::create(b, half, half);
  return exponent % 2 == 0 ? square : arith::MulFOp::create(b, square, base);
}

/// Device libraries would make a call of `x**2`. Only some libraries have
/// `powi`, and only for 32-bit exponents.
struct FloatPower : OpRewritePattern<math::FPowIOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(math::FPowIOp op,
                                PatternRewriter &rewriter) const override {
    if (APInt exponent; matchPattern(op.getRhs(), m_ConstantInt(&exponent)) &&
                        exponent.isStrictlyPositive()) {
      ImplicitLocOpBuilder b(op.getLoc(), rewriter);
      rewriter.replaceOp(op,
                         buildProduct(b, op.getLhs(), exponent.getZExtValue()));
      return success();
    }
    if (op.getRhs().getType().isInteger(32))
      return failure();
    Value exponent = arith::SIToFPOp::create(rewriter, op.getLoc(),
                                             op.getType(), op.getRhs());
    rewriter.replaceOpWithNewOp<math::PowFOp>(op, op.getLhs(), exponent);
    return success();
  }
};

/// Replaces `op` by a loop that stores `update(old)` until nothing intervenes.
/// Upstream's loop does not work on floats.
void replaceBySwapLoop(Operation *op, Value address,
                       ConversionPatternRewriter &rewriter,
                       function_ref<Value(Value)> update) {
  Location loc = op->getLoc();
  Type type = op->getResult(0).getType();
  Type bits = rewriter.getIntegerType(type.getIntOrFloatBitWidth());
  constexpr auto relaxed = LLVM::AtomicOrdering::monotonic;
  auto load = LLVM::LoadOp::create(rewriter, loc, bits, address,
                                   bits.getIntOrFloatBitWidth() / 8);
  load.setOrdering(relaxed);
  auto loop = scf::WhileOp::create(rewriter, loc, bits, ValueRange{load},
                                   nullptr, nullptr);
  rewriter.setInsertionPointToStart(loop.getBeforeBody());
  Value expected = loop.getBeforeArguments().front();
  Value updated =
      update(LLVM::BitcastOp::create(rewriter, loc, type, expected));
  Value swap = LLVM::AtomicCmpXchgOp::create(
      rewriter, loc, address, expected,
      LLVM::BitcastOp::create(rewriter, loc, bits, updated), relaxed, relaxed);
  Value found = LLVM::ExtractValueOp::create(rewriter, loc, swap, 0);
  Value retry = LLVM::ICmpOp::create(rewriter, loc, LLVM::ICmpPredicate::ne,
                                     found, expected);
  scf::ConditionOp::create(rewriter, loc, retry, found);
  rewriter.setInsertionPointToStart(loop.getAfterBody());
  scf::YieldOp::create(rewriter, loc, loop.getAfterArguments());
  rewriter.setInsertionPointAfter(loop);
  rewriter.replaceOpWithNewOp<LLVM::BitcastOp>(op, type, loop.getResult(0));
}

struct GenericAtomic : ConvertOpToLLVMPattern<memref::GenericAtomicRMWOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(memref::GenericAtomicRMWOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    Value address =
        getStridedElementPtr(rewriter, op.getLoc(), op.getMemref().getType(),
                             adaptor.getMemref(), adaptor.getIndices());
    replaceBySwapLoop(op, address, rewriter, [&](Value old) {
      Block &body = op.getAtomicBody().front();
      IRMapping mapping;
      mapping.map(op.getCurrentValue(), old);
      for (Operation &inner : body.without_terminator())
        rewriter.clone(inner, mapping);
      return mapping.lookupOrDefault(body.getTerminator()->getOperand(0));
    });
    return success();
  }
};

struct AtomicProduct : ConvertOpToLLVMPattern<memref::AtomicRMWOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(memref::AtomicRMWOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    arith::AtomicRMWKind kind = op.getKind();
    if (kind != arith::AtomicRMWKind::mulf &&
        kind != arith::AtomicRMWKind::muli)
      return failure();
    Value address =
        getStridedElementPtr(rewriter, op.getLoc(), op.getMemRefType(),
                             adaptor.getMemref(), adaptor.getIndices());
    replaceBySwapLoop(op, address, rewriter, [&](Value old) {
      return arith::getReductionOp(kind, rewriter, op.getLoc(), old,
                                   adaptor.getValue());
    });
    return success();
  }
};

} // namespace

void populateOwnLLVMPatterns(const LLVMTypeConverter &converter,
                             RewritePatternSet &patterns) {
  PatternBenefit preferred = 3;
  patterns.add<IntegerAbs, IntegerPower, FloatPower,
               Classify<math::IsFiniteOp, llvm::fcFinite>,
               Classify<math::IsInfOp, llvm::fcInf>,
               Classify<math::IsNaNOp, llvm::fcNan>,
               Classify<math::IsNormalOp, llvm::fcNormal>>(
      patterns.getContext(), preferred);
  patterns.add<GenericAtomic, AtomicProduct,
               Instruction<arith::MaxNumFOp, LLVM::MaxNumOp>,
               Instruction<arith::MinNumFOp, LLVM::MinNumOp>,
               Instruction<math::AbsFOp, LLVM::FAbsOp>,
               Instruction<math::CeilOp, LLVM::FCeilOp>,
               Instruction<math::CopySignOp, LLVM::CopySignOp>,
               Instruction<math::FloorOp, LLVM::FFloorOp>,
               Instruction<math::FmaOp, LLVM::FMAOp>,
               Instruction<math::RoundEvenOp, LLVM::RoundEvenOp>,
               Instruction<math::RoundOp, LLVM::RoundOp>,
               Instruction<math::SqrtOp, LLVM::SqrtOp>,
               Instruction<math::TruncOp, LLVM::FTruncOp>>(converter,
                                                           preferred);
}

} // namespace mlir::loopy

// Bounds a device function's index arithmetic, and does it in 32 bits. With
// `g` groups of 256, `(256 * group + item) * n + 3` is bounded by
// 256 g |n| + 256 |n| + 3, which the host evaluates before each launch.

#include "NarrowIndices.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::loopy {

/// It leaves room for the rounding of the bound.
static constexpr double limit = INT32_MAX - 1;
static constexpr size_t maxTerms = 64;

template <typename Bound>
static void raiseTo(Bound &bound, const Bound &other) {
  for (const auto &[term, coefficient] : other)
    bound[term] = std::max(bound[term], coefficient);
}

NarrowIndices::Bound NarrowIndices::boundOfHost(Value value) {
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return {{{}, std::abs(double(*constant))}};
  symbols.insert(value);
  return {{{unsigned(llvm::find(symbols, value) - symbols.begin())}, 1}};
}

/// Wrapping around never makes a magnitude larger, so this holds in any type.
std::optional<NarrowIndices::Bound>
NarrowIndices::boundOfArithmetic(Operation *op) const {
  using namespace arith;
  if (!isa<AddIOp, SubIOp, MulIOp, MinSIOp, MaxSIOp, SelectOp, DivSIOp,
           FloorDivSIOp, RemSIOp, ShRSIOp, AndIOp>(op))
    return std::nullopt;
  ValueRange operands = op->getOperands().take_back(2);
  auto left = bounds.find(operands[0]), right = bounds.find(operands[1]);
  if (left == bounds.end() || right == bounds.end())
    return std::nullopt;
  Bound a = left->second;
  const Bound &b = right->second;
  if (isa<MinSIOp, MaxSIOp, SelectOp>(op)) {
    raiseTo(a, b);
    return a;
  }
  if (isa<AddIOp, SubIOp>(op)) {
    for (const auto &[term, coefficient] : b)
      a[term] += coefficient;
    return a;
  }
  if (isa<MulIOp>(op)) {
    Bound product;
    for (const auto &[first, x] : a)
      for (const auto &[second, y] : b) {
        SmallVector<unsigned, 4> term;
        std::merge(first.begin(), first.end(), second.begin(), second.end(),
                   std::back_inserter(term));
        product[term] += x * y;
      }
    return product;
  }
  int64_t literal = getConstantIntValue(operands[1]).value_or(-1);
  if (isa<RemSIOp>(op) || (isa<AndIOp>(op) && literal >= 0))
    return b;
  if (isa<AndIOp>(op) || (isa<ShRSIOp>(op) && (literal < 0 || literal > 30)))
    return std::nullopt;
  for (auto &[term, coefficient] : a)
    coefficient /=
        isa<ShRSIOp>(op) ? 1 << literal : std::max<int64_t>(literal, 1);
  a[{}] += 1;
  return a;
}

LogicalResult NarrowIndices::record(Value value, Bound bound) {
  if (bound.size() > maxTerms ||
      llvm::any_of(bound, [](const auto &term) { return term.second > limit; }))
    return failure();
  if (value.getType().isIndex())
    raiseTo(overall, bound);
  bounds[value] = std::move(bound);
  return success();
}

/// Whether `op` adds a constant that an access can take as part of its address.
static bool isDisplacement(Operation *op) {
  return isa<arith::AddIOp>(op) && getConstantIntValue(op->getOperand(1)) &&
         op->hasOneUse() &&
         isa<memref::LoadOp, memref::StoreOp, vector::LoadOp, vector::StoreOp>(
             *op->user_begin());
}

void NarrowIndices::visit(Operation *op, gpu::LaunchFuncOp launch) {
  auto areBounded = [&](ValueRange values) {
    return llvm::all_of(values, [&](Value value) {
      return value.getType().isIndex() && bounds.contains(value);
    });
  };
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    if (!areBounded(op->getOperands().take_front(3)) || loop.getUnsignedCmp())
      return;
    Bound bound = bounds[loop.getLowerBound()];
    raiseTo(bound, bounds[loop.getUpperBound()]);
    for (const auto &[term, coefficient] : bounds[loop.getStep()])
      bound[term] += coefficient;
    if (succeeded(record(loop.getInductionVar(), bound)))
      operations.insert(op);
    return;
  }
  // Extending the sign keeps the unsigned order too.
  if (isa<arith::CmpIOp>(op) && areBounded(op->getOperands()))
    operations.insert(op);
  if (op->getNumResults() != 1 || !op->getResult(0).getType().isIntOrIndex() ||
      isDisplacement(op))
    return;
  Value result = op->getResult(0);
  auto along = [&](gpu::KernelDim3 sizes, gpu::Dimension axis) {
    return boundOfHost(std::array{sizes.x, sizes.y, sizes.z}[unsigned(axis)]);
  };
  std::optional<Bound> bound;
  if (auto item = dyn_cast<gpu::ThreadIdOp>(op))
    bound = along(launch.getBlockSizeOperandValues(), item.getDimension());
  else if (auto group = dyn_cast<gpu::BlockIdOp>(op))
    bound = along(launch.getGridSizeOperandValues(), group.getDimension());
  else if (isa<arith::ConstantOp>(op))
    bound = boundOfHost(result);
  else if (isa<arith::IndexCastOp, arith::ExtSIOp, arith::TruncIOp>(op) &&
           bounds.contains(op->getOperand(0)))
    bound = bounds[op->getOperand(0)];
  if (bound) {
    std::ignore = record(result, *bound);
    return;
  }
  bound = boundOfArithmetic(op);
  if (bound && succeeded(record(result, *bound)) && result.getType().isIndex())
    operations.insert(op);
}

NarrowIndices::NarrowIndices(gpu::GPUFuncOp function,
                             gpu::LaunchFuncOp launch) {
  for (auto [argument, operand] :
       llvm::zip(function.getArguments(), launch.getKernelOperands()))
    if (argument.getType().isIntOrIndex())
      std::ignore = record(argument, boundOfHost(operand));
  function.walk<WalkOrder::PreOrder>([&](Operation *op) { visit(op, launch); });
}

bool NarrowIndices::alwaysFit() const {
  return assumed.empty() &&
         (operations.empty() || llvm::all_of(overall, [](const auto &term) {
            return term.first.empty();
          }));
}

LogicalResult NarrowIndices::assumeAtMost(Value value, int64_t most) {
  auto known = bounds.find(value);
  if (known == bounds.end() || known->second[{}] > double(most))
    return failure();
  assumed.emplace_back(known->second, most);
  return success();
}

Value NarrowIndices::buildTest(ImplicitLocOpBuilder &b) const {
  auto real = [&](double value) -> Value {
    return arith::ConstantOp::create(b, b.getF64FloatAttr(value));
  };
  SmallVector<Value> magnitudes;
  for (Value symbol : symbols) {
    if (symbol.getType().isIndex())
      symbol = arith::IndexCastOp::create(b, b.getI64Type(), symbol);
    Value value = arith::SIToFPOp::create(b, b.getF64Type(), symbol);
    magnitudes.push_back(
        arith::MaxNumFOp::create(b, value, arith::NegFOp::create(b, value)));
  }
  auto isAtMost = [&](const Bound &bound, double most) -> Value {
    Value sum = real(0);
    for (const auto &[term, coefficient] : bound) {
      Value product = real(coefficient);
      for (unsigned symbol : term)
        product = arith::MulFOp::create(b, product, magnitudes[symbol]);
      sum = arith::AddFOp::create(b, sum, product);
    }
    return arith::CmpFOp::create(b, arith::CmpFPredicate::OLE, sum, real(most));
  };
  Value all = isAtMost(overall, limit);
  for (const auto &[bound, most] : assumed)
    all = arith::AndIOp::create(b, all, isAtMost(bound, most));
  return all;
}

/// `value` in another integer type, just after its definition.
static Value castAfter(Value value, Type type) {
  OpBuilder builder(value.getContext());
  builder.setInsertionPointAfterValue(value);
  return builder.createOrFold<arith::IndexCastOp>(value.getLoc(), type, value);
}

void NarrowIndices::narrow() {
  DenseMap<Value, Value> narrowed;
  for (Operation *op : operations) {
    Builder types(op->getContext());
    auto loop = dyn_cast<scf::ForOp>(op);
    for (OpOperand &operand : op->getOpOperands().take_front(3)) {
      if (!operand.get().getType().isIndex())
        continue;
      Value &known = narrowed[operand.get()];
      if (!known)
        known = castAfter(operand.get(), types.getI32Type());
      operand.set(known);
    }
    if (isa<arith::CmpIOp>(op))
      continue;
    if (isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
      op->setAttr("overflowFlags",
                  arith::IntegerOverflowFlagsAttr::get(
                      op->getContext(), arith::IntegerOverflowFlags::nsw));
    Value result = loop ? loop.getInductionVar() : op->getResult(0);
    result.setType(types.getI32Type());
    auto staysWide = [&](OpOperand &use) {
      return !operations.contains(use.getOwner()) || use.getOperandNumber() > 2;
    };
    auto wide = llvm::map_to_vector(
        llvm::make_filter_range(result.getUses(), staysWide),
        [](OpOperand &use) { return &use; });
    Value cast =
        wide.empty() ? Value() : castAfter(result, types.getIndexType());
    for (OpOperand *use : wide)
      use->set(cast);
  }
}

} // namespace mlir::loopy

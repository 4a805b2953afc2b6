// Takes an update apart into the old value, an operation and a term.

#include "UpdateChain.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Reductions.h"

namespace mlir::loopy {

using namespace arith;
using Kind = ReductionKind;

static bool isDifference(Operation *op) {
  return isa<SubFOp, SubIOp, complex::SubOp>(op);
}

static std::optional<Kind> kindOf(OpOperand &use) {
  Operation *op = use.getOwner();
  if (isDifference(op))
    return use.getOperandNumber() ? std::nullopt : std::optional(Kind::Sum);
  return TypeSwitch<Operation *, std::optional<Kind>>(op)
      .Case<AddFOp, AddIOp, complex::AddOp>([](auto) { return Kind::Sum; })
      .Case<MulFOp, MulIOp, complex::MulOp>([](auto) { return Kind::Product; })
      .Case<MinSIOp, MinUIOp>([](auto) { return Kind::Min; })
      .Case<MaxSIOp, MaxUIOp>([](auto) { return Kind::Max; })
      .Case([](AndIOp) { return Kind::And; })
      .Case([](OrIOp) { return Kind::Or; })
      .Case([](XOrIOp) { return Kind::Xor; })
      .Case<MinNumFOp, MaxNumFOp, MinimumFOp, MaximumFOp>(
          [](auto) { return Kind::Commutative; })
      .Default(std::nullopt);
}

std::optional<UpdateChain> UpdateChain::find(Value former, Value result) {
  UpdateChain chain;
  for (Value value = former; value != result;) {
    if (!value.hasOneUse())
      return std::nullopt;
    OpOperand &use = *value.use_begin();
    Operation *op = use.getOwner();
    std::optional<Kind> kind = kindOf(use);
    if (chain.steps.empty() &&
        isa<ExtSIOp, ExtUIOp, ExtFOp, IndexCastOp, IndexCastUIOp>(op) &&
        !value.getType().isIndex()) {
      chain.entry.push_back(op);
    } else if (!chain.steps.empty() &&
               isa<TruncIOp, TruncFOp, IndexCastOp>(op)) {
      chain.exit.push_back(op);
    } else if (kind && chain.exit.empty() &&
               (chain.steps.empty() ||
                (*kind == chain.kind &&
                 (*kind == Kind::Sum ||
                  op->getName() == chain.steps[0]->getName())))) {
      if (chain.steps.empty())
        chain.start = value;
      chain.kind = *kind;
      chain.steps.push_back(op);
    } else {
      return std::nullopt;
    }
    value = op->getResult(0);
  }
  if (chain.steps.empty())
    return std::nullopt;
  // Wrapping after each step is the same as once at the end, but not for these.
  Type type = chain.start.getType();
  if (((chain.kind == Kind::Min || chain.kind == Kind::Max) &&
       type != result.getType()) ||
      (type.isInteger(1) && chain.kind <= Kind::Max))
    return std::nullopt;
  chain.isUnsigned =
      isa<MinUIOp, MaxUIOp>(chain.steps[0]) ||
      (chain.kind != Kind::Min && chain.kind != Kind::Max &&
       dtypeOf(chain.steps[0]->getResult(0)).isUnsignedInteger());
  return chain;
}

static Value applyCasts(OpBuilder &builder, ArrayRef<Operation *> casts,
                        Value value) {
  for (Operation *cast : casts) {
    Operation *copy = builder.clone(*cast);
    copy->setOperand(0, value);
    value = copy->getResult(0);
  }
  return value;
}

Value UpdateChain::enter(OpBuilder &builder, Value value) const {
  return applyCasts(builder, entry, value);
}

Value UpdateChain::leave(OpBuilder &builder, Value value) const {
  return applyCasts(builder, exit, value);
}

Value UpdateChain::buildTerm(OpBuilder &builder) const {
  Operation *first = steps[0];
  IRMapping mapping;
  if (isDifference(first))
    mapping.map(start,
                buildConstant(builder, first->getLoc(), start.getType(), 0));
  else
    mapping.map(first->getResult(0),
                cloneExpression(
                    builder, first->getOperand(first->getOperand(0) == start),
                    mapping));
  return cloneExpression(builder, steps.back()->getResult(0), mapping);
}

Value UpdateChain::buildNeutral(OpBuilder &builder, Type type) const {
  Location loc = steps[0]->getLoc();
  if (kind != Kind::Commutative)
    return loopy::buildNeutral(builder, loc, kind, isUnsigned, type)[0];
  const llvm::fltSemantics &format = cast<FloatType>(type).getFloatSemantics();
  return ConstantOp::create(
      builder, loc,
      builder.getFloatAttr(
          type, isa<MinNumFOp, MaxNumFOp>(steps[0])
                    ? APFloat::getQNaN(format)
                    : APFloat::getInf(format, isa<MaximumFOp>(steps[0]))));
}

Value UpdateChain::combine(OpBuilder &builder, Value earlier,
                           Value later) const {
  Location loc = steps[0]->getLoc();
  if (kind != Kind::Commutative)
    return buildCombination(builder, loc, kind, isUnsigned, earlier, later)[0];
  return builder
      .create(loc, steps[0]->getName().getIdentifier(), {earlier, later},
              earlier.getType())
      ->getResult(0);
}

Value UpdateChain::buildScan(OpBuilder &builder, ValueRange inames, Value term,
                             bool isExclusive) const {
  auto scan = ScanOp::create(builder, steps[0]->getLoc(), kind, inames, term);
  scan.setExclusive(isExclusive);
  scan.setIsUnsigned(isUnsigned);
  if (kind == Kind::Commutative)
    defineCombiner(
        scan, term.getType(),
        [&](OpBuilder &b, ValueRange earlier, ValueRange later) {
          return SmallVector<Value>{combine(b, earlier[0], later[0])};
        },
        [&](OpBuilder &b) {
          return SmallVector<Value>{buildNeutral(b, term.getType())};
        });
  return scan.getResult(0);
}

void UpdateChain::startsAtNumber() {
  if (isa<MinNumFOp, MaxNumFOp>(steps[0]))
    kind = isa<MinNumFOp>(steps[0]) ? Kind::Min : Kind::Max;
}

SmallVector<LoadOp> findOwnLoads(StoreOp store) {
  SmallVector<LoadOp> loads;
  store->getBlock()->walk([&](LoadOp load) {
    if (load.getVariable() == store.getVariable())
      loads.push_back(load);
  });
  return loads;
}

bool haveSameElement(LoadOp load, StoreOp store) {
  return load.getVariable() == store.getVariable() &&
         load.getLinear() == store.getLinear() &&
         llvm::equal(load.getIndices(), store.getIndices(), areEquivalent);
}

} // namespace mlir::loopy

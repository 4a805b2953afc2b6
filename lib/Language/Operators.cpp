// Builds arithmetic, comparisons and logic.

#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Language/ExpressionBuilder.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::loopy::knl {

static bool isWeakLiteral(const Operand &operand) {
  return !operand.value && operand.type.isWeak;
}

static bool isIntegerLiteral(const Operand &operand) {
  return !operand.value && operand.type.isInteger();
}

Operand ExpressionBuilder::visitUnary(const Expr &expr) {
  if (expr.prefix == Operator::Not) {
    Value test = visitTest(expr.operands[0], true);
    return test ? Operand({test.getType()}, test) : Operand();
  }
  Operand operand = visit(expr.operands[0]);
  if (!operand)
    return {};
  SourceType type = operandType(expr.prefix, operand.type);
  if (expr.prefix == Operator::Invert) {
    if (!type.isInteger()) {
      error(expr) << "'~' needs an integer, not " << dtypeName(type.dtype);
      return {};
    }
    Literal ones = *Literal::ofInteger(builder.getContext(), -1);
    bool isWeak = type.isWeak || type.comesFromSize();
    return arithmetic(Operator::BitXor, operand,
                      isWeak ? ones : ones.to(type.dtype), expr);
  }
  if (!operand.value)
    return operand.literal.negated();
  type = widenInSubscript(type);
  type.origin = resultOrigin(expr.prefix, type, type);
  Type dtype = type.computingType();
  Value value = cast(operand, dtype);
  if (type.isInteger())
    return result(type, create<arith::SubIOp>(constant(0, dtype), value));
  if (type.isComplex())
    return result(type, create<complex::NegOp>(value));
  return result(type, create<arith::NegFOp>(value));
}

Operand ExpressionBuilder::visitChain(const Expr &expr) {
  Operator first = expr.operands[1].infix;
  if (precedenceOf(first) == Precedence::Comparison)
    return visitComparisons(expr);
  if (first == Operator::And || first == Operator::Or) {
    Value all = visitTest(expr.operands[0], false);
    for (const Expr &next : expr.operands.drop_front())
      if (all)
        all = shortCircuit(first, all, [&] { return visitTest(next, false); });
    return all ? Operand({all.getType()}, all) : Operand();
  }
  Operand total = visit(expr.operands[0]);
  for (const Expr &next : expr.operands.drop_front()) {
    Operand operand = total ? visit(next) : Operand();
    if (!operand)
      return {};
    total = arithmetic(next.infix, total, operand, next);
  }
  return total;
}

Value ExpressionBuilder::visitTest(const Expr &expr, bool isNegated) {
  llvm::SaveAndRestore outside(isInSubscript, false);
  Operand operand = visit(expr);
  if (!operand)
    return {};
  Value test = cast(operand, builder.getI1Type());
  return isNegated ? create<arith::XOrIOp>(test, constant(1, test.getType()))
                   : test;
}

/// Whether the ops of `block` may run where their result is not wanted.
static bool isHarmless(Block &block, Value result) {
  auto visit = [](Operation *op) {
    auto load = dyn_cast<LoadOp>(op);
    // A rule's parameter stands for its argument, whatever that reads.
    bool isRisky =
        (load && !load.getIndices().empty()) ||
        isa<ApplyOp, ModOp, arith::FloorDivSIOp, arith::CeilDivSIOp,
            arith::CeilDivUIOp, arith::DivSIOp, arith::DivUIOp, arith::RemSIOp,
            arith::RemUIOp, arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(
            op) ||
        llvm::any_of(op->getOperands(), llvm::IsaPred<BlockArgument>);
    return isRisky ? WalkResult::interrupt() : WalkResult::advance();
  };
  return !isa<BlockArgument>(result) && !block.walk(visit).wasInterrupted();
}

Value ExpressionBuilder::shortCircuit(Operator op, Value first,
                                      function_ref<Value()> second) {
  bool isAnd = op == Operator::And;
  auto choice = create<scf::IfOp>(first.getType(), first, true, true);
  Block &later = choice->getRegion(isAnd ? 0 : 1).front();
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(&later);
  Value next = second();
  if (!next)
    return {};
  if (isHarmless(later, next)) {
    Value both = isAnd ? Value(create<arith::AndIOp>(first, next))
                       : Value(create<arith::OrIOp>(first, next));
    choice->getBlock()->getOperations().splice(choice->getIterator(),
                                               later.getOperations());
    choice.erase();
    return both;
  }
  create<scf::YieldOp>(next);
  builder.setInsertionPointToEnd(&choice->getRegion(isAnd ? 1 : 0).front());
  create<scf::YieldOp>(constant(!isAnd, first.getType()));
  return choice.getResult(0);
}

Operand ExpressionBuilder::visitComparisons(const Expr &expr) {
  llvm::SaveAndRestore outside(isInSubscript, false);
  // Each link builds its own operands, so `a < b < c` is `a < b and b < c`.
  auto link = [&](size_t right) -> Value {
    Operands sides;
    if (failed(visitAll(expr.operands.slice(right - 1, 2), sides)))
      return {};
    const Expr &at = expr.operands[right];
    return compare(at.infix, sides[0], sides[1], at);
  };
  if (expr.operands.size() > 2 && ++openChains > maxOpenChains) {
    error(expr) << "more than " << maxOpenChains
                << " chained comparisons lie inside one another";
    return {};
  }
  Value all = link(1);
  for (size_t right = 2; all && right < expr.operands.size(); ++right)
    all = shortCircuit(Operator::And, all, [&] { return link(right); });
  openChains -= expr.operands.size() > 2;
  return all ? Operand({all.getType()}, all) : Operand();
}

Value ExpressionBuilder::compare(Operator op, const Operand &a,
                                 const Operand &b, const Expr &at) {
  using F = arith::CmpFPredicate;
  using I = arith::CmpIPredicate;
  // In the order of the comparison operators.
  constexpr F reals[] = {F::OLT, F::OLE, F::OGT, F::OGE, F::OEQ, F::UNE};
  constexpr I wholes[] = {I::slt, I::sle, I::sgt, I::sge, I::eq, I::ne};
  constexpr I naturals[] = {I::ult, I::ule, I::ugt, I::uge, I::eq, I::ne};
  size_t which = size_t(op) - size_t(Operator::Less);

  SourceType type = commonType(a, b);
  Type dtype = type.computingType();
  Value x = cast(a, dtype), y = cast(b, dtype);
  if (type.isInteger()) {
    bool isUnsigned = type.isBool() || dtype.isUnsignedInteger();
    return create<arith::CmpIOp>((isUnsigned ? naturals : wholes)[which], x, y);
  }
  if (!type.isComplex())
    return create<arith::CmpFOp>(reals[which], x, y);
  if (op == Operator::Equal)
    return create<complex::EqualOp>(x, y);
  if (op == Operator::NotEqual)
    return create<complex::NotEqualOp>(x, y);
  error(at) << "'" << spellingOf(op) << "' cannot compare complex numbers";
  return {};
}

Operand ExpressionBuilder::power(const Operand &base, const Operand &exponent,
                                 SourceType type) {
  Type dtype = type.computingType();
  Value x = cast(base, dtype);
  if (type.isInteger())
    return result(type, create<math::IPowIOp>(x, cast(exponent, dtype)));
  Type count = promote(exponent.type, {builder.getI32Type()}).dtype;
  bool isWhole = isa<IntegerType>(count);
  Value y = cast(exponent, isWhole ? count : type.dtype);
  if (isWhole && type.isComplex())
    return result(type, create<complex::PowiOp>(x, y, nullptr));
  if (isWhole)
    return result(type, create<math::FPowIOp>(x, y));
  if (type.isComplex())
    return result(type, create<complex::PowOp>(x, y));
  return result(type, create<math::PowFOp>(x, y));
}

namespace {
/// Creates one binary op, picked by the type that it computes in.
struct BinaryOps {
  OpBuilder &builder;
  Location loc;
  SourceType type;
  Value x, y;

  template <typename OpTy>
  Operation *create() {
    return OpTy::create(builder, loc, x.getType(), x, y);
  }
  template <typename Signed, typename Unsigned>
  Operation *bySign() {
    return type.computingType().isUnsignedInteger() ? create<Unsigned>()
                                                    : create<Signed>();
  }
  template <typename Integer, typename Real, typename Complex>
  Operation *byKind() {
    return type.isInteger()   ? create<Integer>()
           : type.isComplex() ? create<Complex>()
                              : create<Real>();
  }

  Operation *build(Operator op) {
    using namespace arith;
    switch (op) {
    case Operator::Add:
      return byKind<AddIOp, AddFOp, complex::AddOp>();
    case Operator::Subtract:
      return byKind<SubIOp, SubFOp, complex::SubOp>();
    case Operator::Multiply:
      return byKind<MulIOp, MulFOp, complex::MulOp>();
    case Operator::Divide:
      return type.isComplex() ? create<complex::DivOp>() : create<DivFOp>();
    case Operator::FloorDivide:
      return bySign<FloorDivSIOp, DivUIOp>();
    case Operator::Modulo:
      return bySign<ModOp, RemUIOp>();
    case Operator::ShiftLeft:
      return create<ShLIOp>();
    case Operator::ShiftRight:
      return bySign<ShRSIOp, ShRUIOp>();
    case Operator::BitAnd:
      return create<AndIOp>();
    case Operator::BitOr:
      return create<OrIOp>();
    default:
      return create<XOrIOp>();
    }
  }
};
} // namespace

/// Why `op` cannot take the literal `right` in `dtype`, or nothing.
static StringRef literalFault(Operator op, const Literal &right, Type dtype) {
  if ((op == Operator::FloorDivide || op == Operator::Modulo) && !right.integer)
    return "integer division by zero";
  if (precedenceOf(op) == Precedence::Shift &&
      (right.integer < 0 || right.integer >= 8 * dtypeSize(dtype)))
    return "the shift count is negative, or not below the width of the type";
  if (op == Operator::Power && right.integer < 0)
    return "an integer cannot be raised to a negative power";
  return "";
}

Operand ExpressionBuilder::arithmetic(Operator op, const Operand &a,
                                      const Operand &b, const Expr &at) {
  bool areLiterals = isWeakLiteral(a) && isWeakLiteral(b);
  if (areLiterals)
    if (std::optional<Literal> folded = fold(op, a.literal, b.literal))
      return *folded;

  SourceType type = operandType(op, commonType(a, b));
  Precedence level = precedenceOf(op);
  if (level == Precedence::Shift && b.type.isInteger() && !type.isInteger())
    type = a.type;
  bool needsIntegers = level <= Precedence::Shift ||
                       op == Operator::FloorDivide || op == Operator::Modulo;
  if (needsIntegers && !type.isInteger()) {
    error(at) << "'" << spellingOf(op) << "' needs integers, but "
              << dtypeName(a.type.dtype) << " and " << dtypeName(b.type.dtype)
              << " give " << dtypeName(type.dtype);
    return {};
  }
  type.origin = resultOrigin(op, type, b.type);
  Type dtype = type.computingType();
  StringRef fault = type.isInteger() && isIntegerLiteral(b)
                        ? literalFault(op, b.literal, dtype)
                        : "";
  if (!fault.empty() || areLiterals) {
    error(at) << (fault.empty() ? "the constant needs more than 64 bits"
                                : fault);
    return {};
  }
  if (op == Operator::Power)
    return power(a, b, type);
  BinaryOps ops{builder, loc, type, cast(a, dtype), cast(b, dtype)};
  return result(type, ops.build(op));
}

} // namespace mlir::loopy::knl

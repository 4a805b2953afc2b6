// Matches expressions against a template in the kernel language.

#include "Template.h"
#include "Expressions.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Language/Functions.h"
#include "LoopyDialect/Language/Types.h"
#include "Sites.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/SetOperations.h"

namespace mlir::loopy {

using knl::Expr;
using knl::Literal;
using knl::Operator;

/// The most nodes that one attempt may compare.
static constexpr unsigned maxSteps = 10'000;

static Operator comparisonOf(StringRef predicate) {
  return llvm::StringSwitch<Operator>(predicate.take_back(2))
      .Case("lt", Operator::Less)
      .Case("le", Operator::LessEqual)
      .Case("gt", Operator::Greater)
      .Case("ge", Operator::GreaterEqual)
      .Case("eq", Operator::Equal)
      .Case("ne", Operator::NotEqual)
      .Default(Operator::None);
}

/// Whether `op` is what the infix operator `wanted` builds.
static bool computes(Operation *op, Operator wanted) {
  using namespace arith;
  if (auto comparison = dyn_cast<CmpIOp>(op))
    return comparisonOf(stringifyEnum(comparison.getPredicate())) == wanted;
  if (auto comparison = dyn_cast<CmpFOp>(op))
    return comparisonOf(stringifyEnum(comparison.getPredicate())) == wanted;
  switch (wanted) {
  case Operator::Add:
    return isa<AddIOp, AddFOp, complex::AddOp>(op);
  case Operator::Subtract:
    return isa<SubIOp, SubFOp, complex::SubOp>(op);
  case Operator::Multiply:
    return isa<MulIOp, MulFOp, complex::MulOp>(op);
  case Operator::Divide:
    return isa<DivFOp, complex::DivOp>(op);
  case Operator::FloorDivide:
    return isa<FloorDivSIOp, DivUIOp>(op);
  case Operator::Modulo:
    return isa<ModOp, RemUIOp>(op);
  case Operator::Power:
    return isa<math::IPowIOp, math::FPowIOp, math::PowFOp, complex::PowOp,
               complex::PowiOp>(op);
  case Operator::ShiftLeft:
    return isa<ShLIOp>(op);
  case Operator::ShiftRight:
    return isa<ShRSIOp, ShRUIOp>(op);
  case Operator::And:
  case Operator::BitAnd:
    return isa<AndIOp>(op);
  case Operator::Or:
  case Operator::BitOr:
    return isa<OrIOp>(op);
  case Operator::BitXor:
    return isa<XOrIOp>(op);
  case Operator::Equal:
    return isa<complex::EqualOp>(op);
  default:
    return wanted == Operator::NotEqual && isa<complex::NotEqualOp>(op);
  }
}

/// The value of the first `count` operands of a chain, or of any other node.
static std::optional<Literal> evaluate(MLIRContext *context, const Expr &expr,
                                       size_t count = SIZE_MAX) {
  if (expr.is(Expr::Kind::Number))
    return Literal::parse(context, expr.text);
  if (expr.is(Expr::Kind::Name))
    return Literal::named(context, expr.text);
  if (!expr.is(Expr::Kind::Chain) && expr.prefix != Operator::Negate)
    return std::nullopt;
  std::optional<Literal> value = evaluate(context, expr.operands[0]);
  if (value && expr.is(Expr::Kind::Unary))
    return value->negated();
  for (const Expr &next : expr.operands.take_front(count).drop_front()) {
    std::optional<Literal> operand = value ? evaluate(context, next) : value;
    value = operand ? knl::fold(next.infix, *value, *operand) : operand;
  }
  return value;
}

static bool isLiteral(Value value, const Literal &literal) {
  Attribute constant;
  if (!matchPattern(value, m_Constant(&constant)))
    return false;
  if (auto integer = dyn_cast<IntegerAttr>(constant))
    return literal.type.isInteger() &&
           integer.getValue() == APInt(64, uint64_t(literal.integer))
                                     .trunc(integer.getValue().getBitWidth());
  return literal.to(value.getType()).toAttribute() == constant;
}

static bool isConversion(Operation *op) {
  auto pair = dyn_cast_if_present<complex::CreateOp>(op);
  return isa_and_present<CastOpInterface>(op) ||
         (pair && matchPattern(pair.getImaginary(), m_AnyZeroFloat()));
}

static bool callsFunction(Operation *op, StringRef name) {
  if (auto use = dyn_cast<ApplyOp>(op))
    return use.getRuleOp().getName() == name;
  if (auto call = dyn_cast<MathOp>(op))
    return call.getFunction() == name;
  const knl::Function *function = knl::findFunction(name);
  return function &&
         llvm::is_contained({function->realOp, function->complexOp,
                             function->signedOp, function->unsignedOp},
                            op->getName().getStringRef());
}

namespace {

struct Matcher {
  bool matchOperand(const Expr &expr, OpOperand &use, size_t count = SIZE_MAX) {
    OpOperand *operand = &use;
    if (expr.is(Expr::Kind::Chain) && count == 1)
      return matchOperand(expr.operands[0], use);
    if (isCast(expr))
      return matchOperand(expr.operands[0], use);
    while (isConversion(operand->get().getDefiningOp()))
      operand = &operand->get().getDefiningOp()->getOpOperand(0);
    const auto *name = llvm::find(placeholders, expr.text);
    if (!expr.is(Expr::Kind::Name) || name == placeholders.end())
      return match(expr, operand->get(), count);
    Binding binding = {unsigned(name - placeholders.begin()), operand};
    for (const Binding &earlier : bindings)
      if (earlier.placeholder == binding.placeholder &&
          !areAlike(earlier.operand->get(), operand->get()))
        return false;
    bindings.push_back(binding);
    return true;
  }

  bool matchAll(ArrayRef<Expr> exprs, MutableArrayRef<OpOperand> operands) {
    return exprs.size() == operands.size() &&
           llvm::all_of(llvm::zip(exprs, operands), [&](auto pair) {
             return matchOperand(std::get<0>(pair), std::get<1>(pair));
           });
  }

  /// Matches the first `count` operands of `chain`.
  bool matchChain(const Expr &chain, Operation *op, size_t count) {
    count = std::min(count, chain.operands.size());
    const Expr &last = chain.operands[count - 1];
    if (!computes(op, last.infix) || count > knl::maxNesting)
      return false;
    size_t known = bindings.size(), knownSwaps = swapped.size();
    for (unsigned right : {1, 0}) {
      if (right == 0)
        swapped.push_back(op);
      if (matchOperand(chain, op->getOpOperand(1 - right), count - 1) &&
          matchOperand(last, op->getOpOperand(right)))
        return true;
      bindings.truncate(known);
      swapped.truncate(knownSwaps);
      if (!op->hasTrait<OpTrait::IsCommutative>() &&
          !isa<complex::AddOp, complex::MulOp>(op))
        break;
    }
    return false;
  }

  bool matchUnary(const Expr &expr, Operation *op) {
    if (expr.prefix != Operator::Negate)
      return isa<arith::XOrIOp>(op) &&
             matchPattern(op->getOperand(1), m_Constant()) &&
             matchOperand(expr.operands[0], op->getOpOperand(0));
    bool negates =
        isa<arith::NegFOp, complex::NegOp>(op) ||
        (isa<arith::SubIOp>(op) && matchPattern(op->getOperand(0), m_Zero()));
    return negates &&
           matchOperand(expr.operands[0], op->getOpOperands().back());
  }

  bool matchCall(const Expr &call, Operation *op) {
    if (isCast(call))
      return isConversion(op) &&
             dtypeName(dtypeOf(op->getResult(0))) == call.text &&
             matchOperand(call.operands[0], op->getOpOperand(0));
    auto reduce = dyn_cast<ReduceOp>(op);
    if (!reduce)
      return callsFunction(op, call.text) &&
             matchAll(call.operands,
                      op->getOpOperands().drop_front(isa<ApplyOp>(op)));
    std::optional<knl::Reduction> parts = knl::Reduction::match(call);
    return parts && parts->kind == reduce.getKind() &&
           llvm::equal(parts->over->asList(), reduce.getInames(),
                       [](const Expr &name, Value iname) {
                         return name.text == nameOf(iname);
                       }) &&
           matchAll(parts->operands, reduce.getBody()->back().getOpOperands());
  }

  bool matchConditional(const Expr &expr, Operation *op) {
    auto choice = dyn_cast<scf::IfOp>(op);
    if (!choice)
      return isa<arith::SelectOp>(op) &&
             matchAll(expr.operands, op->getOpOperands());
    return matchOperand(expr.operands[0], choice.getConditionMutable()) &&
           matchAll(expr.operands[1], choice.thenYield()->getOpOperands()) &&
           matchAll(expr.operands[2], choice.elseYield()->getOpOperands());
  }

  bool matchNamed(const Expr &expr, Value value) {
    Operation *op = value.getDefiningOp();
    if (isa<InameOp>(op))
      return expr.operands.empty() && nameOf(value) == expr.text;
    auto load = dyn_cast<LoadOp>(op);
    return (load ? load.getLinear() == expr.isLinear : isa<ApplyOp>(op)) &&
           nameOf(op->getOperand(0)) == expr.text &&
           matchAll(expr.operands, op->getOpOperands().drop_front());
  }

  bool match(const Expr &expr, Value value, size_t count = SIZE_MAX) {
    Operation *op = value.getDefiningOp();
    if (!op || ++steps > maxSteps ||
        !llvm::all_of(expr.getTags(), [&](StringRef tag) {
          return carriesTags(op, tag.str());
        }))
      return false;
    if (op->hasTrait<OpTrait::ConstantLike>()) {
      std::optional<Literal> literal = evaluate(context, expr, count);
      return literal && isLiteral(value, *literal);
    }
    switch (expr.kind) {
    case Expr::Kind::Name:
    case Expr::Kind::Subscript:
      return matchNamed(expr, value);
    case Expr::Kind::Call:
      return matchCall(expr, op);
    case Expr::Kind::Unary:
      return matchUnary(expr, op);
    case Expr::Kind::Chain:
      return matchChain(expr, op, count);
    case Expr::Kind::Conditional:
      return matchConditional(expr, op);
    default:
      return false;
    }
  }

  bool isCast(const Expr &expr) const {
    return expr.is(Expr::Kind::Call) && expr.operands.size() == 1 &&
           parseDtype(context, expr.text);
  }

  MLIRContext *context;
  ArrayRef<std::string> placeholders;
  SmallVector<Binding> bindings;
  SmallVector<Operation *> swapped;
  unsigned steps = 0;
};

} // namespace

std::optional<TemplateMatch> matchTemplate(const Expr &pattern,
                                           ArrayRef<std::string> placeholders,
                                           Value root) {
  Matcher matcher = {root.getContext(), placeholders};
  if (!matcher.match(pattern, root))
    return std::nullopt;
  // What a placeholder stands for must have a meaning outside the template.
  SetVector<Value> outside = freeInames(root);
  for (const Binding &binding : matcher.bindings)
    if (!llvm::set_is_subset(freeInames(binding.operand->get()), outside))
      return std::nullopt;
  return TemplateMatch{matcher.bindings, matcher.swapped};
}

} // namespace mlir::loopy

// isl functions and sets as ops and as affine expressions.

#include "LoopyDialect/Analysis/SetExpressions.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"

namespace mlir::loopy {

using isl::own;

static isl::AstExpr operandOf(const isl::AstExpr &expression, int position) {
  return own(isl_ast_expr_op_get_arg(expression.get(), position));
}

static std::optional<int64_t> literalOf(const isl::AstExpr &expression) {
  return isl::toInteger(own(isl_ast_expr_int_get_val(expression.get())));
}

static Value parameterOf(const isl::AstExpr &expression) {
  return KernelSets::valueOf(own(isl_ast_expr_id_get_id(expression.get())));
}

namespace {

/// Turns isl's expression trees into `arith` ops.
struct ExpressionBuilder {
  Value build(const isl::AstExpr &expression, Type type) {
    Value value = build(expression);
    return value ? convert(builder, loc, value, value.getType(), type) : value;
  }

  Value build(const isl::AstExpr &expression) {
    switch (isl_ast_expr_get_type(expression.get())) {
    case isl_ast_expr_int:
      if (std::optional<int64_t> literal = literalOf(expression))
        return arith::ConstantIndexOp::create(builder, loc, *literal);
      return {};
    case isl_ast_expr_id:
      return values ? values(parameterOf(expression))
                    : buildIndexValue(builder, loc, parameterOf(expression));
    case isl_ast_expr_op:
      return buildOperation(expression);
    default:
      return {};
    }
  }

  Value buildOperation(const isl::AstExpr &expression) {
    isl_ast_expr_op_type kind = isl_ast_expr_op_get_type(expression.get());
    bool isChoice =
        kind == isl_ast_expr_op_cond || kind == isl_ast_expr_op_select;
    bool isLogic = kind == isl_ast_expr_op_and || kind == isl_ast_expr_op_or ||
                   kind == isl_ast_expr_op_and_then ||
                   kind == isl_ast_expr_op_or_else;
    SmallVector<Value> operands;
    for (int i = 0; i < isl_ast_expr_op_get_n_arg(expression.get()); ++i) {
      Type type = isLogic || (isChoice && i == 0) ? Type(builder.getI1Type())
                                                  : builder.getIndexType();
      operands.push_back(build(operandOf(expression, i), type));
      if (!operands.back())
        return {};
    }
    if (isChoice)
      return arith::SelectOp::create(builder, loc, operands[0], operands[1],
                                     operands[2]);
    if (kind == isl_ast_expr_op_minus)
      return make<arith::SubIOp>(
          arith::ConstantIndexOp::create(builder, loc, 0), operands[0]);
    Value result = operands[0];
    for (Value next : llvm::drop_begin(operands))
      result = result ? buildBinary(kind, result, next) : result;
    return result;
  }

  template <typename OpTy, typename... Arguments>
  Value make(Arguments... arguments) {
    return builder.createOrFold<OpTy>(loc, arguments...);
  }

  Value buildBinary(isl_ast_expr_op_type kind, Value a, Value b) {
    using namespace arith;
    switch (kind) {
    case isl_ast_expr_op_and:
    case isl_ast_expr_op_and_then:
      return make<AndIOp>(a, b);
    case isl_ast_expr_op_or:
    case isl_ast_expr_op_or_else:
      return make<OrIOp>(a, b);
    case isl_ast_expr_op_max:
      return make<MaxSIOp>(a, b);
    case isl_ast_expr_op_min:
      return make<MinSIOp>(a, b);
    case isl_ast_expr_op_add:
      return make<AddIOp>(a, b);
    case isl_ast_expr_op_sub:
      return make<SubIOp>(a, b);
    case isl_ast_expr_op_mul:
      return make<MulIOp>(a, b);
    case isl_ast_expr_op_fdiv_q:
      return make<FloorDivSIOp>(a, b);
    // These are exact or have operands that are not negative, so either
    // rounding is right: kernels keep to floor, and lowered code to the
    // cheaper.
    case isl_ast_expr_op_div:
    case isl_ast_expr_op_pdiv_q:
      return values ? make<DivSIOp>(a, b) : make<FloorDivSIOp>(a, b);
    case isl_ast_expr_op_pdiv_r:
    case isl_ast_expr_op_zdiv_r:
      return values ? make<RemSIOp>(a, b) : make<ModOp>(a, b);
    case isl_ast_expr_op_eq:
      return make<CmpIOp>(CmpIPredicate::eq, a, b);
    case isl_ast_expr_op_le:
      return make<CmpIOp>(CmpIPredicate::sle, a, b);
    case isl_ast_expr_op_lt:
      return make<CmpIOp>(CmpIPredicate::slt, a, b);
    case isl_ast_expr_op_ge:
      return make<CmpIOp>(CmpIPredicate::sge, a, b);
    case isl_ast_expr_op_gt:
      return make<CmpIOp>(CmpIPredicate::sgt, a, b);
    default:
      return {};
    }
  }

  OpBuilder &builder;
  Location loc;
  ParameterValues values;
};

} // namespace

/// An AST builder that knows `known`, and every parameter of `space`.
static isl::AstBuild makeBuild(const isl::Set &known, isl_space *space) {
  return own(
      isl_ast_build_from_context(isl_set_align_params(known.copy(), space)));
}

static isl::AstExpr toAst(const isl::PwAff &function, const isl::Set &known) {
  isl::AstBuild build = makeBuild(known, isl_pw_aff_get_space(function.get()));
  return own(isl_ast_build_expr_from_pw_aff(build.get(), function.copy()));
}

SetExpression::SetExpression(const isl::PwAff &function,
                             const isl::Set &known) {
  if (!function || !known)
    return;
  constant = isl_pw_aff_n_piece(function.get()) ? isl::toInteger(function) : 0;
  if (!constant)
    tree = toAst(function, known);
}

SetExpression::SetExpression(const isl::Set &set, const isl::Set &known)
    : isTest(true) {
  if (!set || !known)
    return;
  isl::AstBuild build = makeBuild(known, isl_set_get_space(set.get()));
  tree = own(isl_ast_build_expr_from_set(build.get(), set.copy()));
}

Value SetExpression::build(OpBuilder &builder, Location loc,
                           ParameterValues values) const {
  if (constant)
    return arith::ConstantIndexOp::create(builder, loc, *constant);
  return ExpressionBuilder{builder, loc, values}.build(
      tree, isTest ? Type(builder.getI1Type()) : builder.getIndexType());
}

Value buildFunction(OpBuilder &builder, Location loc,
                    const isl::PwAff &function, const isl::Set &known,
                    ParameterValues values) {
  return SetExpression(function, known).build(builder, loc, values);
}

Value buildMembership(OpBuilder &builder, Location loc, const isl::Set &set,
                      const isl::Set &known, ParameterValues values) {
  return SetExpression(set, known).build(builder, loc, values);
}

static AffineExpr toExtent(const isl::AstExpr &expression, Layout &layout,
                           MLIRContext *context) {
  isl_ast_expr_type type = isl_ast_expr_get_type(expression.get());
  if (type == isl_ast_expr_int) {
    std::optional<int64_t> literal = literalOf(expression);
    return literal ? getAffineConstantExpr(*literal, context) : AffineExpr();
  }
  if (type == isl_ast_expr_id) {
    VariableOp variable = asVariable(parameterOf(expression));
    return variable && variable.isScalarArgument() ? layout.symbolFor(variable)
                                                   : AffineExpr();
  }
  if (type != isl_ast_expr_op)
    return {};
  isl_ast_expr_op_type kind = isl_ast_expr_op_get_type(expression.get());
  AffineExpr a = toExtent(operandOf(expression, 0), layout, context);
  if (!a || kind == isl_ast_expr_op_minus)
    return a ? -a : a;
  AffineExpr b = toExtent(operandOf(expression, 1), layout, context);
  if (!b)
    return {};
  switch (kind) {
  case isl_ast_expr_op_add:
    return a + b;
  case isl_ast_expr_op_sub:
    return a - b;
  case isl_ast_expr_op_mul:
    return a * b;
  case isl_ast_expr_op_div:
  case isl_ast_expr_op_fdiv_q:
  case isl_ast_expr_op_pdiv_q:
    return a.floorDiv(b);
  case isl_ast_expr_op_pdiv_r:
    return a % b;
  default:
    return {};
  }
}

AffineExpr toExtent(const isl::PwAff &function, MLIRContext *context,
                    Layout &layout) {
  auto pieces = isl::pieces(function);
  if (pieces.size() != 1)
    return {};
  isl::PwAff everywhere = own(isl_pw_aff_from_aff(pieces[0].second.copy()));
  isl::Set anything = own(isl_pw_aff_params(everywhere.copy()));
  return toExtent(toAst(everywhere, anything), layout, context);
}

} // namespace mlir::loopy

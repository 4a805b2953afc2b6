// Reads the nested lists of a `const` line.

#include "Importer.h"
#include "LoopyDialect/Dialect/Dtypes.h"

namespace mlir::loopy::knl {

using Kind = Expr::Kind;

static std::optional<Literal> evaluate(MLIRContext *context, const Expr &expr) {
  if (expr.is(Kind::Number))
    return Literal::parse(context, expr.text);
  if (expr.is(Kind::Name))
    return Literal::named(context, expr.text);
  bool isPair = expr.is(Kind::Call) && expr.text == "complex" &&
                expr.operands.size() == 2;
  if (expr.prefix != Operator::Negate && !expr.is(Kind::Chain) && !isPair)
    return std::nullopt;
  std::optional<Literal> total = evaluate(context, expr.operands[0]);
  if (total && expr.is(Kind::Unary))
    return total->negated();
  Type wide = ComplexType::get(Float64Type::get(context));
  for (const Expr &next : expr.operands.drop_front()) {
    std::optional<Literal> operand = evaluate(context, next);
    if (!total || !operand)
      return std::nullopt;
    total = isPair ? Literal{{wide},
                             0,
                             {total->to(wide).number.real(),
                              operand->to(wide).number.real()}}
                   : fold(next.infix, *total, *operand);
  }
  return total;
}

static bool isRepresentable(const Literal &value, Type dtype) {
  if (!isa<IntegerType>(dtype))
    return isa<ComplexType>(dtype) || value.number.imag() == 0;
  if (value.type.isInteger())
    return value.fits(dtype);
  return value.number == double(value.to(dtype).integer);
}

static LogicalResult flatten(const Source &source, const Declaration &table,
                             const Expr &expr, ArrayRef<int64_t> shape,
                             SmallVectorImpl<Attribute> &elements) {
  if (!shape.empty()) {
    if (!expr.is(Kind::Tuple) || int64_t(expr.operands.size()) != shape[0])
      return source.error(expr.text) << "expected a list of " << shape[0]
                                     << " items for '" << table.name << "'";
    for (const Expr &item : expr.operands)
      if (failed(flatten(source, table, item, shape.drop_front(), elements)))
        return failure();
    return success();
  }
  std::optional<Literal> value = evaluate(source.getContext(), expr);
  if (!value)
    return source.error(expr.text)
           << "expected a number for '" << table.name << "'";
  if (!isRepresentable(*value, table.dtype))
    return source.error(expr.text) << "this element of '" << table.name
                                   << "' is no " << dtypeName(table.dtype);
  elements.push_back(value->to(table.dtype).toAttribute());
  return success();
}

DenseElementsAttr readTable(const Source &source, const Declaration &table) {
  SmallVector<int64_t> shape;
  if (table.shape) {
    for (const Expr &extent : *table.shape)
      if (!extent.is(Kind::Number) ||
          extent.text.getAsInteger(10, shape.emplace_back())) {
        source.error(extent.text) << "an extent of the constant '" << table.name
                                  << "' must be a number";
        return {};
      }
  } else {
    for (const Expr *list = &table.contents; list && list->is(Kind::Tuple);
         list = list->operands.empty() ? nullptr : list->operands.data())
      shape.push_back(list->operands.size());
  }
  SmallVector<Attribute> elements;
  if (failed(flatten(source, table, table.contents, shape, elements)))
    return {};
  return DenseElementsAttr::get(
      RankedTensorType::get(shape, signless(table.dtype)), elements);
}

} // namespace mlir::loopy::knl

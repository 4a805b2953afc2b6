// Builds names, subscripts and conditionals, and dispatches the other nodes.

#include "LoopyDialect/Language/ExpressionBuilder.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Generators.h"
#include "LoopyDialect/Dialect/Names.h"
#include "LoopyDialect/Language/Functions.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::loopy::knl {

using Kind = Expr::Kind;

ExpressionBuilder::ExpressionBuilder(KernelOp kernel, const Source &source)
    : kernel(kernel), source(source), builder(kernel.getContext()),
      loc(kernel.getLoc()) {
  for (Operation &op : *kernel.getBody()) {
    if (auto rule = dyn_cast<RuleOp>(op))
      symbols[rule.getName()].rules.push_back(rule);
    else if (isa<VariableOp, InameOp>(op))
      symbols[nameOf(op.getResult(0))].value = op.getResult(0);
    if (auto variable = dyn_cast<VariableOp>(op))
      hasNarrowIntegers |=
          variable.getDtype().isInteger(8) || variable.getDtype().isInteger(16);
  }
}

void ExpressionBuilder::bind(StringRef name, Value value, Type dtype) {
  SourceType type = {dtype};
  if (!dtype && !asIname(value) && !asVariable(value))
    type = value.getType().isIndex()
               ? SourceType{builder.getI32Type(), false, Origin::Exact}
               : SourceType{dtypeOf(value)};
  symbols[name] = {value, type};
  bound.insert(value);
}

void ExpressionBuilder::setInferredType(VariableOp variable, SourceType type) {
  symbols[variable.getName()].type = type;
  variable.setDtype(type.isExact() ? builder.getI64Type() : type.dtype);
  if (type.isExact())
    inameTypes.ignoreWidthOf(variable);
}

void ExpressionBuilder::enter(OpBuilder &outer, const Expr &expr) {
  builder = outer;
  loc = source.locate(expr.text);
}

Value ExpressionBuilder::build(OpBuilder &outer, const Expr &expr, Type dtype) {
  enter(outer, expr);
  if (dtype && dtype.isIndex())
    return visitSubscript(expr, "");
  Operand operand = visit(expr);
  return operand ? cast(operand, dtype ? dtype : operand.type.dtype) : Value();
}

SmallVector<Operand, 2> ExpressionBuilder::buildValues(OpBuilder &outer,
                                                       const Expr &expr,
                                                       unsigned count) {
  enter(outer, expr);
  std::optional<Reduction> reduction = Reduction::match(expr);
  if (reduction && count > 1)
    return visitReduction(expr, *reduction, count);
  if (expr.is(Kind::Call) && count > 1 && Generator::parse(expr.text))
    return callGenerator(expr, count);
  bool isTuple = expr.is(Kind::Tuple) ||
                 (expr.is(Kind::Call) && expr.text == "make_tuple");
  ArrayRef<Expr> items = isTuple ? expr.operands : ArrayRef(expr);
  Operands values;
  if (failed(visitAll(items, values)))
    return {};
  if (items.size() == count)
    return values;
  error(expr) << "the two sides have " << count << " and " << items.size()
              << " values";
  return {};
}

Value ExpressionBuilder::materialize(OpBuilder &outer, Location where,
                                     const Operand &operand, Type dtype) {
  builder = outer;
  loc = where;
  return cast(operand, dtype);
}

Value ExpressionBuilder::buildGuard(OpBuilder &outer, Value earlier,
                                    const Expr &test, bool isNegated) {
  enter(outer, test);
  auto next = [&] { return visitTest(test, isNegated); };
  return earlier ? shortCircuit(Operator::And, earlier, next) : next();
}

LogicalResult
ExpressionBuilder::buildSubscripts(OpBuilder &outer, const Expr &element,
                                   VariableOp variable,
                                   SmallVectorImpl<Value> &indices) {
  builder = outer;
  if (!element.operands.empty())
    loc = source.locate(element.text);
  return visitSubscripts(element, variable, indices);
}

const Operand *ExpressionBuilder::findParameter(StringRef name) const {
  for (const auto &[known, operand] : parameters)
    if (known == name)
      return &operand;
  return nullptr;
}

Value ExpressionBuilder::findIname(const Expr &name) const {
  auto symbol = symbols.find(name.text);
  if (!name.is(Kind::Name) || symbol == symbols.end() ||
      findParameter(name.text))
    return {};
  Value value = symbol->second.value;
  return value && asIname(value) ? value : Value();
}

LogicalResult ExpressionBuilder::findInames(const Expr &names,
                                            SmallVectorImpl<Value> &inames) {
  for (const Expr &name : names.asList()) {
    Value iname = findIname(name);
    if (!iname)
      return error(name) << "'" << name.text << "' is no iname";
    if (llvm::is_contained(inames, iname))
      return error(name) << "the iname '" << name.text << "' is listed twice";
    inames.push_back(iname);
  }
  return success();
}

LogicalResult ExpressionBuilder::visitAll(ArrayRef<Expr> exprs,
                                          Operands &operands) {
  for (const Expr &expr : exprs)
    if (!operands.emplace_back(visit(expr)))
      return failure();
  return success();
}

Operand ExpressionBuilder::visit(const Expr &expr) {
  llvm::SaveAndRestore deeper(depth, depth + 1);
  if (depth > 3 * maxNesting) {
    error(expr) << "the expression nests too deep, counting the rules it uses";
    return {};
  }
  switch (expr.kind) {
  case Kind::Number:
    if (auto literal = Literal::parse(builder.getContext(), expr.text))
      return *literal;
    error(expr) << "'" << expr.text << "' is no valid number of up to 64 bits";
    return {};
  case Kind::Name:
  case Kind::Subscript:
    return visitName(expr);
  case Kind::Call:
    return visitCall(expr);
  case Kind::Unary:
    return visitUnary(expr);
  case Kind::Chain:
    return visitChain(expr);
  case Kind::Conditional:
    return visitConditional(expr);
  case Kind::Slice:
  case Kind::Subarray:
    error(expr) << "a part of an array can only be passed to a function";
    return {};
  default:
    error(expr) << "expected one value";
    return {};
  }
}

Operand ExpressionBuilder::visitName(const Expr &expr) {
  const Operand *parameter = findParameter(expr.text);
  auto entry = symbols.find(expr.text);
  const Symbol *symbol =
      parameter || entry == symbols.end() ? nullptr : &entry->second;
  if (symbol && symbol->value && asVariable(symbol->value))
    return visitLoad(expr, *symbol);
  if ((parameter || symbol) && expr.is(Kind::Subscript)) {
    error(expr) << "'" << expr.text << "' is no array";
    return {};
  }
  if (parameter)
    return *parameter;
  if (symbol && !symbol->value)
    return applyRule(expr, *symbol);
  if (symbol)
    return {symbol->type.dtype ? symbol->type
                               : inameTypes.lookup(symbol->value),
            symbol->value};
  if (auto literal = Literal::named(builder.getContext(), expr.text);
      literal && expr.is(Kind::Name))
    return *literal;
  InFlightDiagnostic diagnostic = error(expr);
  diagnostic << "kernel '" << kernel.getSymName() << "' has no variable '"
             << expr.text << "'";
  auto names = llvm::to_vector(symbols.keys());
  llvm::sort(names);
  suggestNearest(diagnostic, expr.text, names);
  return {};
}

Operand ExpressionBuilder::visitLoad(const Expr &expr, const Symbol &symbol) {
  VariableOp variable = asVariable(symbol.value);
  // A scalar keeps the location of its expression, which saves making one.
  llvm::SaveAndRestore here(
      loc, expr.operands.empty() ? loc : source.locate(expr.text));
  SmallVector<Value, 4> indices;
  if (failed(visitSubscripts(expr, variable, indices)))
    return {};
  auto load = create<LoadOp>(variable, indices);
  if (expr.isLinear)
    load.setLinear(true);
  if (expr.tagLength)
    load.setTagsAttr(builder.getStrArrayAttr(expr.getTags()));
  return {symbol.type.dtype ? symbol.type : typeOfLoad(variable), load};
}

LogicalResult
ExpressionBuilder::visitSubscripts(const Expr &element, VariableOp variable,
                                   SmallVectorImpl<Value> &indices) {
  size_t expected = element.isLinear ? 1 : variable.getRank();
  if (element.operands.size() != expected)
    return error(element) << "'" << element.text << "' takes " << expected
                          << (expected == 1 ? " subscript" : " subscripts")
                          << ", not " << element.operands.size();
  for (const Expr &index : element.operands)
    if (!indices.emplace_back(visitSubscript(index, element.text)))
      return failure();
  return success();
}

Value ExpressionBuilder::visitSubscript(const Expr &expr, StringRef array) {
  llvm::SaveAndRestore inside(isInSubscript, true);
  Operand index = visit(expr);
  if (!index)
    return {};
  if (index.type.isInteger())
    return cast(index, builder.getIndexType());
  InFlightDiagnostic diagnostic = error(expr);
  diagnostic << "a subscript"
             << (array.empty() ? "" : " of '" + array.str() + "'")
             << " must be an integer, not " << dtypeName(index.type.dtype);
  diagnostic.attachNote() << "divide with '//', or convert with 'int32(...)'";
  return {};
}

Operand ExpressionBuilder::visitConditional(const Expr &expr) {
  Value test = visitTest(expr.operands[0], false);
  if (!test)
    return {};
  auto choice = create<scf::IfOp>(test.getType(), test, true, true);
  OpBuilder::InsertionGuard guard(builder);
  Operand branches[2];
  for (unsigned side : {0, 1}) {
    builder.setInsertionPointToEnd(&choice->getRegion(side).front());
    if (!(branches[side] = visit(expr.operands[side + 1])))
      return {};
  }
  SourceType type = commonType(branches[0], branches[1]);
  for (unsigned side : {0, 1}) {
    builder.setInsertionPointToEnd(&choice->getRegion(side).front());
    create<scf::YieldOp>(cast(branches[side], type.computingType()));
  }
  choice.getResult(0).setType(signless(type.computingType()));
  return result(type, choice);
}

} // namespace mlir::loopy::knl

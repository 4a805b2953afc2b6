// Builds casts and calls of scalar functions.

#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Generators.h"
#include "LoopyDialect/Dialect/Names.h"
#include "LoopyDialect/Language/ExpressionBuilder.h"
#include "LoopyDialect/Language/Functions.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::loopy::knl {

using Kind = Function::Kind;

LogicalResult ExpressionBuilder::checkArity(const Expr &call, size_t expected) {
  if (call.operands.size() == expected)
    return success();
  return error(call) << "'" << call.text << "' takes " << expected
                     << (expected == 1 ? " argument" : " arguments") << ", not "
                     << call.operands.size();
}

/// How to write what other libraries call `name`.
static StringRef adviseOn(StringRef name) {
  return llvm::StringSwitch<StringRef>(name)
      .Cases({"cumsum", "cumprod", "cummax", "cummin", "accumulate",
              "prefix_sum", "inclusive_scan"},
             "a running total reads 'scan(sum, i, x[i])'")
      .Cases({"rand", "random", "randn", "uniform"},
             "'philox4x32_f32(i, 0, 0, 0, seed, 0)' gives a random number")
      .Cases({"where", "select"}, "a choice reads 'a if condition else b'")
      .Default(name.starts_with("atomic_")
                   ? "an atomic function must be the whole right side"
                   : "");
}

Operand ExpressionBuilder::visitCall(const Expr &call) {
  llvm::SaveAndRestore here(loc, source.locate(call.text));
  if (auto symbol = symbols.find(call.text);
      symbol != symbols.end() && !symbol->second.value)
    return applyRule(call, symbol->second);
  if (const ExternalFunction *function = externals.lookup(call.text))
    return callExternal(call, *function);
  if (auto reduction = Reduction::match(call);
      reduction && !isPlainExtremum(call)) {
    Operands results = visitReduction(call, *reduction, 1);
    return results.empty() ? Operand() : results[0];
  }
  if (const Function *function = findFunction(call.text))
    return function->kind == Kind::Bits ? callOnBits(call, *function)
                                        : callBuiltin(call, *function);
  if (call.text == "bitcast")
    return callBitcast(call);
  if (Generator::parse(call.text)) {
    Operands numbers = callGenerator(call, 1);
    return numbers.empty() ? Operand() : numbers[0];
  }
  if (Type dtype = parseDtype(builder.getContext(), call.text))
    return callCast(call, dtype);
  InFlightDiagnostic diagnostic = error(call);
  if (isBuiltIn(builder.getContext(), call.text)) {
    diagnostic << "'" << call.text << "' cannot take these arguments here";
    diagnostic.attachNote()
        << (call.text.ends_with("scan") ? "a scan reads 'scan(sum, i, x[i])'"
                                        : "a reduction reads 'sum(i, x[i])' or "
                                          "'reduce(sum, [i, j], x[i, j])'");
    return {};
  }
  diagnostic << "unknown function '" << call.text << "'";
  if (StringRef advice = adviseOn(call.text); !advice.empty()) {
    diagnostic.attachNote() << advice;
    return {};
  }
  SmallVector<StringRef> names = {"sum",  "product", "argmin", "argmax",
                                  "scan", "reduce",  "bitcast"};
  for (const auto &[name, symbol] : symbols)
    if (!symbol.value)
      names.push_back(name);
  llvm::sort(names);
  for (const Function &function : allFunctions())
    names.push_back(function.name);
  suggestNearest(diagnostic, call.text, names);
  return {};
}

Operand ExpressionBuilder::callCast(const Expr &call, Type dtype) {
  Operand operand =
      succeeded(checkArity(call, 1)) ? visit(call.operands[0]) : Operand();
  if (!operand)
    return {};
  if (!operand.value)
    return operand.literal.to(dtype);
  Value value = cast(operand, dtype);
  // A cast wraps in a subscript too, whose widening stops at an `index`.
  if (isInSubscript && dtype.isSignlessInteger(32) &&
      operand.type.isInteger() && dtypeSize(operand.type.dtype) >= 4)
    value = create<arith::IndexCastOp>(builder.getIndexType(), value);
  return {{dtype}, value};
}

Operand ExpressionBuilder::callExternal(const Expr &call,
                                        const ExternalFunction &function) {
  Operands arguments;
  if (failed(checkArity(call, function.parameters.size())) ||
      failed(visitAll(call.operands, arguments)))
    return {};
  SmallVector<Value> values;
  for (auto [argument, dtype] : llvm::zip(arguments, function.parameters))
    values.push_back(cast(argument, dtype));
  return result({function.result}, create<MathOp>(signless(function.result),
                                                  function.name, values, true));
}

Operand ExpressionBuilder::callBuiltin(const Expr &call,
                                       const Function &function) {
  Operands arguments;
  bool takesMany = isExtremum(call) && call.operands.size() > 2;
  if ((!takesMany && failed(checkArity(call, function.arity))) ||
      failed(visitAll(call.operands, arguments)))
    return {};
  if (function.kind != Kind::Numeric && function.kind != Kind::Part)
    return callOnFloats(call, function, arguments);
  Operand total = callOnAnyNumber(
      call, function, ArrayRef(arguments).take_front(function.arity));
  for (const Operand &next : llvm::drop_begin(arguments, function.arity))
    if (total)
      total = callOnAnyNumber(call, function, {total, next});
  return total;
}

Operand ExpressionBuilder::callOp(const Function &function, StringRef opName,
                                  SourceType type, ValueRange operands) {
  if (opName == MathOp::getOperationName()) {
    StringRef name = function.kind == Kind::Scaling ? "ldexp" : function.name;
    return result(type, create<MathOp>(type.dtype, name, operands, false));
  }
  Operation *op = builder.create(loc, builder.getStringAttr(opName), operands,
                                 signless(type.computingType()));
  if (function.isAlias)
    op->setDiscardableAttr(functionNameAttribute,
                           builder.getStringAttr(function.name));
  return result(type, op);
}

Operand ExpressionBuilder::callOnFloats(const Expr &call,
                                        const Function &function,
                                        ArrayRef<Operand> arguments) {
  Type i1 = builder.getI1Type(), i32 = builder.getI32Type();
  ArrayRef<Operand> floats =
      arguments.drop_back(function.kind == Kind::Scaling);
  auto types = llvm::map_to_vector<3>(
      floats, [](const Operand &argument) { return argument.type; });
  SourceType type = llvm::accumulate(types, types[0], promote);
  type.isWeak = givesWeakReal(types);
  type = toFloating(type);
  StringRef opName = type.isComplex() ? function.complexOp : function.realOp;
  if (opName.empty()) {
    error(call) << "'" << call.text << "' cannot take "
                << dtypeName(type.dtype);
    return {};
  }
  if (function.kind == Kind::Complex)
    type = promote(type, {builder.getF32Type(), type.isWeak});
  SmallVector<Value, 3> values;
  for (const Operand &argument : floats)
    values.push_back(cast(argument, type.dtype));

  switch (function.kind) {
  case Kind::Test:
    return {{i32}, callOp(function, opName, {i1}, values).value};
  case Kind::Relation:
    return {{i32},
            create<arith::CmpFOp>(*arith::symbolizeCmpFPredicate(opName),
                                  values[0], values[1])};
  case Kind::SignBit: {
    Value sign = create<math::CopySignOp>(constant(1, type.dtype), values[0]);
    return {{i32},
            create<arith::CmpFOp>(arith::CmpFPredicate::OLT, sign,
                                  constant(0, type.dtype))};
  }
  case Kind::Exponent:
    return callOp(function, opName, {i32}, values);
  case Kind::Rounding:
    return {{builder.getI64Type()},
            cast(callOp(function, opName, type, values), builder.getI64Type())};
  case Kind::Scaling:
    return callOp(function, opName, type, {values[0], cast(arguments[1], i32)});
  case Kind::Complex:
    return callOp(function, opName, {ComplexType::get(type.dtype), type.isWeak},
                  values);
  default:
    return callOp(function, opName, type, values);
  }
}

Operand ExpressionBuilder::callOnAnyNumber(const Expr &call,
                                           const Function &function,
                                           ArrayRef<Operand> arguments) {
  SourceType type = toNumeric(commonType(arguments.front(), arguments.back()));
  Type dtype = type.computingType();
  StringRef opName = dtype.isUnsignedInteger() ? function.unsignedOp
                     : type.isInteger()        ? function.signedOp
                     : type.isComplex()        ? function.complexOp
                                               : function.realOp;
  if (opName.empty()) {
    error(call) << "'" << call.text << "' cannot take "
                << dtypeName(type.dtype);
    return {};
  }
  if (opName == "=")
    return arguments[0];
  if (opName == "0")
    return Literal{type};
  SmallVector<Value, 2> values;
  for (const Operand &argument : arguments)
    values.push_back(cast(argument, dtype));
  if (function.kind == Kind::Part && type.isComplex())
    type.dtype = llvm::cast<ComplexType>(type.dtype).getElementType();
  return callOp(function, opName, type, values);
}

} // namespace mlir::loopy::knl

// Builds the functions that work on bits: counts, `mul_hi`, `bitcast` and the
// random generators.

#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Generators.h"
#include "LoopyDialect/Language/ExpressionBuilder.h"
#include "LoopyDialect/Language/Functions.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::loopy::knl {

Operand ExpressionBuilder::callOnBits(const Expr &call,
                                      const Function &function) {
  // The width matters, so a subscript must not widen the arguments.
  llvm::SaveAndRestore outside(isInSubscript, false);
  Operands arguments;
  if (failed(checkArity(call, function.arity)) ||
      failed(visitAll(call.operands, arguments)))
    return {};
  SourceType type = {
      toNumeric(commonType(arguments[0], arguments.back())).dtype};
  if (!type.isInteger()) {
    error(call) << "'" << call.text << "' cannot take "
                << dtypeName(type.dtype);
    return {};
  }
  auto values = llvm::map_to_vector<2>(arguments, [&](const Operand &argument) {
    return cast(argument, type.dtype);
  });
  if (function.arity == 1)
    return callOp(function, function.signedOp, type, values);
  return result(type, create<MathOp>(signless(type.dtype),
                                     type.dtype.isUnsignedInteger() ? "umul_hi"
                                                                    : "mul_hi",
                                     values, false));
}

Operand ExpressionBuilder::callBitcast(const Expr &call) {
  if (failed(checkArity(call, 2)))
    return {};
  const Expr &name = call.operands[0];
  Type dtype = name.is(Expr::Kind::Name)
                   ? parseDtype(builder.getContext(), name.text)
                   : Type();
  if (!dtype) {
    error(name) << "expected a type, as in 'bitcast(uint32, x)'";
    return {};
  }
  llvm::SaveAndRestore outside(isInSubscript, false);
  Operand operand = visit(call.operands[1]);
  if (!operand)
    return {};
  Type from = operand.type.dtype;
  // A literal takes the width that is asked for.
  if (operand.type.isWeak && dtype.isIntOrFloat() && !dtype.isInteger(1)) {
    unsigned bits = dtype.getIntOrFloatBitWidth();
    if (operand.type.isInteger())
      from = builder.getIntegerType(bits);
    else if (isa<FloatType>(from) && bits == 32)
      from = builder.getF32Type();
  }
  if (!from.isIntOrFloat() || !dtype.isIntOrFloat() || from.isInteger(1) ||
      from.getIntOrFloatBitWidth() != dtype.getIntOrFloatBitWidth()) {
    error(call)
        << "'bitcast' needs two integer or real types of one width, not "
        << dtypeName(from) << " and " << dtypeName(dtype);
    return {};
  }
  Value value = cast(operand, from);
  if (value.getType() == signless(dtype))
    return {{dtype}, value};
  if (isa<FloatType>(from) && isa<FloatType>(dtype))
    value = create<arith::BitcastOp>(builder.getI16Type(), value);
  return result({dtype}, create<arith::BitcastOp>(signless(dtype), value));
}

ExpressionBuilder::Operands ExpressionBuilder::callGenerator(const Expr &call,
                                                             unsigned count) {
  Generator generator = *Generator::parse(call.text);
  FunctionType type = generator.getType(builder.getContext());
  if (call.operands.size() != type.getNumInputs()) {
    error(call) << "'" << call.text << "' takes " << generator.words
                << " words of a counter and " << generator.getKeyWords()
                << " of a key, not " << call.operands.size() << " arguments";
    return {};
  }
  if (count > type.getNumResults()) {
    error(call) << "'" << call.text << "' gives " << generator.words
                << " numbers and " << generator.words
                << " words of the next counter, not " << count << " values";
    return {};
  }
  llvm::SaveAndRestore outside(isInSubscript, false);
  Type word = builder.getIntegerType(generator.bits, /*isSigned=*/false);
  SmallVector<Value> words;
  for (const Expr &argument : call.operands) {
    Operand operand = visit(argument);
    if (!operand)
      return {};
    if (!operand.type.isInteger()) {
      error(argument) << "a counter or a key must be an integer, not "
                      << dtypeName(operand.type.dtype);
      return {};
    }
    words.push_back(cast(operand, word));
  }
  auto random = create<RandomOp>(type.getResults(), call.text, words);
  Operands numbers;
  for (Value number : random.getResults().take_front(count))
    numbers.emplace_back(SourceType{dtypeOf(number)}, number);
  return numbers;
}

} // namespace mlir::loopy::knl

// Translates scalar `arith` and `math` operations and library calls.

#include "Arithmetic.h"

#include "LoopyDialect/Conversion/Lowering.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringSwitch.h"

namespace mlir::loopy::source {
namespace {

/// Translates one operation, by its name without the dialect.
class Translator {
public:
  Translator(Language &language, Operation *op, ArrayRef<Expr> operands)
      : language(language), op(op), name(op->getName().stripDialect()),
        operands(operands), type(getOperandType(0)),
        resultType(getElementTypeOrSelf(op->getResult(0))) {}

  std::optional<Expr> translate();

private:
  Type getOperandType(unsigned i) const {
    return getElementTypeOrSelf(op->getOperand(i));
  }
  Expr getSigned(unsigned i) {
    return language.toSigned(operands[i], getOperandType(i));
  }
  Expr getUnsigned(unsigned i) {
    return language.toUnsigned(operands[i], getOperandType(i));
  }
  SmallVector<Expr> getAllSigned();
  Type getComputedType() const;
  Expr asUnsignedResult(const Expr &value) const;
  Expr asFloatResult(const Expr &value) const;

  std::optional<Expr> translateLogic();
  std::optional<Expr> translateInteger();
  std::optional<Expr> translateFloat();
  Expr translateCast();
  Expr translateCastToFloat();
  Expr translateBitcast();
  Expr translateWrapping(StringRef symbol);
  Expr translateBitwise(StringRef symbol);
  Expr translateComparison(arith::CmpIPredicate predicate);
  Expr translateComparison(arith::CmpFPredicate predicate);

  Language &language;
  Operation *op;
  StringRef name;
  ArrayRef<Expr> operands;
  Type type, resultType;
};

/// Returns the C operator of an operation or a predicate, if it has one.
StringRef getSymbol(StringRef name) {
  return llvm::StringSwitch<StringRef>(name)
      .Cases({"addi", "addf"}, "+")
      .Cases({"subi", "subf"}, "-")
      .Cases({"muli", "mulf"}, "*")
      .Cases({"divsi", "divui", "divf"}, "/")
      .Cases({"remsi", "remui"}, "%")
      .Case("andi", "&")
      .Case("ori", "|")
      .Case("xori", "^")
      .Case("eq", "==")
      .Case("ne", "!=")
      .Case("lt", "<")
      .Case("le", "<=")
      .Case("gt", ">")
      .Case("ge", ">=")
      .Default("");
}

} // namespace

SmallVector<Expr> Translator::getAllSigned() {
  SmallVector<Expr> values;
  for (unsigned i = 0; i < operands.size(); ++i)
    values.push_back(getSigned(i));
  return values;
}

/// Returns the type that C computes the operation in.
Type Translator::getComputedType() const {
  return isHalf(type) ? Float32Type::get(op->getContext()) : type;
}

Expr Translator::asUnsignedResult(const Expr &value) const {
  return value.as(getWidth(resultType) < 32 ? Form::Unsigned : Form::Wrapped);
}

Expr Translator::asFloatResult(const Expr &value) const {
  return value.as(isHalf(resultType) ? Form::Unrounded : Form::Exact);
}

std::optional<Expr> Translator::translateLogic() {
  if (name == "andi" || name == "ori")
    return makeBinary(operands[0], name == "andi" ? "&&" : "||", operands[1]);
  if (name != "xori")
    return std::nullopt;
  if (operands[1].text == "true")
    return makeUnary("!", operands[0]);
  return makeBinary(operands[0], "!=", operands[1]);
}

/// Signed overflow is undefined in C, so the operation is made unsigned. One
/// unsigned operand is enough for that.
Expr Translator::translateWrapping(StringRef symbol) {
  auto flags = cast<arith::ArithIntegerOverflowFlagsInterface>(op);
  if (type.isIndex() || flags.hasNoSignedWrap())
    return translateSigned(language, type, operands[0], symbol, operands[1]);
  Expr lhs = operands[0], rhs = operands[1];
  if (lhs.form != Form::Wrapped && rhs.form != Form::Wrapped) {
    Expr &converted = rhs.integer.value_or(-1) >= 0 ? rhs : lhs;
    converted = language.toWrapped(converted, type);
  } else if (rhs.integer.value_or(0) < INT16_MIN && symbol == "*") {
    // Such a factor is a large unsigned one, as in a hash.
    rhs = language.toWrapped(rhs, type);
  }
  return makeBinary(lhs, symbol, rhs).as(Form::Wrapped);
}

Expr Translator::translateBitwise(StringRef symbol) {
  bool isWrapped =
      operands[0].form == Form::Wrapped || operands[1].form == Form::Wrapped;
  Expr lhs = isWrapped ? operands[0] : getSigned(0);
  Expr rhs = isWrapped ? operands[1] : getSigned(1);
  if (symbol == "^" && rhs.integer == -1)
    return makeUnary("~", lhs).as(lhs.form);
  Form form = lhs.form == rhs.form ? lhs.form : Form::Exact;
  return makeBinary(lhs, symbol, rhs).as(isWrapped ? Form::Wrapped : form);
}

Expr Translator::translateComparison(arith::CmpIPredicate predicate) {
  StringRef word = arith::stringifyCmpIPredicate(predicate);
  StringRef symbol = getSymbol(word.take_back(2));
  bool isEquality = word.size() == 2;
  bool prefersUnsigned = llvm::all_of(operands, [](const Expr &operand) {
    return operand.form == Form::Unsigned || operand.form == Form::Wrapped;
  });
  if (word.front() == 'u' || (isEquality && prefersUnsigned))
    return makeBinary(getUnsigned(0), symbol, getUnsigned(1));
  // As a signed number, `true` is -1.
  if (type.isInteger(1) && !isEquality)
    return makeBinary(operands[1], symbol, operands[0]);
  return makeBinary(getSigned(0), symbol, getSigned(1));
}

std::optional<Expr> Translator::translateInteger() {
  StringRef symbol = getSymbol(name);
  if (name == "addi" || name == "subi" || name == "muli")
    return translateWrapping(symbol);
  if (name == "andi" || name == "ori" || name == "xori")
    return translateBitwise(symbol);
  if (name == "divsi" || name == "remsi")
    return translateSigned(language, type, operands[0], symbol, operands[1]);
  if (name == "divui" || name == "remui")
    return asUnsignedResult(makeBinary(getUnsigned(0), symbol, getUnsigned(1)));
  if (name == "shli")
    return makeBinary(language.toWrapped(operands[0], type), "<<", getSigned(1))
        .as(Form::Wrapped);
  if (name == "shrsi")
    return makeBinary(language.toExact(operands[0], type), ">>", getSigned(1));
  if (name == "shrui")
    return asUnsignedResult(makeBinary(getUnsigned(0), ">>", getSigned(1)));

  StringRef helper = llvm::StringSwitch<StringRef>(name)
                         .Cases({"minsi", "minui"}, "min")
                         .Cases({"maxsi", "maxui"}, "max")
                         .Cases({"ceildivsi", "ceildivui"}, "ceil_div")
                         .Case("floordivsi", "floor_div")
                         .Case("absi", "abs")
                         .Case("ctpop", "count_ones")
                         .Case("ctlz", "leading_zeros")
                         .Case("ipowi", "int_pow")
                         .Default("");
  if (helper.empty())
    return std::nullopt;
  if (!name.ends_with("ui"))
    return language.callHelper(helper, type, getAllSigned());
  Type unsignedType =
      IntegerType::get(op->getContext(), getWidth(type), IntegerType::Unsigned);
  return asUnsignedResult(language.callHelper(helper, unsignedType, operands));
}

Expr Translator::translateComparison(arith::CmpFPredicate predicate) {
  using arith::CmpFPredicate;
  if (predicate == CmpFPredicate::AlwaysTrue ||
      predicate == CmpFPredicate::AlwaysFalse)
    return makeAtom(arith::stringifyCmpFPredicate(predicate));
  // C has one predicate of each pair of opposites.
  auto spell = [&](CmpFPredicate direct) -> std::optional<Expr> {
    StringRef word = arith::stringifyCmpFPredicate(direct);
    if (word == "one" || word == "uno")
      return language.callHelper(word == "one" ? "less_or_greater"
                                               : "unordered",
                                 getComputedType(), getAllSigned());
    if (word == "une" || (word.front() == 'o' && word != "ord"))
      return makeBinary(getSigned(0), getSymbol(word.drop_front()),
                        getSigned(1));
    return std::nullopt;
  };
  if (std::optional<Expr> direct = spell(predicate))
    return *direct;
  auto opposite = llvm::StringSwitch<CmpFPredicate>(
                      arith::stringifyCmpFPredicate(predicate))
                      .Case("ueq", CmpFPredicate::ONE)
                      .Case("ugt", CmpFPredicate::OLE)
                      .Case("uge", CmpFPredicate::OLT)
                      .Case("ult", CmpFPredicate::OGE)
                      .Case("ule", CmpFPredicate::OGT)
                      .Default(CmpFPredicate::UNO);
  return makeUnary("!", spell(opposite).value_or(Expr()));
}

std::optional<Expr> Translator::translateFloat() {
  Type computedType = getComputedType();
  if (name == "mulf" && language.is(SourceLanguage::CUDA) &&
      language.roundsProducts() && !mayFuse(op))
    return asFloatResult(
        makeCall(type.isF64() ? "__dmul_rn" : "__fmul_rn", getAllSigned()));
  if (StringRef symbol = getSymbol(name); !symbol.empty())
    return asFloatResult(makeBinary(getSigned(0), symbol, getSigned(1)));
  if (name == "negf")
    return makeUnary("-", operands[0]).as(operands[0].form);
  if (name == "minimumf" || name == "maximumf")
    return language.callHelper(name.drop_back(), computedType, getAllSigned());
  if (name == "fpowi")
    return asFloatResult(
        language.callHelper("pow_by_int", computedType, getAllSigned()));
  if (name == "rsqrt" && !language.isCudaOrHip() &&
      !language.is(SourceLanguage::OpenCL))
    return asFloatResult(
        makeBinary(language.getLiteral(FloatAttr::get(computedType, 1)), "/",
                   language.callMath("sqrt", computedType, getSigned(0))));

  auto call = dyn_cast<func::CallOp>(op);
  StringRef stem =
      getMathFunctionStem(call ? call.getCallee()
                               : llvm::StringSwitch<StringRef>(name)
                                     .Case("absf", "fabs")
                                     .Case("maxnumf", "fmax")
                                     .Case("minnumf", "fmin")
                                     .Case("remf", "fmod")
                                     .Case("roundeven", "rint")
                                     .Default(name));
  if (stem.empty() && call)
    stem = getBesselFunctionStem(call.getCallee());
  if (stem.empty())
    return std::nullopt;
  Expr result = language.callMath(stem, computedType, getAllSigned());
  // A test such as `isinf` may give any number other than 0 for true.
  if (resultType.isInteger(1))
    return makeBinary(result, "!=", makeAtom("0"));
  return asFloatResult(result);
}

Expr Translator::translateBitcast() {
  Expr bits = operands[0];
  if (isHalf(type))
    bits = language.toStorage(bits, type).as(Form::Unsigned);
  else if (isa<FloatType>(type))
    bits = language.callHelper("to_bits", type, bits).as(Form::Wrapped);
  if (isHalf(resultType))
    return language.fromStorage(bits, resultType);
  if (isa<FloatType>(resultType))
    return language.callHelper("from_bits", resultType, bits);
  return bits;
}

Expr Translator::translateCastToFloat() {
  Expr value = name == "uitofp" ? getUnsigned(0) : getSigned(0);
  if (name == "sitofp" && type.isInteger(1))
    value = makeUnary("-", makeCast("int", value));
  if (!isHalf(resultType)) {
    bool isSameInC = isHalf(type) && resultType.isF32();
    return isSameInC ? value
                     : makeCast(language.getValueType(resultType), value);
  }
  // Rounding to `float` first could round a tie the wrong way.
  bool mayRoundTwice =
      type.isF64() ||
      (resultType.isBF16() && type.isInteger() && getWidth(type) > 16);
  if (mayRoundTwice)
    value = language.callHelper("round_to_odd",
                                Float64Type::get(op->getContext()), value);
  else if (type.isInteger())
    value = makeCast("float", value);
  return value.as(Form::Unrounded);
}

Expr Translator::translateCast() {
  if (name == "bitcast")
    return translateBitcast();
  if (isa<FloatType>(resultType))
    return translateCastToFloat();
  unsigned from = getWidth(type), to = getWidth(resultType);
  StringRef signedType = language.getIntegerType(to, /*isUnsigned=*/false);
  if (to == 1) {
    Expr integer =
        isa<FloatType>(type) ? makeCast(signedType, getSigned(0)) : operands[0];
    return makeBinary(makeBinary(integer, "&", makeAtom("1")),
                      "!=", makeAtom("0"));
  }
  if (name == "fptoui")
    return asUnsignedResult(makeCast(
        language.getIntegerType(to, /*isUnsigned=*/true), getSigned(0)));
  if (name == "fptosi")
    return makeCast(signedType, getSigned(0));
  if (to < from)
    return makeCast(signedType, operands[0]);
  if (to == from)
    return operands[0];

  Form widened = to == 64 ? Form::Narrow : Form::Exact;
  if (name == "extui" || name == "index_castui")
    return from == 32 ? makeCast(signedType, getUnsigned(0))
                      : getUnsigned(0).as(widened);
  if (from == 1)
    return makeUnary("-", makeCast(signedType, operands[0]));
  return getSigned(0).as(widened);
}

std::optional<Expr> Translator::translate() {
  if (isa<arith::SelectOp>(op))
    return translateSelect(language, resultType, operands[0], operands[1],
                           operands[2]);
  if (auto comparison = dyn_cast<arith::CmpIOp>(op))
    return translateComparison(comparison.getPredicate());
  if (auto comparison = dyn_cast<arith::CmpFOp>(op))
    return translateComparison(comparison.getPredicate());
  if (isa<CastOpInterface>(op) && operands.size() == 1)
    return translateCast();
  if (isa<FloatType>(type))
    return translateFloat();
  return type.isInteger(1) ? translateLogic() : translateInteger();
}

std::optional<Expr> translateElementwise(Language &language, Operation *op,
                                         ArrayRef<Expr> operands) {
  if (operands.empty() || op->getNumResults() != 1)
    return std::nullopt;
  return Translator(language, op, operands).translate();
}

Expr translateSigned(Language &language, Type type, const Expr &left,
                     StringRef symbol, const Expr &right) {
  Expr lhs = language.toSigned(left, type),
       rhs = language.toSigned(right, type);
  if (symbol == "+" && rhs.integer && *rhs.integer < 0 &&
      *rhs.integer > INT32_MIN) {
    symbol = "-";
    rhs = makeAtom(Twine(-*rhs.integer), rhs.form);
  }
  if (lhs.form == Form::Narrow && rhs.form == Form::Narrow) {
    Expr &widened = lhs.integer ? rhs : lhs;
    widened = language.toExact(widened, type);
  }
  return makeBinary(lhs, symbol, rhs);
}

Expr translateSelect(Language &language, Type type, const Expr &condition,
                     const Expr &lhs, const Expr &rhs) {
  if (lhs.form == rhs.form)
    return makeConditional(condition, lhs, rhs).as(lhs.form);
  Expr first = language.toSigned(lhs, type);
  Expr second = language.toSigned(rhs, type);
  return makeConditional(condition, first, second);
}

} // namespace mlir::loopy::source

// Which type an operation on two types has.

#include "LoopyDialect/Language/Types.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::loopy::knl {

/// `bool`, integers, floats and complex numbers, in this order.
static int kindOf(SourceType type) {
  return type.isBool() ? 0 : type.isInteger() ? 1 : type.isComplex() ? 3 : 2;
}

static Type promoteIntegers(Type a, Type b) {
  unsigned aWidth = a.getIntOrFloatBitWidth();
  unsigned bWidth = b.getIntOrFloatBitWidth();
  if (a.isUnsignedInteger() == b.isUnsignedInteger())
    return aWidth < bWidth ? b : a;
  if (!a.isUnsignedInteger())
    return promoteIntegers(b, a);
  if (aWidth == 64)
    return Float64Type::get(a.getContext());
  return IntegerType::get(a.getContext(), std::max(2 * aWidth, bWidth));
}

/// The width of the narrowest float that NumPy lets hold `dtype`.
static unsigned floatWidth(Type dtype) {
  if (auto complex = dyn_cast<ComplexType>(dtype))
    dtype = complex.getElementType();
  unsigned width = dtype.getIntOrFloatBitWidth();
  return isa<FloatType>(dtype) ? width : std::min(2 * width, 64U);
}

/// Promotes two different strong types, of which `b` is of the higher kind.
static Type promoteStrong(SourceType a, SourceType b) {
  if (a.isBool() || (a.dtype.isSignlessInteger(32) && b.dtype.isF32()))
    return b.dtype;
  if (b.isInteger())
    return promoteIntegers(a.dtype, b.dtype);
  unsigned width = std::max(floatWidth(a.dtype), floatWidth(b.dtype));
  if (width == 16 && a.isInteger())
    return b.dtype;
  Builder builder(a.dtype.getContext());
  Type real = width == 64 ? builder.getF64Type() : builder.getF32Type();
  return b.isComplex() ? ComplexType::get(real) : real;
}

SourceType promote(SourceType a, SourceType b) {
  bool isWeak = a.isWeak && b.isWeak;
  if (a.dtype == b.dtype)
    return {a.dtype, isWeak};
  if (kindOf(a) > kindOf(b))
    std::swap(a, b);
  if (a.isWeak == b.isWeak)
    return {promoteStrong(a, b), isWeak};
  if (a.isWeak || kindOf(a) == kindOf(b))
    return {a.isWeak ? b.dtype : a.dtype};
  // A weak operand of a higher kind gives its kind, and the other the width.
  if (a.isInteger() || a.dtype.isF64())
    return {b.dtype};
  return {ComplexType::get(Float32Type::get(a.dtype.getContext()))};
}

SourceType toNumeric(SourceType type) {
  if (type.isBool())
    type.dtype = IntegerType::get(type.dtype.getContext(), 32);
  return type;
}

SourceType toFloating(SourceType type) {
  if (!type.isInteger())
    return type;
  Builder builder(type.dtype.getContext());
  return type.isWeak ? SourceType{builder.getF64Type(), true}
                     : promote(type, {builder.getF32Type()});
}

SourceType operandType(Operator op, SourceType common) {
  Precedence level = precedenceOf(op);
  if (op == Operator::Divide && common.isInteger())
    return {Float64Type::get(common.dtype.getContext()), common.isWeak};
  bool keepsBool = level <= Precedence::BitAnd || op == Operator::Invert;
  return keepsBool ? common : toNumeric(common);
}

static DomainOp findDomain(Value iname) {
  for (OpOperand &use : iname.getUses())
    if (auto domain = dyn_cast<DomainOp>(use.getOwner());
        domain && use.getOperandNumber() < domain.getInames().size())
      return domain;
  return {};
}

static bool needsWideInames(DomainOp domain) {
  for (Value parameter : domain.getParameters())
    if (asVariable(parameter).getDtype().isInteger(64))
      return true;
  for (StringRef text = domain.getSet().getText(); !text.empty();) {
    text = text.drop_until(llvm::isAlnum);
    StringRef digits = text.take_while(llvm::isDigit);
    if (int32_t value; !digits.empty() && digits.getAsInteger(10, value))
      return true;
    text = text.drop_while([](char c) { return llvm::isAlnum(c) || c == '_'; });
  }
  return false;
}

Type InameTypes::lookup(Value iname) {
  Type &type = known[iname];
  if (type)
    return type;
  llvm::SmallSetVector<Value, 8> related;
  related.insert(iname);
  bool isWide = false;
  for (size_t i = 0; i < related.size() && !isWide; ++i)
    if (DomainOp domain = findDomain(related[i])) {
      isWide = needsWideInames(domain);
      related.insert_range(domain.getOuter());
    }
  return type = IntegerType::get(iname.getContext(), isWide ? 64 : 32);
}

} // namespace mlir::loopy::knl

// Which type an operation on two types has.

#include "LoopyDialect/Language/Types.h"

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

static SourceType promoteDtypes(SourceType a, SourceType b) {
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

static Origin originOf(SourceType type) {
  return type.isWeak || type.isBool() ? std::max(type.origin, Origin::Known)
                                      : type.origin;
}

SourceType promote(SourceType a, SourceType b) {
  SourceType type = promoteDtypes(a, b);
  if (!type.isInteger() || type.isBool() || type.dtype.isUnsignedInteger(64))
    return type;
  if (originOf(a) != Origin::Data && originOf(b) != Origin::Data)
    type.origin = std::max(originOf(a), originOf(b));
  else if ((a.isExact() || b.isExact()) && type.dtype.isSignlessInteger(32))
    type.origin = Origin::Exact;
  return type;
}

SourceType toNumeric(SourceType type) {
  if (!type.isBool())
    return type;
  return {IntegerType::get(type.dtype.getContext(), 32), type.isWeak,
          Origin::Known};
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

Origin resultOrigin(Operator op, SourceType type, SourceType right) {
  using O = Operator;
  if (!type.comesFromSize())
    return type.origin;
  if (op == O::Modulo && originOf(right) != Origin::Data && !right.isExact())
    return Origin::Size;
  return llvm::is_contained({O::Add, O::Subtract, O::Multiply, O::Negate,
                             O::Power, O::ShiftLeft, O::BitXor},
                            op)
             ? Origin::Exact
             : type.origin;
}

bool givesWeakReal(ArrayRef<SourceType> arguments) {
  return llvm::all_of(arguments, [](SourceType type) {
    return type.isWeak || type.comesFromSize();
  });
}

SourceType typeOfLoad(VariableOp variable) {
  SourceType type = {variable.getDtype()};
  if (!variable.isScalarArgument() || !type.isInteger() || type.isBool() ||
      type.dtype.isUnsignedInteger(64))
    return type;
  bool isSize = (type.dtype.isSignlessInteger() && !type.isNarrow()) ||
                llvm::any_of(variable->getUsers(),
                             llvm::IsaPred<DomainOp, AssumeOp, VariableOp>);
  type.origin = isSize ? Origin::Size : Origin::Known;
  return type;
}

} // namespace mlir::loopy::knl

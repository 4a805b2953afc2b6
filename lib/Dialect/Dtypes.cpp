// The element types of variables, and conversions between them.

#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Loopy.h"
#include "llvm/ADT/StringSwitch.h"

namespace mlir::loopy {

static constexpr StringLiteral unsignedMark = "loopy.unsigned";

Type parseDtype(MLIRContext *context, StringRef name) {
  Builder builder(context);
  for (unsigned width : {8, 16, 32, 64})
    for (Type type : {builder.getIntegerType(width),
                      builder.getIntegerType(width, /*isSigned=*/false)})
      if (name == dtypeName(type))
        return type;
  return llvm::StringSwitch<Type>(name)
      .Case("bool", builder.getI1Type())
      .Case("float16", builder.getF16Type())
      .Case("bfloat16", builder.getBF16Type())
      .Case("float32", builder.getF32Type())
      .Case("float64", builder.getF64Type())
      .Case("complex64", ComplexType::get(builder.getF32Type()))
      .Case("complex128", ComplexType::get(builder.getF64Type()))
      .Default(Type());
}

StringRef dtypeName(Type dtype) {
  if (auto integer = dyn_cast<IntegerType>(dtype)) {
    StringRef name = integer.getWidth() == 8    ? "uint8"
                     : integer.getWidth() == 16 ? "uint16"
                     : integer.getWidth() == 32 ? "uint32"
                     : integer.getWidth() == 64 ? "uint64"
                                                : "";
    if (integer.isSignless())
      return integer.getWidth() == 1 ? "bool" : name.substr(1);
    return integer.isUnsigned() ? name : "";
  }
  if (auto complex = dyn_cast<ComplexType>(dtype))
    return complex.getElementType().isF32()   ? "complex64"
           : complex.getElementType().isF64() ? "complex128"
                                              : "";
  return dtype.isF64()     ? "float64"
         : dtype.isF32()   ? "float32"
         : dtype.isIndex() ? "int32"
         : dtype.isF16()   ? "float16"
         : dtype.isBF16()  ? "bfloat16"
                           : "";
}

unsigned dtypeSize(Type dtype) {
  if (auto complex = dyn_cast<ComplexType>(dtype))
    return 2 * dtypeSize(complex.getElementType());
  return dtype.isIndex() ? 8
                         : llvm::divideCeil(dtype.getIntOrFloatBitWidth(), 8);
}

Type signless(Type dtype) {
  if (!dtype.isUnsignedInteger())
    return dtype;
  return IntegerType::get(dtype.getContext(), dtype.getIntOrFloatBitWidth());
}

void markUnsigned(Operation *op) {
  op->setDiscardableAttr(unsignedMark, UnitAttr::get(op->getContext()));
}

Type dtypeOf(Value value) {
  Operation *op = value.getDefiningOp();
  auto integer = dyn_cast<IntegerType>(value.getType());
  if (!op || !integer || integer.getWidth() == 1)
    return value.getType();
  if (auto load = dyn_cast<LoadOp>(op))
    return load.getVariableOp().getDtype();
  unsigned position = cast<OpResult>(value).getResultNumber();
  auto collective = dyn_cast<CollectiveOpInterface>(op);
  if (collective)
    position %= collective.getTerms().size();
  if (collective && !collective.getDefinition().empty()) {
    ValueRange combined =
        collective.getDefinition()[0].front().back().getOperands();
    return position < combined.size() ? dtypeOf(combined[position]) : integer;
  }
  if (op->getDiscardableAttr(unsignedMark) || isa<RandomOp>(op) ||
      (collective && collective.getIsUnsigned() && position == 0))
    return IntegerType::get(op->getContext(), integer.getWidth(),
                            IntegerType::Unsigned);
  return integer;
}

Value buildConstant(OpBuilder &builder, Location loc, Type type,
                    int64_t value) {
  if (auto complex = dyn_cast<ComplexType>(type)) {
    Type part = complex.getElementType();
    return complex::ConstantOp::create(
        builder, loc, type,
        builder.getArrayAttr({builder.getFloatAttr(part, double(value)),
                              builder.getFloatAttr(part, 0)}));
  }
  if (isa<FloatType>(type))
    return arith::ConstantOp::create(builder, loc,
                                     builder.getFloatAttr(type, double(value)));
  unsigned width = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  return arith::ConstantOp::create(
      builder, loc,
      builder.getIntegerAttr(type, APInt(64, value, true).trunc(width)));
}

static Value isNonZero(OpBuilder &builder, Location loc, Value value) {
  Value zero = buildConstant(builder, loc, value.getType(), 0);
  if (isa<ComplexType>(value.getType()))
    return complex::NotEqualOp::create(builder, loc, value, zero);
  if (isa<FloatType>(value.getType()))
    return arith::CmpFOp::create(builder, loc, arith::CmpFPredicate::UNE, value,
                                 zero);
  return arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::ne, value,
                               zero);
}

static Value convertComplex(OpBuilder &builder, Location loc, Value value,
                            Type from, Type to) {
  auto source = dyn_cast<ComplexType>(from), target = dyn_cast<ComplexType>(to);
  Type part = source ? source.getElementType() : from;
  Value real = source ? complex::ReOp::create(builder, loc, value) : value;
  if (!target)
    return convert(builder, loc, real, part, to);
  Type wanted = target.getElementType();
  real = convert(builder, loc, real, part, wanted);
  Value imaginary =
      source ? convert(builder, loc, complex::ImOp::create(builder, loc, value),
                       part, wanted)
             : buildConstant(builder, loc, wanted, 0);
  return complex::CreateOp::create(builder, loc, to, real, imaginary);
}

static Value convertReal(OpBuilder &builder, Location loc, Value value,
                         Type from, Type to) {
  Type type = signless(to);
  bool zeroExtends = from.isUnsignedInteger() || from.isInteger(1);
  auto either = [&](bool first, auto a, auto b) -> Value {
    if (first)
      return decltype(a)::create(builder, loc, type, value);
    return decltype(b)::create(builder, loc, type, value);
  };
  if (from.isIndex() || to.isIndex()) {
    if (from.isIntOrIndex() && to.isIntOrIndex())
      return either(zeroExtends, arith::IndexCastUIOp(), arith::IndexCastOp());
    Type wide = builder.getI64Type();
    return convert(builder, loc, convert(builder, loc, value, from, wide), wide,
                   to);
  }
  unsigned fromWidth = from.getIntOrFloatBitWidth();
  unsigned toWidth = to.getIntOrFloatBitWidth();
  if (isa<FloatType>(from) && isa<FloatType>(to)) {
    if (fromWidth != toWidth)
      return either(fromWidth < toWidth, arith::ExtFOp(), arith::TruncFOp());
    Type wide = builder.getF32Type();
    return convert(builder, loc, convert(builder, loc, value, from, wide), wide,
                   to);
  }
  if (isa<FloatType>(to))
    return either(zeroExtends, arith::UIToFPOp(), arith::SIToFPOp());
  if (isa<FloatType>(from))
    return either(to.isUnsignedInteger(), arith::FPToUIOp(), arith::FPToSIOp());
  if (fromWidth > toWidth)
    return arith::TruncIOp::create(builder, loc, type, value);
  return either(zeroExtends, arith::ExtUIOp(), arith::ExtSIOp());
}

Value convert(OpBuilder &builder, Location loc, Value value, Type from,
              Type to) {
  if (signless(from) == signless(to))
    return value;
  if (to.isInteger(1))
    return isNonZero(builder, loc, value);
  if (isa<ComplexType>(from) || isa<ComplexType>(to))
    return convertComplex(builder, loc, value, from, to);
  Value result = convertReal(builder, loc, value, from, to);
  if (to.isUnsignedInteger())
    markUnsigned(result.getDefiningOp());
  return result;
}

} // namespace mlir::loopy

// Counts of bits, and the upper half of a product.

#include "Bits.h"

namespace mlir::loopy {

using namespace arith;

Value buildBitCount(Arithmetic &math, Value value, bool countsOnes) {
  Type type = value.getType(), word = math.builder.getI32Type();
  unsigned bits = type.getIntOrFloatBitWidth();
  if (bits >= 32)
    return countsOnes ? math.make<math::CtPopOp>(value)
                      : math.make<math::CountLeadingZerosOp>(value);
  Value count =
      buildBitCount(math, math.make<ExtUIOp>(word, value), countsOnes);
  if (!countsOnes)
    count = math.sub(count, math.constant(word, 32 - bits));
  return math.make<TruncIOp>(type, count);
}

Value buildHighProduct(Arithmetic &math, Value a, Value b, bool isUnsigned) {
  Type type = a.getType();
  unsigned bits = type.getIntOrFloatBitWidth();
  auto above = [&](Value value, unsigned low) {
    return math.make<ShRUIOp>(value, math.constant(value.getType(), low));
  };
  if (bits < 64) {
    Type wide = math.builder.getIntegerType(bits < 32 ? 32 : 64);
    auto extend = [&](Value value) {
      return isUnsigned ? math.make<ExtUIOp>(wide, value)
                        : math.make<ExtSIOp>(wide, value);
    };
    Value first = extend(a);
    return math.make<TruncIOp>(
        type, above(math.make<MulIOp>(first, extend(b)), bits));
  }

  // Long multiplication, in digits of 32 bits.
  Value mask = math.constant(type, UINT32_MAX);
  Value aLow = math.make<AndIOp>(a, mask), aHigh = above(a, 32);
  Value bLow = math.make<AndIOp>(b, mask), bHigh = above(b, 32);
  auto multiplyAdd = [&](Value x, Value y, Value addend) {
    return math.make<AddIOp>(math.make<MulIOp>(x, y), addend);
  };
  Value first =
      multiplyAdd(aHigh, bLow, above(math.make<MulIOp>(aLow, bLow), 32));
  Value second = multiplyAdd(aLow, bHigh, math.make<AndIOp>(first, mask));
  Value high = multiplyAdd(aHigh, bHigh, above(first, 32));
  high = math.make<AddIOp>(high, above(second, 32));
  if (isUnsigned)
    return high;
  // A negative factor was taken for 2^64 more than it is.
  for (auto [factor, other] : {std::pair(a, b), {b, a}}) {
    Value sign = math.make<ShRSIOp>(factor, math.constant(type, 63));
    high = math.make<SubIOp>(high, math.make<AndIOp>(sign, other));
  }
  return high;
}

} // namespace mlir::loopy

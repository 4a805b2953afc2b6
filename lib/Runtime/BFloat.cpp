// The conversions to bfloat16 that LLVM calls and libgcc lacks before GCC 13.
// Their result is the low half of a floating-point register.

#include <cmath>
#include <cstdint>
#include <cstring>

template <typename To, typename From>
static To bitCast(From value) {
  To result;
  std::memcpy(&result, &value, sizeof(result));
  return result;
}

extern "C" float __truncsfbf2(float value) {
  auto bits = bitCast<uint32_t>(value);
  constexpr uint32_t quietBit = 0x400000;
  uint32_t belowHalfOrTie = 0x7fff + ((bits >> 16) & 1);
  bits = std::isnan(value) ? bits | quietBit : bits + belowHalfOrTie;
  return bitCast<float>(bits >> 16);
}

extern "C" float __truncdfbf2(double value) {
  // Rounding to an odd float first keeps the second rounding correct.
  auto rounded = static_cast<float>(value);
  auto bits = bitCast<uint32_t>(rounded);
  if (std::fabs(rounded) > std::fabs(value))
    --bits;
  return __truncsfbf2(bitCast<float>(rounded == value ? bits : bits | 1));
}

// The small functions that emitted code calls where C has no operator. A file
// defines only those that it uses.

#include "Language.h"

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::loopy::source {
namespace {

/// The languages and types that a definition serves.
enum class Scope : uint8_t {
  Any,
  F16,
  BF16,
  Subword,
  Host,
  CudaOrHip,
  CudaInt32,
  OpenCL
};

/// A definition. These codes in `text` are replaced:
///   $N      the function's name
///   $T, $S  the value type and the storage type
///   $U, $W  the unsigned integer of the same width, and of at least 32 bits
///   $H, $I  the unsigned integers of 16 and 32 bits
///   $L      the signed integer of 64 bits
///   $Q      the qualifier of the address space
///   $X, $D  the specifiers of a function for all code, and for device code
///   $A, $C  the type of CUDA's compare-and-swap, and the name of OpenCL's
///   @stem   another helper: for the same type, with `:f` for `float`, and with
///           `:i` for the unsigned integer of 32 bits
struct Helper {
  StringLiteral stem;
  Scope scope;
  StringLiteral text;
};

/// The first definition in scope is taken.
constexpr Helper helperTable[] = {
    // ptxas 13.0 loses a negation when it joins two signed minima or maxima.
    {"opaque", Scope::CudaInt32, R"--(
     $X$T $N($T a) {
     #ifdef __CUDA_ARCH__
       asm("prmt.b32 %0, %0, 0, 0x3210;" : "+r"(a));
     #endif
       return a;
     })--"},
    {"min", Scope::CudaInt32, R"(
     $X$T $N($T a, $T b) {
       a = @opaque(a), b = @opaque(b);
       return a < b ? a : b;
     })"},
    {"max", Scope::CudaInt32, R"(
     $X$T $N($T a, $T b) {
       a = @opaque(a), b = @opaque(b);
       return a > b ? a : b;
     })"},
    {"min", Scope::Any, "$X$T $N($T a, $T b) { return a < b ? a : b; }"},
    {"max", Scope::Any, "$X$T $N($T a, $T b) { return a > b ? a : b; }"},
    {"abs", Scope::Any, "$X$T $N($T a) { return a < 0 ? -($W)a : ($W)a; }"},
    {"count_ones", Scope::OpenCL, "$X$T $N($T a) { return popcount(a); }"},
    {"count_ones", Scope::CudaOrHip, R"(
     $D$T $N($T a) { return sizeof a == 8 ? __popcll(a) : __popc(a); })"},
    {"count_ones", Scope::Any, R"(
     $X$T $N($T a) {
       $T count = 0;
       for ($U bits = a; bits; bits &= bits - 1)
         ++count;
       return count;
     })"},
    {"leading_zeros", Scope::OpenCL, "$X$T $N($T a) { return clz(a); }"},
    {"leading_zeros", Scope::CudaOrHip, R"(
     $D$T $N($T a) { return sizeof a == 8 ? __clzll(a) : __clz(a); })"},
    {"leading_zeros", Scope::Any, R"(
     $X$T $N($T a) {
       $T count = 8 * sizeof a;
       for ($U bits = a; bits; bits >>= 1)
         --count;
       return count;
     })"},
    {"floor_div", Scope::Any, R"(
     $X$T $N($T a, $T b) {
       return a / b - (a % b != 0 && (a < 0) != (b < 0));
     })"},
    {"ceil_div", Scope::Any, R"(
     $X$T $N($T a, $T b) {
       return a / b + (a % b != 0 && (a > 0) == (b > 0));
     })"},
    {"int_pow", Scope::Any, R"(
     $X$T $N($T base, $T exponent) {
       if (exponent < 0) {
         return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
       }
       $W result = 1;
       for ($W square = base; exponent != 0; exponent /= 2, square *= square) {
         result *= exponent & 1 ? square : 1;
       }
       return result;
     })"},
    {"pow_by_int", Scope::Any, R"(
     $X$T $N($T base, $L exponent) {
       $T result = 1;
       for ($L rest = exponent; rest != 0; rest /= 2, base *= base) {
         result *= rest & 1 ? base : 1;
       }
       return exponent < 0 ? 1 / result : result;
     })"},
    {"minimum", Scope::Any, R"(
     $X$T $N($T a, $T b) {
       return a == b ? @from_bits(@to_bits(a) | @to_bits(b)) : a != a || a < b ? a : b;
     })"},
    {"maximum", Scope::Any, R"(
     $X$T $N($T a, $T b) {
       return a == b ? @from_bits(@to_bits(a) & @to_bits(b)) : a != a || a > b ? a : b;
     })"},
    {"unordered", Scope::Any,
     "$Xbool $N($T a, $T b) { return a != a || b != b; }"},
    {"less_or_greater", Scope::Any,
     "$Xbool $N($T a, $T b) { return a < b || a > b; }"},
    {"to_bits", Scope::Any, R"(
     $X$U $N($S value) {
       union { $S value; $U bits; } both = {value};
       return both.bits;
     })"},
    {"from_bits", Scope::Any, R"(
     $X$S $N($U bits) {
       union { $U bits; $S value; } both = {bits};
       return both.value;
     })"},

    {"bessel_far", Scope::OpenCL, R"(
     // Hankel's asymptotic expansion.
     $X$T $N(bool second_kind, int order, $T x) {
       $T sums[2] = {1, 0}, term = 1;
       for (int k = 1; k < 24; ++k) {
         term *= (4 * order - (2 * k - 1) * (2 * k - 1)) / (8 * k * x);
         sums[k % 2] += k & 2 ? -term : term;
       }
       const $T plus = sin(x) + cos(x), minus = sin(x) - cos(x);
       const $T c = order ? minus : plus, s = order ? -plus : minus;
       return (second_kind ? sums[0] * s + sums[1] * c : sums[0] * c - sums[1] * s) / sqrt(M_PI * x);
     })"},
    {"bessel_near", Scope::OpenCL, R"(
     // Miller's downward recurrence, with Neumann's series for the second kind.
     $X$T $N(bool second_kind, int order, $T x) {
       $T above = 0, j = 1e-200, norm = 0, series = 0;
       for (int n = x < 1e-9 ? 0 : x < 1e-2 ? 10 : (int)x + 40; n > 0; --n) {
         const int k = n / 2;
         norm += n % 2 ? 0 : 2 * j;
         if (k > 0 && n % 2 == order) {
           series += (k % 2 ? -j : j) * (order ? n / (k + 1.0) : 2) / k;
         }
         const $T below = 2 * n / x * j - above;
         above = j;
         j = below;
       }
       norm += j;
       const $T first_kind = order == 0 ? j / norm : x < 1e-9 ? x / 2 : above / norm;
       if (!second_kind || x == 0) {
         return second_kind ? -INFINITY : first_kind;
       }
       const $T factor = log(x / 2) + 0.5772156649015329 - order;
       return M_2_PI * (factor * first_kind - (order ? j / norm / x : 0) - series / norm);
     })"},
    {"bessel", Scope::OpenCL, R"(
     $X$T $N(bool second_kind, int order, $T x) {
       const $T size = fabs(x);
       if (isnan(x) || (second_kind && x < 0)) {
         return NAN;
       }
       const $T value = isinf(x) ? 0 : size > 25 ? @bessel_far(second_kind, order, size) : @bessel_near(second_kind, order, size);
       return order && x < 0 ? -value : value;
     })"},

    {"unpack", Scope::BF16,
     "$Xfloat $N($H bits) { return @from_bits:f(($I)bits << 16); }"},
    {"pack", Scope::BF16, R"(
     $X$H $N(float value) {
       const $I bits = @to_bits:f(value);
       return (value != value ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
     })"},
    {"unpack", Scope::F16, R"(
     $Xfloat $N($H bits) {
       const $I rest = bits & 0x7fff;
       const $I bias = rest < 0x7c00 ? 0x38000000 : 0x70000000;
       const float size = rest < 0x400 ? rest / 16777216.0f : @from_bits:f((rest << 13) + bias);
       return bits & 0x8000 ? -size : size;
     })"},
    {"pack", Scope::F16, R"(
     $X$H $N(float value) {
       const $I sign = @to_bits:f(value) >> 16 & 0x8000;
       const $I rest = @to_bits:f(value) & 0x7fffffff;
       if (rest >= 0x47800000) {
         return sign | (rest > 0x7f800000 ? 0x7e00 : 0x7c00);
       }
       if (rest < 0x38800000) {
         // The sum's last bit is worth 2^-24, as is that of a subnormal result.
         return sign | (@to_bits:f(@from_bits:f(rest) + 0.5f) - 0x3f000000);
       }
       return sign | (rest - 0x38000000 + 0xfff + (rest >> 13 & 1)) >> 13;
     })"},
    {"round", Scope::Any,
     "$Xfloat $N(float value) { return @unpack(@pack(value)); }"},
    {"round_to_odd", Scope::Any, R"(
     // Rounding this result to fewer bits is the same as rounding the argument.
     $Xfloat $N($T value) {
       const float nearest = (float)value;
       if (nearest == value || value != value) {
         return nearest;
       }
       const bool too_large = value < 0 ? nearest < value : nearest > value;
       return @from_bits:f((@to_bits:f(nearest) - too_large) | 1);
     })"},

    // An atomic update of 8 or 16 bits exchanges the word around them.
    {"atomic_read", Scope::Subword, R"(
     $D$S $N($Q$S *place) {
       const $I offset = (uintptr_t)place % 4;
       return @atomic_read:i(($Q$I *)(($Qchar *)place - offset)) >> 8 * offset;
     })"},
    {"compare_exchange", Scope::Subword, R"(
     $Dbool $N($Q$S *place, $S *expected, $S desired) {
       const $I offset = (uintptr_t)place % 4;
       $Q$I *word = ($Q$I *)(($Qchar *)place - offset);
       const $I others = @atomic_read:i(word) & ~(($I)($U)-1 << 8 * offset);
       $I seen = others | ($I)($U)*expected << 8 * offset;
       const bool done = @compare_exchange:i(word, &seen, others | ($I)($U)desired << 8 * offset);
       *expected = seen >> 8 * offset;
       return done;
     })"},
    {"atomic_read", Scope::Host, R"(
     $D$S $N($S *place) {
       $S value;
       __atomic_load(place, &value, __ATOMIC_RELAXED);
       return value;
     })"},
    {"compare_exchange", Scope::Host, R"(
     $Dbool $N($S *place, $S *expected, $S desired) {
       return __atomic_compare_exchange(place, expected, &desired, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
     })"},
    {"atomic_read", Scope::CudaOrHip,
     "$D$S $N($S *place) { return *(volatile $S *)place; }"},
    {"compare_exchange", Scope::CudaOrHip, R"(
     $Dbool $N($S *place, $S *expected, $S desired) {
       const $U old = @to_bits(*expected);
       const $U seen = atomicCAS(($A *)place, old, @to_bits(desired));
       *expected = @from_bits(seen);
       return seen == old;
     })"},
    {"atomic_read", Scope::OpenCL,
     "$D$S $N($Q$S *place) { return @from_bits($C(($Q$U *)place, ($U)0, "
     "($U)0)); }"},
    {"compare_exchange", Scope::OpenCL, R"(
     $Dbool $N($Q$S *place, $S *expected, $S desired) {
       const $U old = @to_bits(*expected);
       const $U seen = $C(($Q$U *)place, old, @to_bits(desired));
       *expected = @from_bits(seen);
       return seen == old;
     })"},

    {"allocate", Scope::Host, R"(
     $Xvoid *$N(int64_t count, size_t size) {
       return count < 1 ? malloc(size) : (uint64_t)count > SIZE_MAX / size ? NULL : malloc(count * size);
     })"},
    {"flush_denormals", Scope::Host, R"(
     // Sets the flush-to-zero bits of this thread to those of `mode`, and returns the old mode.
     $Xuint64_t $N(uint64_t mode) {
     #if defined(__x86_64__)
       const uint64_t bits = 0x8040, old = __builtin_ia32_stmxcsr();
       __builtin_ia32_ldmxcsr((old & ~bits) | (mode & bits));
     #elif defined(__aarch64__)
       uint64_t bits = 1 << 24, old;
       __asm__ volatile("mrs %0, fpcr" : "=r"(old));
       __asm__ volatile("msr fpcr, %0" : : "r"((old & ~bits) | (mode & bits)));
     #else
     #error "cannot flush denormal numbers on this processor"
     #endif
       __asm__ volatile("" : : : "memory");
       return old;
     })"},
    {"extents", Scope::CudaOrHip, R"(
     // An extent that dim3 cannot hold stays too large for the launch to succeed.
     static inline dim3 $N(int64_t x, int64_t y, int64_t z) {
       const int64_t most = UINT32_MAX;
       return dim3(x < most ? x : most, y < most ? y : most, z < most ? z : most);
     })"},
};

bool isInScope(Scope scope, const Language &language, Type type) {
  bool isOpenCL = language.is(SourceLanguage::OpenCL);
  bool isHost = !isOpenCL && !language.isCudaOrHip();
  switch (scope) {
  case Scope::F16:
    return type.isF16();
  case Scope::BF16:
    return type.isBF16();
  case Scope::Subword:
    return !isHost && getWidth(type) < 32;
  case Scope::Host:
    return isHost;
  case Scope::CudaOrHip:
    return language.isCudaOrHip();
  case Scope::CudaInt32:
    return language.is(SourceLanguage::CUDA) && type.isSignlessInteger(32);
  case Scope::OpenCL:
    return isOpenCL;
  case Scope::Any:
    break;
  }
  return true;
}

std::string getSuffix(Type type) {
  if (!type)
    return "";
  StringRef kind = type.isBF16()              ? "_bf"
                   : isa<FloatType>(type)     ? "_f"
                   : type.isUnsignedInteger() ? "_u"
                                              : "_i";
  return kind.str() + std::to_string(getWidth(type));
}

/// Returns what `$code` stands for in a helper for `type`.
StringRef expandCode(char code, Language &language, Type type, Space space) {
  switch (code) {
  case 'T':
    return language.getValueType(type);
  case 'S':
    return language.getStorageType(type);
  case 'U':
    return language.getIntegerType(getWidth(type), /*isUnsigned=*/true);
  case 'W':
    return language.getIntegerType(std::max(getWidth(type), 32U),
                                   /*isUnsigned=*/true);
  case 'H':
  case 'I':
    return language.getIntegerType(code == 'H' ? 16 : 32, /*isUnsigned=*/true);
  case 'L':
    return language.getIntegerType(64, /*isUnsigned=*/false);
  case 'A':
    return getWidth(type) == 64 ? "unsigned long long" : "unsigned";
  case 'C':
    if (getWidth(type) < 64)
      return "atomic_cmpxchg";
    language.requireExtension("cl_khr_int64_base_atomics");
    return "atom_cmpxchg";
  case 'Q':
    return language.getQualifier(space);
  default:
    if (language.is(SourceLanguage::OpenACC))
      return "#pragma acc routine seq\nstatic inline ";
    if (!language.isCudaOrHip())
      return "static inline ";
    return code == 'D' ? "static __device__ inline "
                       : "static __host__ __device__ inline ";
  }
}

} // namespace

std::string Language::expandHelper(StringRef text, StringRef name, Type type,
                                   Space space) {
  std::string result;
  while (true) {
    size_t position = text.find_first_of("$@");
    result += text.take_front(position);
    if (position == StringRef::npos)
      return result;
    text = text.drop_front(position);
    if (text.consume_front("$")) {
      result += text[0] == 'N' ? name : expandCode(text[0], *this, type, space);
      text = text.drop_front();
      continue;
    }
    StringRef call = text.drop_front().split('(').first;
    auto [stem, variant] = call.split(':');
    Type calleeType = type;
    if (variant == "f")
      calleeType = Float32Type::get(type.getContext());
    if (variant == "i")
      calleeType =
          IntegerType::get(type.getContext(), 32, IntegerType::Unsigned);
    result += defineHelper(stem, calleeType, space);
    text = text.drop_front(1 + call.size());
  }
}

std::string Language::defineHelper(StringRef stem, Type type, Space space) {
  const Helper *helper = llvm::find_if(helperTable, [&](const Helper &entry) {
    return entry.stem == stem && isInScope(entry.scope, *this, type);
  });
  assert(helper != std::end(helperTable) && "no such helper");
  bool isLocalVariant = is(SourceLanguage::OpenCL) && space == Space::Local &&
                        helper->text.contains("$Q");
  std::string name = "loopy_" + stem.str() + getSuffix(type) +
                     (isLocalVariant ? "_local" : "");
  if (helperNames.insert(name).second) {
    helpers.addLines(expandHelper(helper->text, name, type, space));
    helpers.add("");
  }
  return name;
}

Expr Language::callHelper(StringRef stem, Type type, ArrayRef<Expr> arguments,
                          Space space) {
  return makeCall(defineHelper(stem, type, space), arguments);
}

} // namespace mlir::loopy::source

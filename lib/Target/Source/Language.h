// How one of the C dialects spells types, literals, conversions and functions.

#ifndef LOOPY_TARGET_SOURCE_LANGUAGE_H
#define LOOPY_TARGET_SOURCE_LANGUAGE_H

#include "Code.h"
#include "Expression.h"

#include "LoopyDialect/Target/Source.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/StringSet.h"

#include <set>

namespace mlir::loopy::source {

/// Where an array lives. On the host every array counts as global.
enum class Space : uint8_t { Global, Local, Private };

/// Whether scalars of `type` can be written in C.
bool isSupportedScalar(Type type);

/// Whether `type` is a 16-bit float. Those are stored as their bits and
/// computed in `float`, since not every compiler has a type for them.
inline bool isHalf(Type type) { return type.isF16() || type.isBF16(); }

/// Returns the bits of a scalar type, 64 for `index`.
unsigned getWidth(Type type);

/// If `name` is a function of <math.h> that returns its result, returns its
/// name without the `f` of the `float` variant. Otherwise returns an empty
/// string.
StringRef getMathFunctionStem(StringRef name);

/// The same for the Bessel functions of POSIX, whose names are left to
/// variables wherever they are not called.
StringRef getBesselFunctionStem(StringRef name);

/// The spellings of one language. It notes the helper functions and extensions
/// that the spellings rely on, for the top of the file.
class Language {
public:
  explicit Language(const SourceOptions &options) : options(options) {}

  bool is(SourceLanguage language) const {
    return options.language == language;
  }
  bool isCudaOrHip() const {
    return is(SourceLanguage::CUDA) || is(SourceLanguage::HIP);
  }
  bool isOffloaded() const {
    return is(SourceLanguage::OpenACC) ||
           (is(SourceLanguage::OpenMP) && options.offload);
  }

  bool flushesDenormals() const { return options.flushDenormals; }

  /// From now on, the compiler may not fuse a product of its own accord.
  void roundProducts() { isRounding = true; }
  bool roundsProducts() const { return isRounding; }

  StringRef getIntegerType(unsigned width, bool isUnsigned) const;
  /// Returns the type of a variable that holds a `type` in exact form.
  StringRef getValueType(Type type);
  /// Returns the type of an array element or an argument.
  StringRef getStorageType(Type type, bool isUnsigned = false);
  /// Returns what precedes the type that a pointer into `space` points to.
  StringRef getQualifier(Space space) const;

  Expr getLiteral(TypedAttr value);
  /// Returns a literal of the storage type.
  std::string getStoredLiteral(TypedAttr value, bool isUnsigned = false);

  /// Returns `value` in exact or narrow form.
  Expr toSigned(const Expr &value, Type type);
  /// Returns `value` in exact form.
  Expr toExact(const Expr &value, Type type);
  /// Returns the integer `value` read as unsigned.
  Expr toUnsigned(const Expr &value, Type type);
  /// Returns the integer `value` in wrapped form.
  Expr toWrapped(const Expr &value, Type type);
  /// Returns what to assign to a variable of the value type.
  Expr toVariable(const Expr &value, Type type);
  /// Returns what to assign to a place of the storage type.
  Expr toStorage(const Expr &value, Type type);
  /// Returns the value in a place of the storage type.
  Expr fromStorage(const Expr &place, Type type, bool isUnsigned = false);

  /// Calls the variant for the float `type` of a function of <math.h>.
  Expr callMath(StringRef stem, Type type, ArrayRef<Expr> arguments);

  /// Calls the variant for `type` of a function in Helpers.cpp, and has it
  /// defined. `type` is null for a function without variants. An unsigned
  /// integer type selects the unsigned variant.
  Expr callHelper(StringRef stem, Type type, ArrayRef<Expr> arguments,
                  Space space = Space::Global);

  /// Has an OpenCL extension enabled.
  void requireExtension(StringRef name) { extensions.insert(name.str()); }

  /// Has an external function declared.
  void declare(const Twine &prototype) { prototypes.insert(prototype.str()); }

  /// Prints what must precede the functions.
  void printPrelude(raw_ostream &os) const;

private:
  Expr getIntegerLiteral(const APInt &value) const;
  Expr getFloatLiteral(const APFloat &value, Type type);
  Expr getUnsignedLiteral(uint64_t value, unsigned width) const;
  std::string defineHelper(StringRef stem, Type type, Space space);
  std::string expandHelper(StringRef text, StringRef name, Type type,
                           Space space);

  void printRoundingPragma(raw_ostream &os) const;

  SourceOptions options;
  bool isRounding = false;
  std::set<std::string> extensions, prototypes;
  llvm::StringSet<> helperNames;
  Code helpers;
};

} // namespace mlir::loopy::source

#endif // LOOPY_TARGET_SOURCE_LANGUAGE_H

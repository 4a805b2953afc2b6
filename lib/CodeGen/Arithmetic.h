// Builds the scalar arithmetic of one lowered function, folding as it goes.

#ifndef LOOPY_LIB_CODEGEN_ARITHMETIC_H
#define LOOPY_LIB_CODEGEN_ARITHMETIC_H

#include "LoopyDialect/Dialect/Loopy.h"

namespace mlir::loopy {

/// A lowered value. `im` is null unless it is complex, and may be null then
/// too, for an imaginary part of zero.
struct Number {
  Value re, im;
};

class Arithmetic {
public:
  /// Starts at the end of `entry`. Declarations and tables go into `symbols`.
  Arithmetic(Block *entry, SymbolTable &symbols, Location loc);

  template <typename OpTy, typename... Arguments>
  Value make(Arguments... arguments) {
    return OpTy::create(builder, loc, arguments...)->getResult(0);
  }

  /// Runs `build` at the top of the function, where its result serves all code.
  Value inPrologue(function_ref<Value()> build);

  Value constant(TypedAttr value);
  /// A constant of an integer, index or float type.
  Value constant(Type type, double value);
  Value index(int64_t value) { return constant(builder.getIndexAttr(value)); }

  /// These take integers or floats.
  Value add(Value a, Value b);
  Value sub(Value a, Value b);
  Value mul(Value a, Value b);
  Value neg(Value a);
  Value div(Value a, Value b);
  Value less(Value a, Value b);
  Value equal(Value a, Value b);
  Value select(Value test, Value a, Value b);
  Value min(Value a, Value b);
  Value max(Value a, Value b);

  /// Integer division and remainder as Python has them. Dividing by zero gives
  /// zero, as in NumPy, and never traps.
  Value floorDiv(Value a, Value b, bool isUnsigned = false);
  Value mod(Value a, Value b, bool isUnsigned = false);
  /// The same, rounding up and towards zero.
  Value ceilDiv(Value a, Value b, bool isUnsigned);
  Value truncDiv(Value a, Value b);
  Value truncRem(Value a, Value b);
  /// An integer as a `bfloat16`, rounded once.
  Value toBFloat(Value integer, Type type, bool isUnsigned);
  /// A shift, also by more than the width.
  Value shift(Operation *kind, Value a, Value amount);
  Value integerPower(Value base, Value exponent);

  /// From now on, no addition fuses with a product that has been built so far.
  void roundProducts() { openProducts.clear(); }
  /// Lets no addition at all fuse with `value`.
  static void round(Value value);

  /// Calls a function of the C library, or one that is linked in. Null, after
  /// an error, if the name is taken.
  Value call(StringRef name, ValueRange arguments, Type result);
  /// The same for a function that the user links in, which may give nothing.
  FailureOr<Value> callExternal(StringRef name, ValueRange arguments,
                                Type result);
  /// The same with `name` given the suffix for its arguments' precision.
  Value callMath(StringRef name, ValueRange arguments, Type result);
  /// Runs `build` on `arguments` with half precision widened to single.
  Value widened(ValueRange arguments, Type result,
                function_ref<Value(ValueRange, Type)> build);

  /// Finishes the function: merges its constants, and erases what is unused and
  /// the temporaries that are only written.
  void cleanUp();

  OpBuilder builder;
  Location loc;
  SymbolTable &symbols;

private:
  template <typename OpTy>
  Value makeSum(Value a, Value b);
  template <typename OpTy>
  Value makeInteger(Value a, Value b);
  /// Whether `value` is a constant, or was made earlier in the current block.
  bool isAtHand(Value value);
  /// A divisor that cannot trap, and whether it differs from `b`.
  std::pair<Value, Value> safeDivisor(Value b, bool isUnsigned);

  Operation *prologueEnd;
  DenseSet<Operation *> openProducts;
  DenseMap<Attribute, Value> constants;
  /// The latest result of each kind of index operation on two operands.
  DenseMap<std::tuple<TypeID, Value, Value>, Value> indexResults;
};

/// `base` to a positive power, by repeated squaring.
template <typename T, typename Multiply>
T repeatedProduct(T base, uint64_t exponent, Multiply multiply) {
  T result = base;
  for (int bit = int(llvm::Log2_64(exponent)) - 1; bit >= 0; --bit) {
    result = multiply(result, result);
    if (exponent >> bit & 1)
      result = multiply(result, base);
  }
  return result;
}

/// The complex operation `name` (`mul`, `exp`, `asinh`, ...) in real
/// arithmetic. Its `re` is null if there is no such operation.
Number buildComplex(Arithmetic &math, StringRef name,
                    ArrayRef<Number> operands);

} // namespace mlir::loopy

#endif

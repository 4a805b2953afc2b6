// Short forms for the index arithmetic, tests and intrinsics of tiles.

#ifndef LOOPY_LIB_CONVERSION_MATRIXUNITS_INDEX_H
#define LOOPY_LIB_CONVERSION_MATRIXUNITS_INDEX_H

#include "../../CodeGen/Arithmetic.h"

namespace mlir::loopy {

/// An `index` whose operators build ops. Division takes it not to be negative.
class Index {
public:
  /// The other operand: an `Index`, or a number.
  struct Other {
    Other(const Index &index) : value(index.value) {}
    Other(int64_t number) : number(number) {}

    Value value;
    int64_t number = 0;
  };

  Index() = default;
  Index(Arithmetic &math, Value value) : math(&math), value(value) {}
  Index(Arithmetic &math, int64_t number) : Index(math, math.index(number)) {}

  operator Value() const { return value; }

  Index operator+(Other b) const { return {*math, math->add(value, of(b))}; }
  Index operator-(Other b) const { return {*math, math->sub(value, of(b))}; }
  Index operator*(Other b) const { return {*math, math->mul(value, of(b))}; }
  Index operator/(Other b) const { return {*math, fold<arith::DivUIOp>(b)}; }
  Index operator%(Other b) const { return {*math, fold<arith::RemUIOp>(b)}; }
  Index ceilDiv(Other b) const { return (*this + b - 1) / b; }
  Index min(Other b) const { return {*math, math->min(value, of(b))}; }
  Index max(Other b) const { return {*math, math->max(value, of(b))}; }
  /// This where `test` holds, and else `b`.
  Index where(Value test, Other b) const {
    return {*math, math->select(test, value, of(b))};
  }

  Value isBelow(Other b) const { return math->less(value, of(b)); }
  Value isAbove(Other b) const { return math->less(of(b), value); }
  Value is(Other b) const { return math->equal(value, of(b)); }
  Value isMultipleOf(int64_t powerOfTwo) const {
    return Index(*math, fold<arith::AndIOp>(powerOfTwo - 1)).is(0);
  }

  Value toInteger(unsigned bits) const {
    return math->builder.createOrFold<arith::IndexCastOp>(
        math->loc, math->builder.getIntegerType(bits), value);
  }

private:
  Value of(Other b) const { return b.value ? b.value : math->index(b.number); }
  template <typename OpTy>
  Value fold(Other b) const {
    return math->builder.createOrFold<OpTy>(math->loc, value, of(b));
  }

  Arithmetic *math = nullptr;
  Value value;
};

/// Coordinates along the axes of a `Contraction`.
using Point = SmallVector<Index>;

/// A private variable, for what a loop carries.
class Register {
public:
  Register(Arithmetic &math, Value first);
  Value load() const;
  void store(Value value) const;

protected:
  Arithmetic *math;

private:
  Value memory;
};

/// One that holds an `index`, and starts as 0.
class LoopCounter : Register {
public:
  explicit LoopCounter(Arithmetic &math) : Register(math, math.index(0)) {}
  Index get() const { return {*math, load()}; }
  void set(Index value) const { store(value); }
  /// Adds 1, modulo `period`.
  void advance(int64_t period) const;
};

Value allOf(Arithmetic &math, ArrayRef<Value> tests);
Value anyOf(Arithmetic &math, ArrayRef<Value> tests);
bool isNever(Value test);

/// The row and the column of item `item + pass * items` in a table that is
/// `width` wide. What the passes have in common is computed once.
std::pair<Index, Index> spread(Index item, int64_t items, int64_t pass,
                               int64_t width);

/// Where the memory of a memref starts, in bytes.
Index addressOf(Arithmetic &math, Value memref);

/// `count` neighbours at an aligned position: a vector, or one scalar.
Value loadRun(Arithmetic &math, Value memref, Index position, int64_t count);
void storeRun(Arithmetic &math, Value run, Value memref, Index position);
Value buildRun(Arithmetic &math, ArrayRef<Value> elements);
Value elementOf(Arithmetic &math, Value run, int64_t position);

/// Each gives one value for each of `results`. The assembly has side effects.
SmallVector<Value> callIntrinsic(Arithmetic &math, const Twine &name,
                                 ValueRange operands = {},
                                 ArrayRef<Type> results = {});
SmallVector<Value> inlineAssembly(Arithmetic &math, const Twine &text,
                                  StringRef constraints = "",
                                  ValueRange operands = {},
                                  ArrayRef<Type> results = {});

} // namespace mlir::loopy

#endif

// The element types of variables, and conversions between them.

#ifndef LOOPYDIALECT_DIALECT_DTYPES_H
#define LOOPYDIALECT_DIALECT_DTYPES_H

#include "mlir/IR/Builders.h"

namespace mlir::loopy {

/// The dtype with NumPy's name `name`, or null.
Type parseDtype(MLIRContext *context, StringRef name);
/// NumPy's name of `dtype`, or empty if it is none. `index` reads as `int32`.
StringRef dtypeName(Type dtype);
/// The bytes that one element takes in memory.
unsigned dtypeSize(Type dtype);
/// The type that values of `dtype` have: the same, without a sign.
Type signless(Type dtype);

/// Records that the result of `op` is unsigned in the source.
void markUnsigned(Operation *op);
/// The source type of `value`, as far as its op tells: signless if signed.
Type dtypeOf(Value value);

/// Converts as a store does. Either type may be `index`. A number is true if it
/// is not zero, and a complex number gives a real one its real part.
Value convert(OpBuilder &builder, Location loc, Value value, Type from,
              Type to);

/// A constant of any value type, `index` and complex included.
Value buildConstant(OpBuilder &builder, Location loc, Type type, int64_t value);

} // namespace mlir::loopy

#endif

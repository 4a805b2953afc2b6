// What a memref of a kernel has become, and the accesses to it.

#ifndef LOOPYDIALECT_CONVERSION_GPUTOSPIRV_ARRAY_H
#define LOOPYDIALECT_CONVERSION_GPUTOSPIRV_ARRAY_H

#include "Stages.h"

namespace mlir::loopy::shader {

struct Array {
  /// An i64 address, a pointer to the first element, or a variable that holds
  /// an array or an array of rows.
  Value base;
  /// The device type of an element.
  Type element;
  /// Whether a barrier may have to make one work-item's stores visible to
  /// another, which Vulkan's memory model wants said at each access.
  bool isShared = false;

  spirv::StorageClass getStorage() const;

  /// The type in memory. It differs from `element` only where it is an integer
  /// of at least 32 bits for the sake of compare-and-swap.
  Type getStoredType() const;

  Value getPointer(Term index) const;
  /// The address of an element of an array in global memory.
  Term getAddress(Term index) const;

  /// Reads memory as it is stored.
  Term loadFrom(ImplicitLocOpBuilder &b, Value pointer) const;

  Term load(Term index) const;
  void store(Term index, Term value) const;
};

/// Replaces the loads, stores and atomic updates of `memref`, which must be all
/// its uses, by accesses to `array`.
LogicalResult convertAccesses(Value memref, const Array &array);

/// Build the instruction or the loop for `op`, and give the element's old
/// value.
Term convertAtomic(ImplicitLocOpBuilder &b, memref::AtomicRMWOp op,
                   const Array &array);
Term convertAtomic(ImplicitLocOpBuilder &b, memref::GenericAtomicRMWOp op,
                   const Array &array);

/// The value of `type` in the low bits of `word`.
Term unpack(Term word, Type type);

} // namespace mlir::loopy::shader

#endif // LOOPYDIALECT_CONVERSION_GPUTOSPIRV_ARRAY_H

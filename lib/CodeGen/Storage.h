// The flat buffers that hold a kernel's variables.

#ifndef LOOPY_LIB_CODEGEN_STORAGE_H
#define LOOPY_LIB_CODEGEN_STORAGE_H

#include "Arithmetic.h"
#include "LoopyDialect/Analysis/Bounds.h"

#include <deque>

namespace mlir::loopy {

/// The type that holds `dtype` in memory: `i8` for `bool`, and one part of a
/// complex number.
Type storedType(Type dtype);

/// One buffer, shared by the variables of one base storage and element width.
struct Storage {
  StringAttr name;
  Type element;
  AddressSpace space;
  SmallVector<VariableOp, 1> variables;
  /// In units of `element`, and at least 1.
  std::optional<int64_t> constantSize;

  Location getLoc() const;
  bool isTemporary() const { return VariableOp(variables[0]).isTemporary(); }
  bool boundsLoop() const;
  /// The bytes that `copies` of it take, or nothing if that is no constant.
  std::optional<int64_t> constantBytes(std::optional<int64_t> copies = 1) const;
};

class StorageMap {
public:
  /// Fails, with an error, if a value would pass between types of two widths.
  LogicalResult build(KernelOp kernel);
  const Storage &of(VariableOp variable) const {
    return *byVariable.lookup(variable);
  }

  /// The accesses that might leave their storage.
  UnprovedAccesses unproved;
  /// The first value of each iname that an external call sweeps, and the last
  /// one if that is needed.
  DenseMap<Value, std::pair<int64_t, int64_t>> sweeps;

private:
  LogicalResult findSweeps(CallOp call);

  std::deque<Storage> storages;
  DenseMap<Operation *, Storage *> byVariable;
};

/// Where a storage is. If copies of it are interleaved, element `p` of this
/// copy is at `p * copies + copy`.
struct Buffer {
  Value memref, copies, copy;
};

/// Adds the contents of a `const` variable to the function's symbol table, and
/// returns them as a memref.
Value buildTable(Arithmetic &math, VariableOp table);

} // namespace mlir::loopy

#endif

// Tables that keep the number of pairs of accesses given to isl small.

#ifndef LOOPYDIALECT_ANALYSIS_ACCESSTABLES_H
#define LOOPYDIALECT_ANALYSIS_ACCESSTABLES_H

#include "LoopyDialect/Analysis/Accesses.h"

#include <unordered_map>

namespace mlir::loopy {

/// The accesses of all instructions of a kernel without rules or calls. An
/// instruction's repeated reads of a scalar are listed once.
class KernelAccesses {
public:
  explicit KernelAccesses(KernelSets &sets);

  KernelSets &getSets() const { return sets; }
  ArrayRef<Access> of(InstructionOp instruction) const {
    return accesses.find(instruction)->second;
  }

  /// The accesses of `instructions` to each storage that one of them writes.
  using ByStorage = llvm::MapVector<StringAttr, SmallVector<const Access *>>;
  ByStorage groupByStorage(ArrayRef<InstructionOp> instructions) const;

  /// One access for all that have the same instances, elements and exemptions,
  /// and so the same conflicts.
  const Access *representative(const Access *access);

  /// The same for all that differ at most in the values of constant subscripts.
  /// It stands for them in pairs that `haveSameConstants`.
  const Access *pattern(const Access *access);

private:
  struct Classes {
    bool comparesConstants;
    DenseMap<const Access *, const Access *> known{};
    std::unordered_map<size_t, SmallVector<const Access *, 1>> byHash;
  };

  const Access *classify(const Access *access, Classes &classes);
  bool areAlike(const Access &a, const Access &b, bool comparesConstants);

  KernelSets &sets;
  DenseMap<Operation *, std::vector<Access>> accesses;
  Classes representatives{true}, patterns{false};
};

/// Whether two accesses to a variable have equal constants on the same axes.
bool haveSameConstants(const Access &a, const Access &b);

/// A set of accesses to one storage, indexed by their constant subscripts.
class AccessIndex {
public:
  void insert(const Access *access);
  ArrayRef<const Access *> all() const { return members.getArrayRef(); }

  /// Whether `test` accepts a member that may touch an element of `access`. Two
  /// reads are never paired.
  bool anyConflicting(const Access &access,
                      function_ref<bool(const Access &)> test) const;

private:
  /// The members with one variable, direction and set of constant axes.
  struct Bucket {
    const Access *first;
    uint64_t constantAxes;
    SmallVector<const Access *, 1> members;
    std::unordered_map<size_t, SmallVector<const Access *, 1>> byConstants;
  };

  SetVector<const Access *> members;
  SmallVector<Bucket, 0> buckets;
};

} // namespace mlir::loopy

#endif

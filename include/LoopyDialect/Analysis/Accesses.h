// What instructions read and write, and which instances touch the same element.

#ifndef LOOPYDIALECT_ANALYSIS_ACCESSES_H
#define LOOPYDIALECT_ANALYSIS_ACCESSES_H

#include "LoopyDialect/Analysis/KernelSets.h"

namespace mlir::loopy {

struct Access {
  /// A load, a store or a subarray of a call. For the read of a temporary that
  /// bounds the instruction's domain, it is the instruction.
  Operation *op = nullptr;
  InstructionOp instruction;
  VariableOp variable;
  ValueRange indices;
  bool isLinear = false;
  bool isWrite = false;
  /// An atomic update's store, or its load of the same element.
  bool isAtomic = false;

  /// The loops around it: its instruction's, then those of reductions.
  SmallVector<Value> getInames() const;
};

/// The accesses of an instruction in the order in which they happen, without
/// reads of scalar arguments. Rules must have been expanded.
SmallVector<Access> collectAccesses(InstructionOp instruction,
                                    const KernelSets &sets);

/// The variables that an instruction reads or writes, also through rules.
SetVector<Value> readVariables(InstructionOp instruction);
SetVector<Value> writtenVariables(InstructionOp instruction);

/// A set that holds all of something, and nothing else if it is exact.
struct Estimate {
  isl::Set set;
  bool isExact = true;
};

/// The values of the inames around `op` for which it is evaluated: its domain,
/// narrowed by the predicate and by the conditionals around it.
Estimate evaluatedInstances(KernelSets &sets, Operation *op);

/// The elements that `access` touches. The dimensions are its subscripts, and
/// the parameters its inames and scalar arguments. A subscript that is not
/// affine is left unconstrained.
Estimate footprint(KernelSets &sets, const Access &access);

/// The pairs of instances in which two accesses to one storage touch the same
/// element, under the assumptions. The parameters are copy 0 of the inames of
/// `a` and copy 1 of those of `b`. The dimensions are the element.
Estimate findConflicts(KernelSets &sets, const Access &a, const Access &b);

/// Whether the subscripts of two accesses can be compared axis by axis.
bool haveSameAxes(const Access &a, const Access &b);

/// Whether constant subscripts show, without isl, that they never conflict.
bool areTriviallyDisjoint(const Access &a, const Access &b);

/// Whether a subscript of `access` is computed from `iname`.
bool isSubscriptedBy(const Access &access, Value iname);

/// Whether each iteration of the parallel `iname` has its own copy of what
/// `write` writes.
bool isPrivateTo(InameOp iname, const Access &write);

/// Pairs of instances, the copies `a` and `b`, that agree on `inames`.
isl::Set sameIteration(KernelSets &sets, ValueRange inames, unsigned a = 0,
                       unsigned b = 1);
/// Pairs in which copy `a` comes before copy `b` in the nested loops `inames`.
isl::Set earlierIteration(KernelSets &sets, ValueRange inames, unsigned a = 0,
                          unsigned b = 1);

/// Whether data chooses the element: a subscript reads it, or has an iname that
/// starts where it says.
bool isIndirect(KernelSets &sets, const Access &access);

/// One small point of a set, to show in a message.
class Witness {
public:
  Witness(KernelSets &sets, const isl::Set &set);
  /// `i = 0, j = 2`.
  std::string iteration(ValueRange inames, unsigned copy = 0) const;
  /// `a[1, 2]`, from the dimensions.
  std::string element(VariableOp variable) const;
  /// ` when n = 3`, or nothing if the set has no scalar arguments.
  std::string arguments() const;

private:
  KernelSets &sets;
  SmallVector<std::pair<isl::Id, std::string>> parameters;
  SmallVector<std::string> subscripts;
};

} // namespace mlir::loopy

#endif

// The parts of reading a contraction.

#ifndef LOOPY_LIB_ANALYSIS_CONTRACTION_PARTS_H
#define LOOPY_LIB_ANALYSIS_CONTRACTION_PARTS_H

#include "LoopyDialect/Analysis/Bounds.h"
#include "LoopyDialect/Analysis/Contraction.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::loopy {

/// A sum or a maximum in a private scalar that is read only when it is
/// complete.
struct Fold {
  InstructionOp init, update;
  VariableOp accumulator;
  bool isMaximum;
  Value term;
  /// The inames that `update` has and `init` lacks.
  SmallVector<Value> loops;
};

// Ranges.cpp

/// Gives the axes of `contraction` their ranges, and finds its `context` and
/// `shape`. `within` are the inames that all its instructions have.
LogicalResult measureResult(KernelSets &sets, Contraction &contraction,
                            ValueRange within, Refusal refuse);

/// The axes of the inames `terms` of `update`.
FailureOr<SmallVector<Contraction::Axis, 2>>
measureTerms(KernelSets &sets, const Contraction &contraction,
             InstructionOp update, ValueRange terms, Refusal refuse);
bool haveSameRanges(ArrayRef<Contraction::Axis> a,
                    ArrayRef<Contraction::Axis> b);

/// The strides of a load or a store along `axes`, if it has any.
std::optional<SmallVector<AffineExpr>>
findStrides(KernelSets &sets, Operation *access,
            ArrayRef<Contraction::Axis> axes);
/// Records those of the accesses that `instruction` always makes.
void addStrides(KernelSets &sets, Contraction &contraction,
                const UnprovedAccesses &unproved, InstructionOp instruction,
                ArrayRef<Contraction::Axis> terms);

// Products.cpp

SmallVector<Value> factorsOf(Value product);
SmallVector<LoadOp> loadsOf(Value root);
bool variesAlong(Value root, const Contraction::Axis &axis);
/// Whether `a` is `b` once its inames and variables are `renamed`.
bool areEqualAfter(IRMapping renamed, Value a, Value b);

/// Gives the position of `operand`, or of an equal one, in `sweep`.
unsigned addOperand(const Contraction &contraction, Contraction::Sweep &sweep,
                    Contraction::Operand operand);
LogicalResult addSum(Contraction &contraction, const Fold &fold,
                     ArrayRef<Contraction::Axis> terms, Refusal refuse);

/// Chooses the type of the operands, once all sums are there.
LogicalResult chooseTypes(Contraction &contraction, bool allowsTf32,
                          Refusal refuse);

// Softmax.cpp

/// Gives `contraction` its sums and sweeps, from `folds` of which one is a
/// maximum.
LogicalResult readSoftmax(KernelSets &sets, Contraction &contraction,
                          const UnprovedAccesses &unproved,
                          ArrayRef<Fold> folds, size_t sharedInames,
                          Refusal refuse);

} // namespace mlir::loopy

#endif

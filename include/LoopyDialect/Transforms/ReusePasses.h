// The transformations that keep values in temporaries, or recompute them from
// rules. Each does what its pass describes, or reports an error and leaves the
// kernel as it was.

#ifndef LOOPYDIALECT_TRANSFORMS_REUSEPASSES_H
#define LOOPYDIALECT_TRANSFORMS_REUSEPASSES_H

#include "LoopyDialect/Dialect/Loopy.h"
#include "mlir/Pass/Pass.h"

namespace mlir::loopy {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "LoopyDialect/Transforms/ReusePasses.h.inc"

/// As a list of outer inames, it stands for those that the value depends on.
constexpr StringLiteral guessedInames = "*";

/// Computes a substitution rule ahead of its uses, into a temporary.
LogicalResult precompute(KernelOp kernel, const PrecomputeOptions &options);

/// Copies the part of an array that some loops read into a temporary.
LogicalResult addPrefetch(KernelOp kernel, const AddPrefetchOptions &options);

/// Keeps the part of an array that some loops update in a temporary.
LogicalResult bufferArray(KernelOp kernel, const BufferArrayOptions &options);

/// Turns the expressions of some form into uses of a new substitution rule.
LogicalResult extractSubst(KernelOp kernel, const ExtractSubstOptions &options);

/// Turns the assignments to a variable into substitution rules.
LogicalResult assignmentToSubst(KernelOp kernel,
                                const AssignmentToSubstOptions &options);

/// Replaces uses of substitution rules by what they stand for.
LogicalResult expandSubst(KernelOp kernel, const ExpandSubstOptions &options);

/// Moves the factors that all increments of a variable share to its reads.
LogicalResult collectCommonFactorsOnIncrement(
    KernelOp kernel, const CollectCommonFactorsOnIncrementOptions &options);

/// Computes what is constant in the kernel's expressions.
void foldConstants(KernelOp kernel);

/// Shortens subscripts by what the domains tell about their inames.
void simplifyIndices(KernelOp kernel);

} // namespace mlir::loopy

#endif

// Edits of inames that many transformations share. They keep the set of
// instances, but do not ask whether a new order of them changes the result.

#ifndef LOOPYDIALECT_TRANSFORMS_INAMES_H
#define LOOPYDIALECT_TRANSFORMS_INAMES_H

#include "LoopyDialect/Analysis/Accesses.h"
#include "LoopyDialect/Dialect/Names.h"
#include "LoopyDialect/Transforms/Loops.h"

namespace mlir::loopy {

/// The integer scalar argument called `name`, or null after an error.
VariableOp requireParameter(KernelOp kernel, const KernelNames &names,
                            StringRef name);

/// What `constraints` in isl syntax say about the scalar arguments.
FailureOr<isl::Set> parseFact(KernelSets &sets, StringRef constraints);

/// Whether `kernel` has such an argument of any type, and is no function.
bool hasScalarArgument(KernelOp kernel, StringRef name);

/// Whether `kernel` is a function or is invoked, so that its signature is
/// fixed.
bool isCalled(KernelOp kernel);

/// The tag that `iname` has as a plain loop: `unr` for `ilp` and `vec`.
TagAttr tagWithoutLanes(InameOp iname);

/// The inames that `root` is within, reduces over or sweeps, through rules too.
SetVector<Value> loopsOf(Operation *root);

/// Reports that isl gave up on the domain of `inames`.
LogicalResult reportHardDomain(KernelOp kernel, ValueRange inames);

/// Adds inames without a domain, next to `neighbour`.
SmallVector<Value> createInames(Value neighbour, ArrayRef<std::string> names);

/// Computes replaced iname number `position` from the new inames.
using FormerValue =
    function_ref<Value(OpBuilder &, Location, unsigned position)>;

/// Replaces `from` everywhere by `to`, which come from `createInames`.
/// `relation` pairs their values one to one, and each statement must be in all
/// of `from` or in none. On failure `to` is erased and nothing else changes.
LogicalResult replaceLoops(KernelSets &sets, ValueRange from, ValueRange to,
                           const isl::Set &relation, FormerValue build);

/// Replaces `iname` everywhere by `inner + outer * length`. The names must be
/// free. The new inames have no tags.
FailureOr<Halves> splitLoop(KernelSets &sets, Changes &changes, Value iname,
                            int64_t length, StringRef outerName,
                            StringRef innerName);

/// Moves `instructions` to untagged copies of `inames`, which get the free
/// `names`, and returns the copies. These have a domain of their own unless a
/// constraint ties them to other inames.
FailureOr<SmallVector<Value>>
duplicateLoops(KernelSets &sets, ValueRange inames, ArrayRef<std::string> names,
               ArrayRef<InstructionOp> instructions);

/// The same for one reduction, over `inames` or some of them.
FailureOr<SmallVector<Value>> duplicateLoops(KernelSets &sets,
                                             ValueRange inames,
                                             ArrayRef<std::string> names,
                                             ReduceOp reduction);

/// Gives `copies` the tags of `inames`, and priorities like theirs.
void copyAnnotations(KernelOp kernel, ValueRange inames, ValueRange copies);

/// Puts `instructions` within `iname` too.
LogicalResult repeatInLoop(ArrayRef<InstructionOp> instructions, Value iname,
                           const Twine &action);

/// Forgets what was proved about the iterations of `iname`, since further
/// statements have entered it.
void forgetIndependence(Value iname);

/// Erases those of `candidates` that no instruction and no other domain needs.
/// What they implied for the other inames of their domain still holds.
LogicalResult eraseUnusedInames(KernelSets &sets, ValueRange candidates);

/// How far apart in memory neighbouring iterations of `iname` make `access`,
/// with 1000 for each scalar argument. It is 0 if no affine subscript varies.
double approximateStride(KernelSets &sets, const Access &access, Value iname);

/// The number of values from the least to the greatest of `iname`, if constant.
std::optional<int64_t> constantLength(KernelSets &sets, Value iname);

/// Refuses a size below 1, or one that could overflow a loop counter.
LogicalResult checkSize(KernelOp kernel, StringRef option, int64_t size);

} // namespace mlir::loopy

#endif

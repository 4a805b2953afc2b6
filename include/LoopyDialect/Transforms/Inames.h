// Edits of inames that many transformations share. They keep the set of
// instances, but do not ask whether a new order of them changes the result.

#ifndef LOOPYDIALECT_TRANSFORMS_INAMES_H
#define LOOPYDIALECT_TRANSFORMS_INAMES_H

#include "LoopyDialect/Analysis/Accesses.h"
#include "LoopyDialect/Dialect/Names.h"

namespace mlir::loopy {

/// The inames called `names`. An empty list, a miss or a repeat is an error,
/// which names the pass option `option`.
FailureOr<SmallVector<Value>>
requireInames(KernelOp kernel, ArrayRef<std::string> names, StringRef option);

/// Whether `kernel` has an iname for each of `names`.
bool hasInames(KernelOp kernel, ArrayRef<std::string> names);

/// The integer scalar argument called `name`, or null after an error.
VariableOp requireParameter(KernelOp kernel, const KernelNames &names,
                            StringRef name);

/// Whether `kernel` is a function or is invoked, so that its signature is
/// fixed.
bool isCalled(KernelOp kernel);

/// The tag that `text` asks for, which may also be `like.INAME`, `unused.g` or
/// `unused.l`. It is null for `for` and for the empty text.
FailureOr<TagAttr> parseInameTag(KernelOp kernel, StringRef text);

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

struct SplitLoops {
  InameOp outer, inner;
};

/// Replaces `iname` everywhere by `inner + outer * length`. The names must be
/// free. The new inames have no tags.
FailureOr<SplitLoops> splitLoop(KernelSets &sets, Value iname, int64_t length,
                                StringRef outerName, StringRef innerName);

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

/// Puts `instructions` within `iname` too, if `checkRepeatable` allows it.
LogicalResult repeatInLoop(KernelOp kernel,
                           ArrayRef<InstructionOp> instructions, Value iname,
                           const Twine &action);

/// Erases those of `candidates` that no instruction and no other domain needs.
/// What they implied for the other inames of their domain still holds.
LogicalResult eraseUnusedInames(KernelSets &sets, ValueRange candidates);

/// How far apart in memory neighbouring iterations of `iname` make `access`,
/// with 1000 for each scalar argument. It is 0 if no affine subscript varies.
double approximateStride(KernelSets &sets, const Access &access, Value iname);

/// The number of values from the least to the greatest of `iname`, if constant.
std::optional<int64_t> constantLength(KernelSets &sets, Value iname);

/// For each instruction, the most global barriers on a chain of dependencies
/// that leads to it. Instructions with the same number share a launch.
DenseMap<Operation *, unsigned> numberLaunches(KernelSets &sets);

} // namespace mlir::loopy

#endif

// Adding declarations and instructions to a kernel.

#ifndef LOOPYDIALECT_TRANSFORMS_ADDITIONS_H
#define LOOPYDIALECT_TRANSFORMS_ADDITIONS_H

#include "LoopyDialect/Analysis/KernelSets.h"
#include "LoopyDialect/Dialect/Names.h"

namespace mlir::loopy {

/// On a temporary that has the shape and the subscripts of an array: its name.
constexpr StringLiteral standsForMark = "loopy.stands_for";

/// Creates ops with fresh names. Declarations go before the first instruction.
class Additions {
public:
  explicit Additions(KernelOp kernel);

  /// A builder for further declarations.
  OpBuilder declare();
  VariableOp addTemporary(Location loc, const Twine &name, Type dtype,
                          AddressSpace space, const Layout &layout = {});
  InameOp addIname(Location loc, const Twine &name, TagAttr tag = {});
  /// Gives `inames` the range `points`, for statements that are within `outer`.
  LogicalResult addDomain(Location loc, ValueRange inames, ValueRange outer,
                          const isl::Set &points);
  /// An empty instruction just before `position`.
  InstructionOp addInstruction(Operation *position, const Twine &id,
                               ValueRange within, ValueRange after = {});

  KernelSets sets;
  KernelNames names;

private:
  /// The first instruction, or null if there is none.
  Operation *first = nullptr;
};

/// States `fact` about the scalar arguments.
void addAssumption(KernelSets &sets, const isl::Set &fact);

/// Gives `parts`, which do the work of `whole`, its priority, tags, groups and
/// `nosync` pairs.
void shareAttributes(InstructionOp whole, ArrayRef<InstructionOp> parts);

/// Turns off in `kernel` the checks that are off in `source`, whose
/// instructions it has taken in.
void adoptUnchecked(KernelOp kernel, KernelOp source);

} // namespace mlir::loopy

#endif

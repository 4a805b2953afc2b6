// The hardware axes of one launch.

#ifndef LOOPYDIALECT_ANALYSIS_GRID_H
#define LOOPYDIALECT_ANALYSIS_GRID_H

#include "LoopyDialect/Analysis/KernelSets.h"

namespace mlir::loopy {

/// The instructions that run under an op of a schedule, in order.
SmallVector<InstructionOp> instructionsUnder(Operation *node);

/// The inames of the schedule's loops around `node`, outermost first.
SmallVector<Value> loopsAround(Operation *node);

/// Whether the work-items of a group may hold different values in a variable.
bool variesInGroup(Value variable);

/// The value of a hardware iname at index 0 of its axis, in a launch that no
/// loop is around. Null if it has no bound.
isl::PwAff firstValue(KernelSets &sets, Value iname);

/// Each hardware iname is the index along its axis plus its lower bound. Bounds
/// and extents are functions of scalar arguments and of the loops around the
/// launch, and are null where an iname has no bound.
class Grid {
public:
  struct Axis {
    TagAttr tag;
    SmallVector<Value> inames;
    isl::PwAff extent;

    bool isLocal() const { return tag.getKind() == TagKind::Local; }
    /// The first of `candidates` that is on this axis, or null.
    Value inameAmong(ValueRange candidates) const;
    /// Whether an instruction without an iname here runs at index 0 alone,
    /// because the work-items along the axis share what it writes.
    bool runsOnce(InstructionOp instruction) const;
  };

  Grid(KernelSets &sets, LaunchOp launch);

  /// Group axes and then local axes, each by number.
  ArrayRef<Axis> getAxes() const { return axes; }
  bool hasLocalAxes() const { return !axes.empty() && axes.back().isLocal(); }
  ArrayRef<Value> getHostLoops() const { return hostLoops; }
  isl::PwAff lowerBound(Value iname) const { return lowerBounds.lookup(iname); }
  /// Which copy of a private or local `variable` belongs to `iname`, in a
  /// numbering that all launches share. Where one iname has the axis in all of
  /// them, a copy follows its value, even if the lower bound moves.
  isl::PwAff copyIndex(Value iname, Value variable) const;

  /// What every work-item knows about the values of the inames.
  isl::Set knownRanges() const;

  /// Pairs of instances of `a` and `b`, as in `findConflicts`, that may have
  /// the same index on all axes of one kind, or another index on some.
  isl::Set samePlace(TagKind kind, InstructionOp a, InstructionOp b) const;
  isl::Set otherPlace(TagKind kind, InstructionOp a, InstructionOp b) const;

private:
  void measure(Axis &axis);
  /// Null if the instruction runs at every index.
  isl::PwAff indexOf(const Axis &axis, InstructionOp instruction,
                     unsigned copy) const;

  KernelSets &sets;
  SmallVector<Value> hostLoops;
  SmallVector<Axis> axes;
  DenseMap<Value, isl::PwAff> lowerBounds;
};

} // namespace mlir::loopy

#endif

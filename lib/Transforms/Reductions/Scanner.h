// Takes one scan apart, by the tags of its inames from the outside in. What it
// leaves may hold reductions and simpler scans.
//
//   groups   total[g] = reduce(rest), then a scan of `total`, then
//            total[g] + scan(rest): three launches, or one that looks back
//   loops    a running total
//   locals   each work-item's share, a `loopy.group_scan`, and the sum of both

#ifndef LOOPY_LIB_TRANSFORMS_REDUCTIONS_SCANNER_H
#define LOOPY_LIB_TRANSFORMS_REDUCTIONS_SCANNER_H

#include "Realization.h"

namespace mlir::loopy {

class Scanner {
public:
  /// The scan has no lane inames and no `index` values.
  Scanner(ScanOp scan, bool refusesRaces);

  /// Replaces the scan, and gives the new instructions.
  FailureOr<SmallVector<InstructionOp>> run();

private:
  using Values = SmallVector<Value>;

  /// One temporary for each of the scan's values.
  struct Cells {
    Values load(OpBuilder &builder, Location loc,
                const IRMapping &copies = {}) const;
    void store(OpBuilder &builder, Location loc, ValueRange values,
               const IRMapping &copies = {}) const;

    SmallVector<VariableOp, 2> variables;
    /// The inames that subscript them.
    Values inames;
    InameBox box;
  };

  /// Local inames, the lowest axis last, and the loops in each work-item.
  struct Level {
    Values items, loops;
  };

  // Scanner.cpp
  LogicalResult scanLoops();
  /// Starts a running total over the scan's leading `loops`.
  FailureOr<std::pair<Cells, InstructionOp>> startTotal(ValueRange loops);
  FailureOr<Cells> addCells(StringRef role, AddressSpace space,
                            ValueRange inames = {});
  InstructionOp addPart(StringRef role, ValueRange within,
                        ValueRange after = {});
  ScanOp buildScan(OpBuilder &builder, ValueRange inames, ValueRange terms,
                   bool isExclusive);
  /// Replaces the scan by what `earlier` holds and a scan along `rest`.
  void replaceByRest(const Cells &earlier, ValueRange rest);
  void replace(ValueRange results);
  InFlightDiagnostic refuse();

  // ScanItems.cpp
  /// With `looksBack`, the first iname is a group's.
  LogicalResult scanItems(bool looksBack = false);
  /// Whether a work-item can keep a prefix for each iteration of `loops`.
  bool fitsRegisters(ValueRange loops);
  /// Refuses a loop of the instruction that stands inside the tile's `loops`.
  LogicalResult checkInnermost(ValueRange loops);
  /// Refuses `loops` unless they nest in the order given.
  LogicalResult checkNesting(ValueRange loops);
  /// Has the work-items of `levels` keep their prefixes in private arrays.
  LogicalResult scanTile(ValueRange outerLoops, ArrayRef<Level> levels,
                         bool looksBack);
  /// Has them go over their terms twice instead.
  LogicalResult scanTwice(size_t leading);

  // ScanGroups.cpp
  LogicalResult scanGroups();
  InstructionOp addLaunchEnd(InstructionOp last, ValueRange loops);
  /// Lets the work-items of one group share the last of the groups' `totals`.
  LogicalResult spreadOverItems(ScanOp totals);

  // ScanLookBack.cpp
  class LookBack;
  /// Whether one launch is asked for, and can do the scan.
  bool mayLookBack();
  /// What the earlier groups give, and the last instruction that this takes.
  /// `ready` leaves the group's total in `own`.
  FailureOr<std::pair<Cells, InstructionOp>>
  lookBack(ValueRange groups, const Cells &own, InstructionOp ready);

  // ScanTerms.cpp
  /// The loads that decide on the terms.
  SmallVector<LoadOp> findInputs();
  /// Puts the expressions of the scalars that the terms read in their place.
  void inlineScalars();
  /// Refuses terms that change if all iterations of the `moved` loops and of
  /// the parallel inames compute them ahead of the instruction.
  LogicalResult checkInputs(ValueRange moved, bool copiesReductions);
  /// Copies of the terms, which are neutral where the scan is not evaluated.
  Values buildTerms(OpBuilder &builder);
  /// The terms combined over `inames`.
  Values buildTotal(OpBuilder &builder, ValueRange inames);
  /// Adds a copy of each of `inames`, for statements within `all`, to `copies`.
  /// The copies do not have the `ignored` bounds from data.
  LogicalResult copyLoops(ValueRange inames, ValueRange all, IRMapping &copies,
                          ValueRange ignored = {});
  /// Moves `part` to `copies`, and its reductions to loops of their own.
  LogicalResult relocate(InstructionOp part, IRMapping copies);
  /// Makes `part` wait for what the instruction waits for outside `moved`, as
  /// far as it needs that.
  void addPrerequisites(InstructionOp part, ValueRange moved);

  ScanOp scan;
  CollectiveOpInterface combiner;
  InstructionOp instruction;
  Location loc;
  bool refusesRaces;
  Additions additions;
  Values inames;
  /// The instruction's sequential loops, outermost first.
  Values nest;
  SmallVector<InstructionOp> parts;
};

/// On a segmented, exclusive scan of ours: it does not restart at its own flag.
constexpr StringLiteral ignoresOwnFlag = "loopy.ignores_own_flag";

} // namespace mlir::loopy

#endif

// Compares two versions of a kernel.

#ifndef LOOPY_LIB_ANALYSIS_VALIDATOR_COMPARISON_H
#define LOOPY_LIB_ANALYSIS_VALIDATOR_COMPARISON_H

#include "Links.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Reductions.h"
#include "Violations.h"
#include "llvm/ADT/SetOperations.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::loopy {

using Verdict = std::optional<Violation>;
using AccessList = ArrayRef<const Access *>;

/// A private value's way over a global barrier.
struct Crossing {
  InstructionOp store, barrier, use;
};

class Comparison {
public:
  Comparison(Execution &old, Execution &now, const Changes &changes);

  Verdict run();
  /// Checks only the reads that the other version lacks.
  Verdict checkMovedReads();
  Links &getLinks() { return links; }

  /// The old version has no order to keep across these, between instructions
  /// that the store needs, that lie between the ends, or that need the use.
  SmallVector<Crossing> openCrossings;

private:
  static constexpr unsigned reader = Flow::reader;

  /// How many of the loops `before` come first in `after` too, and whether that
  /// is all of both.
  std::pair<size_t, bool> matchLoops(ArrayRef<Value> before,
                                     ArrayRef<Value> after, const Link &a,
                                     const Link &b);
  bool keepsLoops(AccessList list, ArrayRef<Value> apart = {},
                  ArrayRef<Value> partsApart = {});
  bool keepsIterationsApart(AccessList list);
  bool keepsCells(AccessList list);
  bool isPlainScalar(AccessList list);
  bool isExempt(const Access &a, const Access &b);
  isl::Set findReversed(const Access &a, const Access &b);
  Verdict checkOrder(AccessList list, bool &isSuspect);
  Verdict checkStorage(AccessList list);
  Verdict checkFlows(AccessList list);
  Verdict checkFlow(const Access &subject, AccessList writes,
                    const isl::Set &needed = {});
  bool leavesOnlyLastRun(InstructionOp instruction);
  isl::Set findUnevenSources(const Access &read, const isl::Set &was,
                             const isl::Set &is);
  isl::Set findNeeded(InstructionOp instruction);
  Verdict checkContenders(const Access &read, AccessList list);
  Verdict checkSourceOrder(const Flow &flow);
  Verdict explain(const Access &subject, const Access &write,
                  const isl::Set &pairs, bool isLost);
  Verdict findOtherPoints(InstructionOp instruction, ValueRange inames,
                          bool *gainsPoints = nullptr);
  Verdict checkReduction(ReduceOp before, ReduceOp after);
  Verdict checkScan(ScanOp before, ScanOp after);
  Verdict checkScans(InstructionOp instruction);
  Verdict checkStatements(InstructionOp instruction, InstructionOp image);

  Execution &old, &now;
  KernelSets &sets;
  const Changes &changes;
  Links links;
  /// Whether each pair of instructions runs in the order that it had, and each
  /// loop is entered once. The order of two accesses then follows from their
  /// inames.
  bool isRegular = true;
  /// Instructions whose instances do not pair up one to one.
  DenseSet<Operation *> reshaped;
  DenseMap<Operation *, Violation> otherPoints;
  DenseMap<const Link *, bool> keptPoints;
  DenseMap<std::tuple<const Link *, const Link *, unsigned>, bool> keptLoops;
};

} // namespace mlir::loopy

#endif

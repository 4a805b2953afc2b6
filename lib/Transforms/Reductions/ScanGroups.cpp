// Realizes a scan along group axes in three launches, so that no group waits
// for another and the result is the same in every run. The first stores each
// group's total, the second scans those, and the third scans within the groups.

#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "Scanner.h"

namespace mlir::loopy {

/// One work-item scans up to so many totals.
static constexpr int64_t mostInSequence = 32;
/// The totals that each work-item takes in one step, if there are more.
static constexpr int64_t totalsPerItem = 4;

InstructionOp Scanner::addLaunchEnd(InstructionOp last, ValueRange loops) {
  InstructionOp barrier = addPart("barrier", loops, last.getResult());
  auto builder = OpBuilder::atBlockEnd(barrier.getBody());
  BarrierOp::create(builder, loc, Scope::Global);
  return barrier;
}

LogicalResult Scanner::spreadOverItems(ScanOp totals) {
  KernelSets &sets = additions.sets;
  int64_t width = 1;
  for (Value iname : instruction.getWithin()) {
    if (!asIname(iname).isLocal())
      continue;
    auto [least, greatest] = sets.constantBounds(iname);
    if (!llvm::is_contained(inames, iname) || !least || !greatest ||
        llvm::MulOverflow(width, *greatest - *least + 1, width))
      return success();
  }
  Value last = totals.getInames().back();
  std::optional<int64_t> count = constantSpan(sets, sets.instances(last), last);
  if (width <= 1 || !llvm::isInt<16>(width) ||
      (count && *count <= mostInSequence))
    return success();

  Changes unproved;
  std::string stem = nameOf(last).str();
  auto split = [&](Value iname, int64_t length, StringRef outer,
                   StringRef inner) {
    return splitLoop(sets, unproved, iname, length,
                     additions.names.freshName(stem + outer),
                     additions.names.freshName(stem + inner));
  };
  auto steps = split(last, width * totalsPerItem, "_step", "_tile");
  if (failed(steps))
    return failure();
  auto tile = split(steps->inner, totalsPerItem, "_item", "_own");
  if (failed(tile))
    return failure();
  tile->outer.setTagAttr(Tag::local(0).get(loc.getContext()));
  tile->inner.setTagAttr(Tag(TagKind::Unroll).get(loc.getContext()));
  return success();
}

LogicalResult Scanner::scanGroups() {
  if (mayLookBack())
    return scanItems(/*looksBack=*/true);
  ArrayRef<Value> along = inames;
  while (!asIname(along.back()).isGroup())
    along = along.drop_back();
  ArrayRef<Value> rest = ArrayRef(inames).drop_front(along.size());
  // The loops outside all of the scan's own go around the three launches.
  ArrayRef<Value> shared = ArrayRef(nest).take_until(
      [&](Value iname) { return llvm::is_contained(inames, iname); });
  ArrayRef<Value> moved = ArrayRef(nest).drop_front(shared.size());
  inlineScalars();
  if (failed(checkInputs(moved, /*copiesReductions=*/true)))
    return failure();
  Values within = without(instruction.getWithin(), inames);
  llvm::append_range(within, along);
  FailureOr<Cells> totals =
      addCells("groups", AddressSpace::Global, without(within, shared));
  if (failed(totals))
    return failure();

  InstructionOp first = addPart("totals", within);
  auto builder = OpBuilder::atBlockEnd(first.getBody());
  totals->store(builder, loc, buildTotal(builder, rest));
  IRMapping copies;
  if (failed(copyLoops(without(moved, rest), within, copies)) ||
      failed(relocate(first, copies)))
    return failure();
  addPrerequisites(first, moved);

  InstructionOp second =
      addPart("offsets", within, addLaunchEnd(first, shared).getResult());
  builder.setInsertionPointToEnd(second.getBody());
  ScanOp offsets = buildScan(builder, along, totals->load(builder, loc), true);
  totals->store(builder, loc, offsets.getResults());
  Values renewed = without(moved, inames);
  llvm::append_range(renewed, along);
  copies.clear();
  if (failed(copyLoops(renewed, within, copies)) ||
      failed(relocate(second, copies)))
    return failure();
  for (Value iname : along)
    asIname(copies.lookup(iname)).removeTagAttr();
  if (failed(spreadOverItems(offsets)))
    return failure();

  instruction.addDependency(addLaunchEnd(second, shared));
  replaceByRest(*totals, rest);
  // Whatever shares one of the launches did not ask for its axes.
  for (auto other : instruction.getParentOp().getOps<InstructionOp>())
    if (!other.getBarrier())
      other.setPartial(true);
  return success();
}

} // namespace mlir::loopy

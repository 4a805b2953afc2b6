// Realizes a scan along local axes. With the inames (step, item, k):
//
//   total = 0
//   for step
//     share = 0
//     for item, k':  share = share + x[k'];  own[k'] = share
//     all, before = group_scan(share)
//     for item:      prefix = total + before
//     total = total + all
//     for item, k:   ... prefix + own[k] ...
//
// Further local axes and loops further in repeat the middle part.

#include "LoopyDialect/Dialect/Editing.h"
#include "Scanner.h"

namespace mlir::loopy {

/// A work-item keeps up to so many prefixes.
static constexpr int64_t mostKept = 64;

LogicalResult Scanner::checkInnermost(ValueRange loops) {
  auto *first = llvm::find_if(
      nest, [&](Value iname) { return llvm::is_contained(loops, iname); });
  Values strays = without(ArrayRef(first, nest.end()), loops);
  if (strays.empty())
    return success();
  InFlightDiagnostic error = refuse();
  error << "the loop '" << nameOf(strays[0]) << "' is inside '"
        << nameOf(*first) << "', which each work-item runs by itself";
  error.attachNote() << "move it outside with --prioritize-loops";
  return error;
}

LogicalResult Scanner::scanTwice(size_t leading) {
  ValueRange along = ValueRange(inames).take_front(leading);
  ValueRange rest = ValueRange(inames).drop_front(leading);
  Cells before = *addCells("before", AddressSpace::Private);
  InstructionOp part =
      addPart("shares", without(instruction.getWithin(), rest));
  auto builder = OpBuilder::atBlockEnd(part.getBody());
  Values total = buildTotal(builder, rest);
  before.store(builder, loc,
               buildScan(builder, along, total, true).getResults());
  if (failed(relocate(part, {})))
    return failure();
  addPrerequisites(part, rest);
  instruction.addDependency(part);
  replaceByRest(before, rest);
  return success();
}

LogicalResult Scanner::scanTile(ValueRange outerLoops, ArrayRef<Level> levels,
                                bool looksBack) {
  Values loops, around = instruction.getWithin();
  for (const Level &level : levels)
    llvm::append_range(loops, level.loops);
  IRMapping copies;
  if (failed(checkNesting(loops)) || failed(copyLoops(loops, around, copies)))
    return failure();
  std::optional<std::pair<Cells, InstructionOp>> running;
  if (!outerLoops.empty()) {
    auto started = startTotal(outerLoops);
    if (failed(started))
      return failure();
    running = *started;
  }

  OpBuilder builder(loc.getContext());
  auto open = [&](StringRef role, ValueRange within, ValueRange after = {}) {
    InstructionOp part = addPart(role, within, after);
    builder.setInsertionPointToEnd(part.getBody());
    return part;
  };
  auto addPrivate = [&](StringRef role, ValueRange subscripts = {}) {
    return *addCells(role, AddressSpace::Private, subscripts);
  };
  SmallVector<Cells, 0> prefixes;
  Cells all;
  InstructionOp combine, keep;
  Values entered = loops;
  for (const Level &level : llvm::reverse(levels)) {
    Values inLoops = around, inItems = without(inLoops, level.loops);
    around = without(inItems, level.items);
    Cells share = addPrivate("share");
    InstructionOp start = open("start", around);
    share.store(builder, loc,
                combiner.buildNeutral(builder, loc, scan.getResultTypes()));

    InstructionOp step = open("step", inLoops, start.getResult());
    Values terms = combine ? all.load(builder, loc) : buildTerms(builder);
    Values old = share.load(builder, loc);
    Values next = combiner.buildCombination(builder, loc, old, terms);
    bool hasOwnTerm = !combine && !scan.getExclusive();
    if (hasOwnTerm || !level.loops.empty())
      prefixes.emplace_back(addPrivate("own", entered))
          .store(builder, loc, hasOwnTerm ? next : old);
    share.store(builder, loc, next);
    if (combine)
      step.addDependency(combine);
    entered = without(entered, level.loops);

    combine = open("combine", around, step.getResult());
    SmallVector<int64_t> axes;
    for (Value item : llvm::reverse(level.items))
      axes.push_back(asIname(item).getTagAttr().getNumber());
    SmallVector<Type> types(scan.getResultTypes());
    llvm::append_range(types, scan.getResultTypes());
    auto across =
        GroupScanOp::create(builder, loc, types, scan.getKind(), axes,
                            share.load(builder, loc), scan.getIsUnsigned());
    combiner.copyDefinitionTo(across);
    Cells before = addPrivate("before");
    (all = addPrivate("all"))
        .store(builder, loc, across.getResults().take_front(next.size()));
    before.store(builder, loc, across.getResults().drop_front(next.size()));

    if (looksBack && &level == levels.begin()) {
      auto earlier = lookBack(around, all, combine);
      if (failed(earlier))
        return failure();
      running = *earlier;
    }
    keep = open("keep", inItems, combine.getResult());
    Values prefix = before.load(builder, loc);
    if (running && &level == levels.begin()) {
      prefix = combiner.buildCombination(
          builder, loc, running->first.load(builder, loc), prefix);
      keep.addDependency(running->second);
    }
    prefixes.emplace_back(addPrivate("prefix", entered))
        .store(builder, loc, prefix);
    instruction.addDependency(keep);
    for (InstructionOp part : {start, step, combine, keep}) {
      if (!loops.empty() && failed(relocate(part, copies)))
        return failure();
      addPrerequisites(part, loops);
    }
  }
  if (!outerLoops.empty()) {
    open("carry", around, keep.getResult());
    Values old = running->first.load(builder, loc);
    running->first.store(
        builder, loc,
        combiner.buildCombination(builder, loc, old, all.load(builder, loc)));
  }

  builder.setInsertionPoint(scan);
  Values results = prefixes.pop_back_val().load(builder, loc);
  for (const Cells &inner : llvm::reverse(prefixes))
    results = combiner.buildCombination(builder, loc, results,
                                        inner.load(builder, loc));
  replace(results);
  return success();
}

bool Scanner::fitsRegisters(ValueRange loops) {
  InameBox box;
  return !box.measure(additions.sets, loops) &&
         box.layout.getConstantSize(loc.getContext()).value_or(INT64_MAX) <=
             mostKept;
}

LogicalResult Scanner::scanItems(bool looksBack) {
  Values outerLoops, loops;
  SmallVector<Level> levels;
  for (Value value : llvm::drop_begin(inames, looksBack)) {
    InameOp iname = asIname(value);
    if (!iname.isLocal()) {
      (levels.empty() ? outerLoops : levels.back().loops).push_back(value);
      loops.append(!levels.empty(), value);
      continue;
    }
    if (levels.empty() || !levels.back().loops.empty() ||
        asIname(levels.back().items.back()).getTagAttr().getNumber() <
            iname.getTagAttr().getNumber())
      levels.emplace_back();
    levels.back().items.push_back(value);
  }
  if (!loops.empty())
    inlineScalars();
  if (failed(checkInnermost(loops)) ||
      failed(checkInputs(loops, !loops.empty())))
    return failure();
  if (!fitsRegisters(loops))
    return scanTwice(outerLoops.size() + levels[0].items.size());
  return scanTile(outerLoops, levels, looksBack);
}

} // namespace mlir::loopy

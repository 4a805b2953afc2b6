// Joins nests that run over the same data, so that it is read once and their
// temporaries need no memory.

#include "Stages.h"

namespace mlir::loopy {

/// Each attempt proves several steps, so a long chain of nests gets only so
/// many.
static constexpr unsigned maxAttempts = 64;
static constexpr int64_t maxOperations = 2000;

using Pairs = llvm::MapVector<const Loop *, const Loop *>;

/// The grid loops of `later` that subscript an array as some of `earlier` do.
static Pairs pairLoops(const Nest &earlier, const Nest &later) {
  Pairs best;
  for (const Traffic &a : earlier.traffic)
    for (const Traffic &b : later.traffic) {
      if (a.array != b.array)
        continue;
      Pairs pairs;
      SmallPtrSet<const Loop *, 4> taken;
      for (auto [x, y] : llvm::zip(a.axes, b.axes))
        if (x && y && x->isOnGrid() && y->isOnGrid() && x->bound == y->bound &&
            !pairs.contains(y) && taken.insert(x).second)
          pairs[y] = x;
      if (pairs.size() > best.size())
        best = pairs;
    }
  return best;
}

/// Whether the fused nest can have a template as good as both had.
static bool isGain(const Nest &earlier, const Nest &later, const Pairs &pairs) {
  if (pairs.empty() || earlier.operations + later.operations > maxOperations)
    return false;
  SmallVector<const Loop *> first = earlier.getGridLoops(),
                            second = later.getGridLoops();
  bool isFirstWhole = first.size() == pairs.size(),
       isSecondWhole = second.size() == pairs.size();
  // A reduction that is shared among groups ends its launch.
  auto isSimple = [](const Nest &nest) {
    return nest.getInnerLanes(64).empty();
  };
  if (isFirstWhole && isSecondWhole)
    return isSimple(later) ? isSimple(earlier) || earlier.runsAlongRows() ||
                                 findProduct(earlier)
                           : later.runsAlongRows() &&
                                 (isSimple(earlier) || earlier.runsAlongRows());
  // A row is then read from the cache.
  auto keepsRows = [&](const Nest &nest, ArrayRef<const Loop *> grid,
                       bool isWhole) {
    auto isPaired = [&](const Loop *loop) {
      return pairs.contains(loop) ||
             llvm::is_contained(llvm::make_second_range(pairs), loop);
    };
    if (isWhole)
      return nest.runsAlongRows() || isSimple(nest);
    return grid.size() == pairs.size() + 1 && !isPaired(grid[0]) &&
           isSimple(nest);
  };
  return (earlier.runsAlongRows() || later.runsAlongRows()) &&
         keepsRows(earlier, first, isFirstWhole) &&
         keepsRows(later, second, isSecondWhole);
}

static bool fuse(Script &script, const Portion &whole, const Nest &earlier,
                 const Nest &later, const Pairs &pairs) {
  StringRef reason =
      "These nests run over the same data, so they share their loops.";
  Names shared;
  for (auto [own, other] : pairs) {
    if (!script.run("rename-iname",
                    {{"old-iname", own->name},
                     {"new-iname", other->name},
                     {"existing-ok", "true"}},
                    reason))
      return false;
    shared.push_back(other->name);
  }
  Portion both = earlier;
  llvm::append_range(both.ids, later.ids);
  if (!divide(script, whole))
    return false;
  Nest fused(script, both);
  if (!llvm::all_of(
          shared, [&](StringRef name) { return fused.find(name)->isOnGrid(); }))
    return false;
  SetVector<StringRef> temporaries;
  for (const Traffic &entry : fused.traffic)
    if (entry.isTemporary && entry.isWrite)
      temporaries.insert(entry.array);
  for (StringRef name : temporaries)
    script.run("unprivatize-temporaries-with-inames",
               {{"privatizing-inames", shared}, {"only-var-names", name}},
               "Each iteration needs only its own part of this temporary.");
  return true;
}

static void fuseIn(Script &script, const Portion &whole, unsigned &attempts) {
  std::optional<SmallVector<Portion, 0>> parts = divide(script, whole);
  if (!parts)
    return;
  SmallVector<std::unique_ptr<Nest>> nests;
  for (const Portion &part : *parts) {
    if (attempts >= maxAttempts)
      return;
    auto nest = std::make_unique<Nest>(script, part);
    for (std::unique_ptr<Nest> &earlier : llvm::reverse(nests)) {
      Pairs pairs = pairLoops(*earlier, *nest);
      if (!isGain(*earlier, *nest, pairs) || ++attempts > maxAttempts ||
          !script.attempt(
              [&] { return fuse(script, whole, *earlier, *nest, pairs); }))
        continue;
      Portion both = *earlier;
      llvm::append_range(both.ids, part.ids);
      earlier = std::make_unique<Nest>(script, both);
      nest.reset();
      break;
    }
    if (nest)
      nests.push_back(std::move(nest));
  }
  for (const std::unique_ptr<Nest> &nest : nests)
    if (nest->ids.size() > 1 && nest->getGridLoops().empty() &&
        nest->loops.size() > 1 && nest->loops[0].isCommon) {
      Portion inside = *nest;
      inside.hostLoops.push_back(nest->loops[0].name);
      fuseIn(script, inside, attempts);
    }
}

void fuseNests(Script &script) {
  unsigned attempts = 0;
  Portion whole;
  for (InstructionOp instruction : script.getKernel().getOps<InstructionOp>())
    whole.ids.push_back(instruction.getName().str());
  if (whole.ids.size() > 1 && whole.ids.size() < 200)
    fuseIn(script, whole, attempts);
}

} // namespace mlir::loopy

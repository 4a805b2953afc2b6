// Finds the scans of a kernel, and shares their terms among work-items and
// groups.

#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "Stages.h"
#include "Tiling.h"

namespace mlir::loopy {

/// Each instruction that might be a scan costs an analysis of the kernel.
static constexpr size_t maxCandidates = 24;
/// A thread takes so many terms, and a work-item scans a row up to the other.
static constexpr int64_t threadChunk = 65536, shortRow = 32;

/// Whether `instruction` builds on its own target, or has a reduction whose
/// range moves with its loops.
static bool mayBeScan(KernelSets &sets, InstructionOp instruction) {
  SetVector<Value> written = writtenVariables(instruction);
  SmallVector<Value> within = instruction.getWithin();
  if (within.empty())
    return false;
  if (written.size() == 1 && readVariables(instruction).contains(written[0]))
    return true;
  SetVector<Value> reduced = loopsOf(instruction);
  isl::Set all = sets.instances(reduced.getArrayRef());
  reduced.set_subtract(within);
  return !reduced.empty() &&
         isl::isSubset(
             isl::projectOut(all, sets.ids(within)) &
                 isl::projectOut(all, sets.ids(reduced.getArrayRef())),
             all) == isl::Answer::No;
}

void findScans(Script &script) {
  Names candidates;
  KernelSets sets(script.getKernel());
  for (InstructionOp instruction : script.getKernel().getOps<InstructionOp>())
    if (candidates.size() <= maxCandidates && mayBeScan(sets, instruction))
      candidates.push_back(instruction.getName().str());
  if (!candidates.empty() && candidates.size() <= maxCandidates)
    script.run("convert-to-scan", {{"within", matching(candidates)}},
               "A running total or a triangular reduction is a scan, which "
               "takes linear work and can run in parallel.");
}

/// Whether the rows of `nest` are enough to keep `count` units busy.
static bool hasRows(const Nest &nest, int64_t count) {
  return nest.getWidth() >= double(count);
}

const Loop *findParallelScan(const Machine &machine, const Nest &nest) {
  auto scanned = llvm::find_if(llvm::reverse(nest.loops),
                               [](const Loop &loop) { return loop.isScanned; });
  if (scanned == nest.loops.rend() || !nest.scratch.empty())
    return nullptr;
  const Loop &loop = *scanned;
  if (!machine.isGpu)
    return (loop.isKnown && loop.length <= 2 * threadChunk) ||
                   hasRows(nest, machine.units)
               ? nullptr
               : &loop;
  // Work-items on neighbouring columns each run along the scan by themselves.
  SmallVector<const Loop *> grid = nest.getGridLoops();
  bool isColumn = !grid.empty() && grid[0]->weight > loop.weight &&
                  hasRows(nest, machine.groupSize);
  return isColumn || loop.length <= shortRow ? nullptr : &loop;
}

bool mapScan(Script &script, const Nest &nest) {
  const Machine &machine = script.machine;
  const Loop *loop = findParallelScan(machine, nest);
  if (!loop)
    return false;
  // Only NVIDIA's and AMD's sub-groups have a known size.
  bool hasShuffles = machine.name != "gpu";
  bool isShared = !hasRows(nest, 2 * machine.units);
  Tiling tiling(script,
                "The scan along '" + loop->name + "' is cut into " +
                    (isShared ? "tiles, each of which a group takes."
                              : "steps, which one group takes in turn."));
  if (!machine.isGpu) {
    tiling.spread(*loop, {{script.choose("scan_chunk", {threadChunk}), ""}});
  } else if (!isShared) {
    tiling.cut(*loop, {{loop->length >= 1024 ? 4 : 1, "unr"},
                       {powerOfTwo(loop->length / 4, 32, 128), "l.0"}});
  } else if (!hasShuffles) {
    tiling.spread(*loop, {{8, "unr"}, {128, "l.0"}});
  } else {
    // A sub-group takes a stretch in steps, each of which is one wide access.
    int64_t bytes = std::clamp<int64_t>(nest.getElementBytes(), 4, 16);
    int64_t run = script.choose("scan_run", {16 / bytes, 2, 4});
    int64_t terms = script.choose("scan_bytes", {128, 64, 192}) / bytes;
    tiling.spread(
        *loop,
        {{run, "unr"},
         {32, "l.0"},
         {nest.operations > 16 ? 2 : terms / std::max<int64_t>(run, 1), "unr"},
         {script.choose("scan_subgroups", {8, 4, 16}), "l.1"}});
  }
  for (const Loop &other : llvm::reverse(nest.loops))
    if (&other != loop && (other.isOnGrid() || (other.isScanned && isShared)))
      tiling.spread(other);
  if (isShared && StringRef(machine.name).starts_with("sm_") &&
      script.choose("single_pass", {1, 0}))
    tiling.run("use-single-pass-scans", {});
  return tiling.finish();
}

} // namespace mlir::loopy

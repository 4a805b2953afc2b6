// Gives each group its own copy of the small arrays that a nest updates
// atomically.

#include "LoopyDialect/Dialect/Dtypes.h"
#include "Stages.h"
#include "Tiling.h"

namespace mlir::loopy {

/// A group makes so many updates for each element of its copies.
static constexpr int64_t updatesPerElement = 32;
/// What a CPU's second cache holds with ease.
static constexpr int64_t cachedBytes = 256 << 10;

bool mapAtomics(Script &script, const Nest &nest) {
  const Machine &machine = script.machine;
  SmallVector<const Loop *> grid = nest.getGridLoops();
  if (grid.empty() || !nest.scratch.empty() || nest.runsAlongRows())
    return false;
  Names arrays;
  int64_t elements = 0,
          room = machine.isGpu ? machine.localBytes / 2 : cachedBytes;
  for (const Traffic &entry : nest.traffic) {
    if (!entry.isAtomic || !entry.isWrite ||
        llvm::is_contained(arrays, entry.array))
      continue;
    VariableOp array =
        KernelNames(script.getKernel()).findVariable(entry.array);
    std::optional<int64_t> size =
        array.getLayout().getConstantSize(array.getContext());
    if (!size || *size > room / std::max<int64_t>(entry.bytes, 4) ||
        (!entry.isIndirect && entry.uses(grid[0])) ||
        (llvm::all_of(grid, [](const Loop *loop) { return loop->isKnown; }) &&
         nest.getWidth() < double(updatesPerElement * *size)))
      continue;
    arrays.push_back(entry.array);
    elements += *size;
    room -= *size * std::max<int64_t>(entry.bytes, 4);
  }
  if (arrays.empty())
    return false;

  int64_t updates =
      std::max(script.choose("atomic_updates",
                             {machine.isGpu ? 16384 : 65536, 4096, 262144}),
               powerOfTwo(double(updatesPerElement * elements), 1, 1 << 20));
  Tiling tiling(script, "Each group updates its own copy of '" + arrays[0] +
                            "', and adds it to the array at the end.");
  int64_t run =
      grid.size() == 1 ? updates : powerOfTwo(grid[0]->length, 1, updates);
  if (machine.isGpu) {
    int64_t lanes =
        powerOfTwo(double(run), 32, std::min<int64_t>(256, machine.groupSize));
    int64_t copies = run >= 4 * lanes && nest.operations <= 32 ? 4 : 1;
    tiling.spread(
        *grid[0],
        {{lanes, "l.0"}, {copies, "unr"}, {run / lanes / copies, ""}});
  } else {
    tiling.spread(*grid[0], {{run, ""}});
  }
  for (const Loop *loop : llvm::drop_begin(grid))
    tiling.spread(*loop, {{loop == grid[1] ? updates / run : 1, ""}});
  if (!tiling.finish())
    return false;
  // An array whose updates cannot go to a copy stays as it is.
  return llvm::count_if(arrays, [&](const std::string &array) {
    return script.run("privatize-atomics",
                      {{"var-name", array}, {"within", matching(nest.ids)}},
                      "");
  });
}

} // namespace mlir::loopy

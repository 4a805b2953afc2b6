// What the templates know about some instructions that share loops.
//
// It holds names and numbers alone, so it outlasts the steps that it leads to.

#ifndef LOOPY_LIB_SCHEDULER_NEST_H
#define LOOPY_LIB_SCHEDULER_NEST_H

#include "Script.h"
#include "llvm/ADT/SmallBitVector.h"

namespace mlir::loopy {

/// The length that is assumed for a loop that nothing bounds.
constexpr double longLoop = 4096;
/// The same for a loop that data bounds.
constexpr double raggedLoop = 32;

/// The operations beyond which a nest is not worth copies or lanes.
constexpr int64_t heavyBody = 400;

struct Loop {
  std::string name;
  /// Its likely length, and the most that it can have.
  double length = 1;
  std::optional<int64_t> bound;
  /// Whether `length` is more than a guess.
  bool isKnown = false;
  /// Whether it is around all instructions of the nest.
  bool isCommon = false;
  /// Whether its iterations, or its terms, may run at once.
  bool isParallel = false;
  bool isReduced = false;
  /// Whether nothing but scans runs from one iteration to the next.
  bool isScanned = false;
  /// Whether data bounds it.
  bool isRagged = false;
  /// The bytes of the accesses that are contiguous along it.
  double weight = 0;
  /// The operations in all instances of its users.
  double work = 0;
  /// The instructions that run over it, by their position in the nest.
  llvm::SmallBitVector users;
  /// Its least value, if that is a constant, and else 0.
  int64_t first = 0;
  /// The dependence that it carries, if any.
  std::string obstacle;

  bool isOnGrid() const { return isCommon && isParallel; }
  bool isAtMost(int64_t most) const { return bound && *bound <= most; }
};

/// The accesses of one instruction to one array that vary along the same loops.
struct Traffic {
  std::string array, instruction;
  int64_t bytes = 0;
  bool isWrite = false, isAtomic = false, isTemporary = false;
  /// Whether data chooses the element, and whether the nest writes the array.
  bool isIndirect = false, isChanged = false;
  SmallVector<const Loop *> loops;
  /// The loop along which neighbours are adjacent, or nearly so.
  const Loop *contiguous = nullptr;
  /// The loop behind each axis, if that is a whole subscript.
  SmallVector<const Loop *> axes;
  /// The loops along which it touches an element again in a later iteration.
  SmallVector<const Loop *> overlaps;
  /// For each axis, the loops that its subscript adds up. An axis that is more
  /// than such a sum, or that differs from access to access, has none.
  SmallVector<SmallVector<const Loop *, 2>> terms;

  bool uses(const Loop *loop) const { return llvm::is_contained(loops, loop); }
  double countElements() const;
};

/// Instructions, and the loops around them that stay on the host.
struct Portion {
  Names ids, hostLoops;
};

class Nest : public Portion {
public:
  Nest(Script &script, const Portion &portion);
  Nest(const Nest &) = delete;
  Nest &operator=(const Nest &) = delete;

  const Loop *find(StringRef name) const;
  /// The loops that can be axes of the grid, the best for `l.0` first.
  SmallVector<const Loop *> getGridLoops() const;
  /// The product of their lengths.
  double getWidth() const;
  /// Other parallel loops, the heaviest first, of which no instruction has two.
  SmallVector<const Loop *> getInnerLanes(double leastLength) const;
  /// Whether the largest array that it streams is contiguous along such a loop.
  bool runsAlongRows() const;
  /// Whether no array varies along both `terms` and the first loop of the grid.
  bool isAllPairs(const Loop *terms) const;
  /// The size of the largest element that it streams.
  int64_t getElementBytes() const;

  /// Outermost first, with reductions last.
  SmallVector<Loop, 0> loops;
  SmallVector<Traffic, 0> traffic;
  /// The operations in its text, and in all its instances.
  int64_t operations = 0;
  double work = 0;
  /// The temporary arrays that each point of the grid may have for itself.
  Names scratch;
  bool holdsGlobalBarrier = false;
  bool isForGpu;

private:
  void addLoops(Script &script, ArrayRef<InstructionOp> instructions);
  void addTraffic(KernelSets &sets, InstructionOp instruction);
};

/// Divides `portion` into the parts that share no further loop, in an order
/// that the dependencies allow. Nothing if there is none.
std::optional<SmallVector<Portion, 0>> divide(Script &script,
                                              const Portion &portion);

/// The arguments for which `iname` spans at most `length` values, in isl
/// syntax. Empty if that cannot be said.
std::string describeShort(Script &script, StringRef iname, int64_t length);

/// A rough number of machine instructions for one instance.
int64_t countOperations(Operation *root);

} // namespace mlir::loopy

#endif

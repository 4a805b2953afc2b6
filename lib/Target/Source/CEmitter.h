// Writes a function in `scf` form as sequential C. The emitters of directives
// build on it.

#ifndef LOOPY_TARGET_SOURCE_CEMITTER_H
#define LOOPY_TARGET_SOURCE_CEMITTER_H

#include "FunctionEmitter.h"
#include "Parallelism.h"

namespace mlir::loopy::source {

/// The function returns 0, 1 if it ran out of memory, or the number of a failed
/// check of bounds. What follows an
/// allocation in its block runs only if that succeeded, and the array is freed
/// at the end of the block.
class CEmitter : public FunctionEmitter {
public:
  CEmitter(FunctionOpInterface function, Language &language, Code &code,
           Accumulators accumulators = Accumulators())
      : FunctionEmitter(function, language, code),
        accumulators(std::move(accumulators)) {}

protected:
  struct Bounds {
    Expr lower, upper, step;
  };

  LogicalResult emitPrologue() override;
  void emitEpilogue() override;
  LogicalResult emitOperation(Operation *op) override;
  void finishBlock(Block &block) override;

  /// Writes `op`, once the allocations before it are checked.
  virtual LogicalResult emitStatement(Operation *op);

  /// Writes the loops of a launch that is not empty, with their directives.
  virtual LogicalResult emitLaunch(scf::ParallelOp launch,
                                   ArrayRef<Bounds> bounds) {
    return emitLoops(launch, bounds);
  }

  /// Are called where heap arrays begin and cease to be usable.
  virtual void acquire(ArrayRef<Value> /*heapArrays*/) {}
  virtual void release(ArrayRef<Value> /*heapArrays*/) {}

  LogicalResult emitLoops(scf::ParallelOp launch, ArrayRef<Bounds> bounds);
  void emitAllocation(memref::AllocOp alloc);
  void emitFree(Value array) { code.add("free(" + arrays[array].name + ");"); }

  /// If denormals are to be flushed, sets that mode and returns the statement
  /// that restores the old one.
  std::string enterDenormalMode();
  /// The statement that sets the mode to the bits of `mode`.
  std::string setDenormalMode(const Expr &mode);
  /// The statement that gives the caller's mode back to its thread.
  std::string restoreDenormalMode;

  /// Returns `collapse` and `reduction` clauses for a nest of `depth` loops.
  std::string getLoopClauses(Operation *loop, size_t depth);

  Accumulators accumulators;
  /// The number of elements of arrays on the heap.
  DenseMap<Value, Expr> lengths;

private:
  struct Allocations {
    SmallVector<Value> owned, unchecked;
    /// The arrays of each check that is open.
    SmallVector<SmallVector<Value>> checks;
  };

  LogicalResult emitParallel(scf::ParallelOp launch);
  void checkAllocations(Block *block);

  DenseMap<Block *, Allocations> allocations;
  /// The variable with the result; empty if nothing can fail.
  std::string status;
};

/// Whether offloaded code takes the length of the argument at `position` in one
/// more parameter. Those follow the others, in the same order.
bool needsLengthParameter(FunctionOpInterface function, unsigned position);

/// Write `function` for OpenMP's threads, and for a device.
LogicalResult emitForThreads(FunctionOpInterface function, Language &language,
                             Code &code, Accumulators accumulators);
LogicalResult emitForOffload(FunctionOpInterface function, Language &language,
                             Code &code, Accumulators accumulators);

} // namespace mlir::loopy::source

#endif // LOOPY_TARGET_SOURCE_CEMITTER_H

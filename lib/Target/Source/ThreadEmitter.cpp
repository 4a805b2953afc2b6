// Adds OpenMP's directives for the host's threads to C.

#include "CEmitter.h"

namespace mlir::loopy::source {
namespace {

class ThreadEmitter final : public CEmitter {
public:
  using CEmitter::CEmitter;

private:
  void annotateLoop(scf::ForOp loop) override {
    if (isVectorizable(loop, accumulators))
      code.add("#pragma omp simd" + getLoopClauses(loop, /*depth=*/1));
  }

  LogicalResult emitLaunch(scf::ParallelOp launch,
                           ArrayRef<Bounds> bounds) override;
};

} // namespace

/// Each thread allocates the heap arrays of the work groups once, and uses them
/// for all the groups that it runs.
LogicalResult ThreadEmitter::emitLaunch(scf::ParallelOp launch,
                                        ArrayRef<Bounds> bounds) {
  SmallVector<memref::AllocOp> perThread;
  launch.walk([&](memref::AllocOp alloc) {
    if (hasInvariantSize(alloc, launch))
      perThread.push_back(alloc);
  });
  std::string clauses = getLoopClauses(launch, bounds.size());
  if (perThread.empty() && !language.flushesDenormals()) {
    code.add("#pragma omp parallel for" + clauses);
    return emitLoops(launch, bounds);
  }

  // A thread that starts here inherits this one's mode, and keeps it for good.
  if (language.flushesDenormals())
    code.add(restoreDenormalMode);
  code.add("#pragma omp parallel");
  code.add("{");
  names.openScope();
  std::string restoreMode = enterDenormalMode();
  for (memref::AllocOp alloc : perThread)
    emitAllocation(alloc);
  code.add("#pragma omp for" + clauses);
  if (failed(emitLoops(launch, bounds)))
    return failure();
  for (memref::AllocOp alloc : perThread)
    emitFree(alloc);
  if (!restoreMode.empty())
    code.add(restoreMode);
  names.closeScope();
  code.add("}");
  if (language.flushesDenormals())
    code.add(setDenormalMode(makeAtom("UINT64_MAX")));
  return success();
}

LogicalResult emitForThreads(FunctionOpInterface function, Language &language,
                             Code &code, Accumulators accumulators) {
  return ThreadEmitter(function, language, code, std::move(accumulators))
      .emit();
}

} // namespace mlir::loopy::source

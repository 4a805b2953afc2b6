// Finds the copies from global to local memory that need not finish before the
// next barrier. It pays only where other elements of the array are read
// meanwhile, as in a pipelined loop: otherwise a load and a store are faster.

#include "LocalMemory.h"
#include "LoopyDialect/Analysis/Accesses.h"
#include "LoopyDialect/Analysis/Grid.h"
#include "LoopyDialect/Conversion/Lowering.h"

namespace mlir::loopy {
namespace {

/// A copy is left alone if more nodes than this lie before the next barrier.
constexpr unsigned maxNodes = 256;

/// Walks a schedule from one copy to the barriers that follow it.
class Window {
public:
  Window(KernelSets &sets, const Access &copy) : sets(sets), copy(copy) {}

  /// Whether the copy has work to overlap with, and none that touches it.
  bool allowsOverlap(RunOp run);

private:
  /// Visits `node` and its later siblings, for the instances that `pairs`
  /// relates to the copy's. Tells whether a barrier ended the visit.
  bool reachesBarrier(Operation *node, const isl::Set &pairs);

  KernelSets &sets;
  const Access &copy;
  unsigned nodes = 0;
  bool hasWork = false, isDisturbed = false;
};

bool Window::reachesBarrier(Operation *node, const isl::Set &pairs) {
  for (; node; node = node->getNextNode()) {
    isDisturbed |= ++nodes > maxNodes;
    auto run = dyn_cast<RunOp>(node);
    if (isDisturbed || isa<BarrierOp>(node) ||
        (run && run.getInstructionOp().getBarrier()))
      return true;
    if (!run) {
      // The loop may have no iterations, so its barriers end nothing here.
      if (Block &body = node->getRegion(0).front(); !body.empty())
        reachesBarrier(&body.front(), pairs);
      continue;
    }
    for (const Access &other : collectAccesses(run.getInstructionOp(), sets))
      if (other.variable == copy.variable) {
        hasWork |= !other.isWrite;
        isDisturbed |= isl::isEmpty(findConflicts(sets, copy, other).set &
                                    pairs) != isl::Answer::Yes;
      }
  }
  return false;
}

bool Window::allowsOverlap(RunOp run) {
  auto groups = llvm::filter_to_vector(
      copy.getInames(), [](Value iname) { return asIname(iname).isGroup(); });
  for (Operation *node = run; !isa<LaunchOp>(node);
       node = node->getParentOp()) {
    SmallVector<Value> loops = loopsAround(node);
    if (reachesBarrier(node->getNextNode(), sameIteration(sets, groups) &
                                                sameIteration(sets, loops)))
      break;
    if (auto loop = dyn_cast<LoopOp>(node->getParentOp()))
      reachesBarrier(&loop.getBody()->front(),
                     sameIteration(sets, groups) &
                         sameIteration(sets, ArrayRef(loops).drop_back()) &
                         earlierIteration(sets, loop.getIname()));
  }
  return hasWork && !isDisturbed;
}

/// Whether `store` puts an element of a global array into a local one, and the
/// launch does not write the first.
bool isFetch(StoreOp store, const DenseSet<StringAttr> &written) {
  auto load = store.getValue().getDefiningOp<LoadOp>();
  VariableOp target = store.getVariableOp(),
             source = load ? load.getVariableOp() : VariableOp();
  return source && !source.isScalarArgument() &&
         source.getRole() != Role::Table &&
         source.getEffectiveSpace() == AddressSpace::Global &&
         !written.contains(source.getStorageName()) &&
         target.getEffectiveSpace() == AddressSpace::Local &&
         !target.getBaseStorage() && !store.getAtomic() &&
         llvm::none_of(target->getUsers(), llvm::IsaPred<DomainOp>);
}

} // namespace

DenseSet<Operation *> findDeferrableCopies(KernelSets &sets) {
  DenseSet<Operation *> copies;
  DenseMap<Operation *, DenseSet<StringAttr>> written;
  sets.getKernel().getSchedule().walk([&](RunOp run) {
    for (Value variable : writtenVariables(run.getInstructionOp()))
      written[run->getParentOfType<LaunchOp>()].insert(
          asVariable(variable).getStorageName());
  });
  sets.getKernel().getSchedule().walk([&](RunOp run) {
    InstructionOp instruction = run.getInstructionOp();
    auto stores = instruction.getBody()->getOps<StoreOp>();
    if (!llvm::hasSingleElement(stores) ||
        !isFetch(*stores.begin(), written[run->getParentOfType<LaunchOp>()]))
      return;
    SmallVector<Access> accesses = collectAccesses(instruction, sets);
    auto isOfTarget = [&](const Access &access) {
      return access.variable == (*stores.begin()).getVariableOp();
    };
    if (llvm::count_if(accesses, isOfTarget) == 1 &&
        Window(sets, *llvm::find_if(accesses, isOfTarget)).allowsOverlap(run))
      copies.insert(*stores.begin());
  });
  return copies;
}

} // namespace mlir::loopy

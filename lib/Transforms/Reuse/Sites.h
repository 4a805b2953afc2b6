// Finds expressions in instructions and in the rules behind them, so that each
// can be analysed where it is evaluated and edited where it is written.

#ifndef LOOPY_TRANSFORMS_REUSE_SITES_H
#define LOOPY_TRANSFORMS_REUSE_SITES_H

#include "LoopyDialect/Analysis/KernelSets.h"
#include "LoopyDialect/Transforms/Reuse.h"
#include "LoopyDialect/Transforms/Transformation.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::loopy {

/// An op that one instruction reaches through one chain of `depth` rule uses.
struct Site {
  Operation *op;
  InstructionOp instruction;
  unsigned depth;
};

/// Whether a `within` sees a rule use as the last level of its own stack.
enum class StackEnd { Enclosing, Itself };

/// The ops that `isTarget` accepts and `within` selects. Rules
/// on the way to them are copied, so that editing a site affects nothing else.
/// Call `tidyRules` afterwards.
FailureOr<SmallVector<Site>>
isolateSites(KernelOp kernel, const Places &within,
             function_ref<bool(Operation *)> isTarget,
             StackEnd end = StackEnd::Enclosing);

/// The option `within`, and whether the kernel has an instruction that it
/// admits.
Places readPlaces(Arguments &arguments);
bool hasPlaces(Arguments &arguments);

/// The instructions of `sites`, each once.
SmallVector<InstructionOp> instructionsOf(ArrayRef<Site> sites);

/// Whether an access or a rule use has all of `tags`.
bool carriesTags(Operation *op, ArrayRef<std::string> tags);
/// `name$tag`, as kernel files write it.
std::string withTags(StringRef name, ArrayRef<std::string> tags);

/// Gives `user` copies of all rules that it uses, and returns them.
SmallVector<RuleOp> copyRulesFor(Operation *user);

/// Erases unused expressions and rules, and merges equal versions of a rule.
void tidyRules(KernelOp kernel);

/// While it lives, some instructions hold expanded copies of their expressions,
/// which analyses can read. What is added to these copies is lost.
class ExpandedView {
public:
  explicit ExpandedView(KernelSets &sets) : sets(sets) {}
  ExpandedView(const ExpandedView &) = delete;
  ExpandedView &operator=(const ExpandedView &) = delete;
  ~ExpandedView() { close(); }

  /// Adds the instructions of `sites`, and leaves the sites themselves
  /// unexpanded. It must come before any other addition.
  LogicalResult addSites(ArrayRef<Site> sites);
  LogicalResult add(InstructionOp instruction);
  /// The copies of site number `site`, one for each place that evaluates it.
  ArrayRef<Operation *> imagesOf(size_t site) const { return images[site]; }
  /// Gives the instructions their own expressions again.
  void close();

private:
  KernelSets &sets;
  llvm::MapVector<Operation *, std::unique_ptr<std::array<Region, 2>>> saved;
  SmallVector<SmallVector<Operation *, 1>> images;
};

} // namespace mlir::loopy

#endif

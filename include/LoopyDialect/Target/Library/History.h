// What a module meant while passes changed it, for `loopy-run --check`.

#ifndef LOOPYDIALECT_TARGET_LIBRARY_HISTORY_H
#define LOOPYDIALECT_TARGET_LIBRARY_HISTORY_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/ADT/StringMap.h"

namespace mlir {
class PassManager;
} // namespace mlir

namespace mlir::loopy {

/// Keeps a copy of a module as written, or as the last pass with `restate` left
/// it, and then one after each pass that changed its kernels' arguments.
class History {
public:
  struct Stage {
    OwningOpRef<ModuleOp> module;
    /// The pass that it follows; empty for the module as written.
    std::string pass;
    bool isRestated = false;
    /// For each kernel that was fused later: its parts here, in running order.
    llvm::StringMap<std::vector<std::string>> parts;

    std::vector<std::string> getParts(StringRef kernel) const;
  };

  /// Follows what `passes` do to `module`. It takes over the action handler of
  /// the context, and must outlive the run.
  History(ModuleOp module, PassManager &passes);
  History(const History &) = delete;
  History &operator=(const History &) = delete;
  ~History();

  ArrayRef<Stage> getStages() const { return stages; }

private:
  struct Recorder;

  void addStage(StringRef pass, bool isRestated);

  ModuleOp module;
  std::vector<Stage> stages;
  /// Whether the running pass has restated a kernel.
  bool isRestating = false;
};

} // namespace mlir::loopy

#endif

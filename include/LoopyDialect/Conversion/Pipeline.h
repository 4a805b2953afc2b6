// A back end's list of named passes, each of which calls one function.

#ifndef LOOPYDIALECT_CONVERSION_PIPELINE_H
#define LOOPYDIALECT_CONVERSION_PIPELINE_H

#include "mlir/Pass/PassManager.h"

#include <tuple>

namespace mlir::loopy {

/// MLIR's flags, such as `--mlir-print-ir-after-all`, apply to these passes.
/// They run on the calling thread, and the IR is not verified between them. The
/// dialects that they create ops of must be loaded.
class Pipeline {
public:
  explicit Pipeline(Operation *root);

  /// Adds a pass that calls `function(op, arguments...)` for each outermost
  /// `OpTy`, which may be the root. It fails if `function` gives a failure.
  /// Arguments that are lvalues are kept by reference.
  template <typename OpTy, typename Function, typename... Arguments>
  void add(StringLiteral name, Function function, Arguments &&...arguments) {
    std::tuple<Arguments...> kept(std::forward<Arguments>(arguments)...);
    addPass(name, llvm::IsaPred<OpTy>, [=](Operation *op) -> LogicalResult {
      auto all = std::tuple_cat(std::tuple(cast<OpTy>(op)), kept);
      if constexpr (std::is_convertible_v<decltype(std::apply(function, all)),
                                          LogicalResult>)
        return std::apply(function, all);
      else
        std::apply(function, all);
      return success();
    });
  }

  LogicalResult run() { return passes.run(root); }

private:
  void addPass(StringLiteral name, std::function<bool(Operation *)> matches,
               std::function<LogicalResult(Operation *)> apply);

  Operation *root;
  PassManager passes;
};

} // namespace mlir::loopy

#endif

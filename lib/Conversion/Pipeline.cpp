// A back end's list of named passes, each of which calls one function.

#include "LoopyDialect/Conversion/Pipeline.h"

#include "mlir/Pass/Pass.h"

namespace mlir::loopy {

namespace {

struct NamedPass : PassWrapper<NamedPass, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(NamedPass)

  StringRef getName() const override { return name; }
  StringRef getArgument() const override { return name; }

  void runOnOperation() override {
    SmallVector<Operation *> targets;
    getOperation()->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (!matches(op))
        return WalkResult::advance();
      targets.push_back(op);
      return WalkResult::skip();
    });
    for (Operation *op : targets)
      if (failed(apply(op)))
        return signalPassFailure();
  }

  StringRef name;
  std::function<bool(Operation *)> matches;
  std::function<LogicalResult(Operation *)> apply;
};

} // namespace

Pipeline::Pipeline(Operation *root) : root(root), passes(root->getName()) {
  passes.enableVerifier(false);
  // It fails in a program that has not registered the flags.
  std::ignore = applyPassManagerCLOptions(passes);
}

void Pipeline::addPass(StringLiteral name,
                       std::function<bool(Operation *)> matches,
                       std::function<LogicalResult(Operation *)> apply) {
  auto pass = std::make_unique<NamedPass>();
  pass->name = name;
  pass->matches = std::move(matches);
  pass->apply = std::move(apply);
  passes.addPass(std::move(pass));
}

} // namespace mlir::loopy

// Watches passes for fusions, restatements and changes of arguments.

#include "LoopyDialect/Target/Library/History.h"

#include "LoopyDialect/Transforms/Actions.h"
#include "LoopyDialect/Transforms/TransformOps.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::loopy {

/// Equal for two modules whose kernels can be called in the same way.
static std::string printInterface(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream os(text);
  for (auto kernel : module.getOps<KernelOp>()) {
    os << kernel.getSymName() << ':';
    for (VariableOp argument : kernel.getArguments())
      os << argument.getName() << ' ' << argument.getDtype()
         << argument.getShape() << static_cast<int>(argument.getRole());
  }
  return text;
}

std::vector<std::string> History::Stage::getParts(StringRef kernel) const {
  auto found = parts.find(kernel);
  return found == parts.end() ? std::vector{kernel.str()} : found->second;
}

struct History::Recorder : PassInstrumentation {
  explicit Recorder(History &history) : history(history) {}

  void runAfterPass(Pass *pass, Operation *op) override {
    if (op != history.module || history.module.getOps<KernelOp>().empty())
      return;
    bool isRestated = std::exchange(history.isRestating, false);
    if (isRestated)
      history.stages.clear();
    if (isRestated || printInterface(history.module) !=
                          printInterface(*history.stages.back().module))
      history.addStage(pass->getArgument(), isRestated);
  }

  History &history;
};

History::History(ModuleOp module, PassManager &passes) : module(module) {
  addStage("", /*isRestated=*/false);
  passes.addInstrumentation(std::make_unique<Recorder>(*this));
  module.getContext()->registerActionHandler(
      [this](function_ref<void()> run, const tracing::Action &action) {
        run();
        isRestating |= isa<RestateAction>(action);
        const auto *fusion = dyn_cast<FusionAction>(&action);
        if (!fusion)
          return;
        for (Stage &stage : stages) {
          std::vector<std::string> parts;
          for (StringRef part : fusion->parts)
            llvm::append_range(parts, stage.getParts(part));
          stage.parts[fusion->name] = std::move(parts);
        }
      });
}

History::~History() { module.getContext()->registerActionHandler(nullptr); }

void History::addStage(StringRef pass, bool isRestated) {
  stages.push_back({module.clone(), pass.str(), isRestated, {}});
  eraseTransformScripts(*stages.back().module);
}

} // namespace mlir::loopy

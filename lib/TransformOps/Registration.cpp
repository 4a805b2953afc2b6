// Adds an op for each transformation pass to the transform dialect.

#include "LoopyDialect/Transforms/TransformOps.h"
#include "Ops.h"

namespace mlir::loopy {

ArrayRef<PassOption> getPassOptions() {
  static constexpr PassOption options[] = {
#include "LoopyDialect/Transforms/PassOptions.inc"
  };
  return options;
}

namespace {

/// `PassOp` under one name. The context wants a type id for each name.
struct NamedModel : RegisteredOperationName::Model<PassOp> {
  NamedModel(Dialect *dialect, StringRef opName) : Model(dialect) {
    name = StringAttr::get(dialect->getContext(), opName);
    typeID = ownId;
  }

  SelfOwningTypeID ownId;
};

struct LoopyExtension : transform::TransformDialectExtension<LoopyExtension> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LoopyExtension)
  using Base::Base;

  void init() {
    declareGeneratedDialect<LoopyDialect>();
    addCustomInitializationStep([](MLIRContext *context) {
      auto *dialect = context->getLoadedDialect<transform::TransformDialect>();
      // With assertions on, `registerTransformOps` calls a function that a
      // libMLIR without them lacks.
      if (!RegisteredOperationName::lookup(MatchOp::getOperationName(),
                                           context)) {
        RegisteredOperationName::insert<MatchOp>(*dialect);
        RegisteredOperationName::insert<ConvertLinalgOp>(*dialect);
      }
      for (const PassOption &option : getPassOptions()) {
        std::string name =
            PassOp::getOperationName().str() + toSnakeCase(option.pass);
        if (!RegisteredOperationName::lookup(name, context))
          RegisteredOperationName::insert(
              std::make_unique<NamedModel>(dialect, name), {});
      }
    });
  }
};

} // namespace

void registerTransformOps(DialectRegistry &registry) {
  registry.addExtensions<LoopyExtension>();
}

static bool isScript(Operation &op) {
  if (auto module = dyn_cast<ModuleOp>(op))
    return !module.getBody()->empty() && llvm::all_of(module, isScript);
  return op.getName().getDialectNamespace() ==
         transform::TransformDialect::getDialectNamespace();
}

void eraseTransformScripts(ModuleOp module) {
  module->removeAttr(transform::TransformDialect::kWithNamedSequenceAttrName);
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(*module.getBody())))
    if (isScript(op) && op.use_empty())
      op.erase();
}

} // namespace mlir::loopy

// The pass of each transformation, and its function on options. Both hand their
// options to its `Transformation`.

#include "LoopyDialect/Transforms/CallPasses.h"
#include "LoopyDialect/Transforms/CollectivePasses.h"
#include "LoopyDialect/Transforms/Fusion.h"
#include "LoopyDialect/Transforms/FusionPasses.h"
#include "LoopyDialect/Transforms/GpuPasses.h"
#include "LoopyDialect/Transforms/InstructionPasses.h"
#include "LoopyDialect/Transforms/KernelPass.h"
#include "LoopyDialect/Transforms/LaunchPasses.h"
#include "LoopyDialect/Transforms/LayoutPasses.h"
#include "LoopyDialect/Transforms/LoopPasses.h"
#include "LoopyDialect/Transforms/PreparePasses.h"
#include "LoopyDialect/Transforms/ReductionPasses.h"
#include "LoopyDialect/Transforms/ReusePasses.h"
#include "LoopyDialect/Transforms/SchedulePasses.h"
#include "LoopyDialect/Transforms/Transformation.h"

namespace mlir::loopy {

#include "LoopyDialect/Transforms/PassBases.inc"

#define LOOPY_OPTION(member, flag) arguments.set(flag, given.member);

#define LOOPY_TRANSFORMATION(Name, function, flag, options)                    \
  static Arguments toArguments(const Name##Options &given) {                   \
    Arguments arguments;                                                       \
    options return arguments;                                                  \
  }                                                                            \
                                                                               \
  LogicalResult function(KernelOp kernel, const Name##Options &given) {        \
    Arguments arguments = toArguments(given);                                  \
    return Name##Transformation.applyTo(kernel, arguments);                    \
  }                                                                            \
                                                                               \
  namespace {                                                                  \
  struct Name##Pass : NestablePass<impl::Name##Base<Name##Pass>> {             \
    using NestablePass::NestablePass;                                          \
    Arguments readOptions() {                                                  \
      Name##Pass &given = *this;                                               \
      Arguments arguments;                                                     \
      options return arguments;                                                \
    }                                                                          \
    LogicalResult transformModule(ModuleOp module) override {                  \
      Arguments arguments = readOptions();                                     \
      return Name##Transformation.applyTo(module, arguments);                  \
    }                                                                          \
    bool isFor(KernelOp op) override {                                         \
      Arguments arguments = readOptions();                                     \
      arguments.bind(op);                                                      \
      return !Name##Transformation.isFor ||                                    \
             Name##Transformation.isFor(arguments);                            \
    }                                                                          \
  };                                                                           \
  }
#include "LoopyDialect/Transforms/Transformations.h.inc"

const Transformation *findTransformation(StringRef pass, Arguments &defaults) {
#define LOOPY_TRANSFORMATION(Name, function, flag, options)                    \
  if (pass == (flag)) {                                                        \
    defaults = toArguments(Name##Options());                                   \
    return &Name##Transformation;                                              \
  }
#include "LoopyDialect/Transforms/Transformations.h.inc"
  return nullptr;
}

FailureOr<KernelOp> fuseKernels(ModuleOp module,
                                const FuseKernelsOptions &options) {
  Arguments arguments = toArguments(options);
  return fuseKernels(module, arguments);
}

} // namespace mlir::loopy

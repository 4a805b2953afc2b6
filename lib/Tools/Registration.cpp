// Registers the project's dialect and passes.

#include "LoopyDialect/Tools/Registration.h"
#include "LoopyDialect/Conversion/Lowering.h"
#include "LoopyDialect/Transforms/TransformOps.h"

#include "LoopyDialect/AllPasses.inc"

#include <mutex>

namespace mlir::loopy {

void registerLoopyDialect(DialectRegistry &registry) {
  insertLoweredDialects(registry);
  registerInvokeInterfaces(registry);
  registerTransformOps(registry);
}

void registerLoopyPasses() {
  static std::once_flag done;
  std::call_once(done, registerPassGroups);
}

} // namespace mlir::loopy

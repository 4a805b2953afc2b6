// Registers everything that the commands offer.

#include "LoopyDialect/Dialect/Loopy.h"
#include "LoopyDialect/Tools/Driver.h"
#include "LoopyDialect/Tools/Registration.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Target/LLVMIR/Dialect/All.h"

namespace mlir::loopy {

void registerCommandPasses() {
  registerAllPasses();
  registerLoopyPasses();
}

void registerCommandDialects(DialectRegistry &registry) {
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registerAllToLLVMIRTranslations(registry);
  registerLoopyDialect(registry);
  // A diagnostic quotes the user's line; a dump of the op would bury it.
  registry.addExtension(+[](MLIRContext *context, LoopyDialect *) {
    context->printOpOnDiagnostic(false);
  });
}

} // namespace mlir::loopy

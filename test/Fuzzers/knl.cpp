// Fuzzes the reader of `.knl` files, and lowers what it accepts.

#include "Session.h"

using namespace mlir;
using namespace mlir::loopy;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Session &session = Session::get();
  OwningOpRef<ModuleOp> module =
      importKernelFile(asText(data, size), "input.knl", &session.context);
  if (session.step(bool(module)))
    session.exportAndLower(*module);
  return 0;
}

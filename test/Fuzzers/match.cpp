// Fuzzes the match language.

#include "LoopyDialect/Analysis/Match.h"
#include "Session.h"

using namespace mlir;
using namespace mlir::loopy;

static constexpr StringRef source = R"(kernel scale
  domain {[i]: 0 <= i < n}
  arg a, b: float32[n]
begin
  <> t = 2 * a[i]  {id=fetch_aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa, tags=x:y}
  b[i] = t  {id=store}
end
)";

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static Session session;
  static OwningOpRef<ModuleOp> module =
      importKernelFile(source, "input.knl", &session.context);
  session.require(bool(module), "the kernel does not import");
  KernelOp kernel = *module->getOps<KernelOp>().begin();
  session.step(succeeded(selectInstructions(kernel, asText(data, size))));
  return 0;
}

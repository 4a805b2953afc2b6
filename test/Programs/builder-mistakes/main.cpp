// Misuses KernelBuilder, and prints the diagnostics and what stays in the
// module.

#include "LoopyDialect/Dialect/KernelBuilder.h"

using namespace mlir;
using namespace mlir::loopy;

int main() {
  MLIRContext context;
  context.printOpOnDiagnostic(false);
  ScopedDiagnosticHandler print(&context, [](Diagnostic &message) {
    llvm::outs() << message.str() << "\n";
  });
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&context));
  auto build = [&](StringRef name, function_ref<void(KernelBuilder &)> fill) {
    KernelBuilder b(*module, module->getLoc(), name);
    fill(b);
    (void)b.finish();
  };
  build("triangle", [](KernelBuilder &b) {
    b.scalar("n", b.getI32Type());
    b.domain("[n] -> { [i] : 0 <= i < n }");
    b.domain("[n, i] -> { [j] : i < j < n }");
  });
  build("triangle", [](KernelBuilder &b) {});
  build("malformed", [](KernelBuilder &b) { b.domain("{ [i] : 0 <= }"); });
  build("unknown", [](KernelBuilder &b) { b.assume("[m] -> { : m > 0 }"); });
  build("invalid", [](KernelBuilder &b) {
    VariableOp x = b.array("x", Role::Input, b.getF32Type());
    b.instruction("copy", {}, [&] { b.store(b.load(x), x); });
  });
  module->print(llvm::outs());
  return 0;
}

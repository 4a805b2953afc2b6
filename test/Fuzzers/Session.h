// What the fuzzers that make IR share.

#ifndef LOOPY_TEST_FUZZERS_SESSION_H
#define LOOPY_TEST_FUZZERS_SESSION_H

#include "LoopyDialect/Conversion/Lowering.h"
#include "LoopyDialect/Dialect/Loopy.h"
#include "LoopyDialect/Target/KernelFile.h"
#include "mlir/IR/Verifier.h"
#include "llvm/Support/ErrorHandling.h"

namespace mlir::loopy {

/// A context that insists on an error for each failure, and for nothing else.
class Session {
public:
  /// Attributes live as long as their context, so it is replaced now and then.
  static Session &get() {
    static std::unique_ptr<Session> session;
    static unsigned uses = 0;
    if (uses++ % 2000 == 0)
      session = std::make_unique<Session>();
    session->error.clear();
    return *session;
  }

  Session() {
    context.loadDialect<LoopyDialect>();
    context.printOpOnDiagnostic(false);
    context.getDiagEngine().registerHandler([this](Diagnostic &diagnostic) {
      if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
        error = "error: " + diagnostic.str();
    });
  }

  void require(bool holds, StringRef what) {
    if (!holds)
      llvm::report_fatal_error(what + " " + error);
  }

  void forgetErrors() { error.clear(); }

  /// Passes on whether a step has succeeded.
  bool step(bool hasSucceeded) {
    require(hasSucceeded == error.empty(), "result and diagnostics disagree");
    error.clear();
    return hasSucceeded;
  }

  /// What the verifier has let through exports and lowers, or is refused.
  void exportAndLower(ModuleOp module) {
    step(succeeded(exportKernelFile(module, llvm::nulls())));
    if (step(succeeded(lowerToSCF(module))))
      require(succeeded(verify(module)), "lowering made invalid IR");
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};

private:
  std::string error;
};

inline StringRef asText(const uint8_t *data, size_t size) {
  return {reinterpret_cast<const char *>(data), size};
}

} // namespace mlir::loopy

#endif

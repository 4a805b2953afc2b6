// loopy-lsp-server: mlir-lsp-server with the loopy dialect, and for kernel
// files.

#include "Commands.h"
#include "KernelFiles.h"
#include "LoopyDialect/Tools/Driver.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"

int lspServerMain(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::loopy::registerCommandDialects(registry);
  mlir::loopy::registerCommandPasses();
  // Upstream's server parses its options itself.
  auto has = [&](llvm::StringRef option) {
    return llvm::any_of(llvm::ArrayRef(argv, argc), [&](llvm::StringRef word) {
      return word.ltrim('-') == option;
    });
  };
  using Style = llvm::lsp::JSONStreamStyle;
  mlir::loopy::serveKernelFiles(registry,
                                has("lit-test") || has("input-style=delimited")
                                    ? Style::Delimited
                                    : Style::Standard,
                                has("lit-test") || has("pretty"));
  return failed(mlir::MlirLspServerMain(argc, argv, registry)) ? 1 : 0;
}

// loopy-lsp-server: mlir-lsp-server with the loopy dialect.

#include "Commands.h"
#include "LoopyDialect/Tools/Driver.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"

int lspServerMain(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::loopy::registerCommandDialects(registry);
  mlir::loopy::registerCommandPasses();
  return failed(mlir::MlirLspServerMain(argc, argv, registry)) ? 1 : 0;
}

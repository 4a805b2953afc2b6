// loopy-lsp-server: mlir-lsp-server with the loopy dialect.

#include "LoopyDialect/Tools/Driver.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::loopy::registerCommandDialects(registry);
  mlir::loopy::registerCommandPasses();
  return failed(mlir::MlirLspServerMain(argc, argv, registry)) ? 1 : 0;
}

// Serves `.knl` files beside upstream's language server.

#ifndef LOOPY_TOOLS_LOOPY_LSP_SERVER_KERNELFILES_H
#define LOOPY_TOOLS_LOOPY_LSP_SERVER_KERNELFILES_H

#include "mlir/IR/DialectRegistry.h"
#include "llvm/Support/LSP/Transport.h"

namespace mlir::loopy {

/// Upstream's server takes no other language, and reads `stdin`. This puts a
/// stream there that answers the messages about kernel files, and passes on the
/// rest.
void serveKernelFiles(const DialectRegistry &registry,
                      llvm::lsp::JSONStreamStyle style, bool isPretty);

} // namespace mlir::loopy

#endif

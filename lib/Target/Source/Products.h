// Keeps compilers from fusing a product with a sum that it is no term of.

#ifndef LOOPY_TARGET_SOURCE_PRODUCTS_H
#define LOOPY_TARGET_SOURCE_PRODUCTS_H

#include "Language.h"

namespace mlir::loopy::source {

/// Compilers fuse across statements and through memory. If a product that must
/// be rounded can reach a sum, this has `language` forbid that. Where it must
/// forbid all fusing, and the device fuses fast, the rest becomes `fma`.
void keepProductsRounded(ModuleOp module, Language &language);

} // namespace mlir::loopy::source

#endif // LOOPY_TARGET_SOURCE_PRODUCTS_H

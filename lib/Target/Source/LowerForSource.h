// Lowers kernels to the form that a source language is written from.

#ifndef LOOPY_TARGET_SOURCE_LOWERFORSOURCE_H
#define LOOPY_TARGET_SOURCE_LOWERFORSOURCE_H

#include "LoopyDialect/Runtime/Signature.h"
#include "LoopyDialect/Target/Source.h"

namespace mlir::loopy::source {

/// On an array argument: its position among the kernel's arguments, where that
/// differs because a complex number before it has become two.
constexpr StringLiteral positionAttrName = "loopy.position";

/// Lowers `module`, and keeps in attributes what the lowered form does not say
/// of the arguments: signs, lengths and positions. With the kernels'
/// `signatures`, also which are overwritten.
LogicalResult lowerForSource(ModuleOp module, SourceLanguage language,
                             ArrayRef<runtime::Signature> signatures = {});

/// Removes those attributes, from a module that goes on to be host code.
void dropArgumentAttributes(ModuleOp module);

} // namespace mlir::loopy::source

#endif // LOOPY_TARGET_SOURCE_LOWERFORSOURCE_H

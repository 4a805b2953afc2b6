// Pieces of custom syntax that several ops share.

#ifndef LOOPY_LIB_DIALECT_SYNTAX_H
#define LOOPY_LIB_DIALECT_SYNTAX_H

#include "LoopyDialect/Dialect/Loopy.h"

namespace mlir::loopy {

/// `name "x"`, which may be left out if the op's result is written `%x`.
ParseResult parseName(OpAsmParser &parser, StringAttr &name);
void printName(OpAsmPrinter &printer, Operation *op, StringAttr name);

/// An optional tag such as `g.0`.
ParseResult parseBareTag(OpAsmParser &parser, TagAttr &tag);
void printBareTag(OpAsmPrinter &printer, Operation *op, TagAttr tag);

/// A string in isl notation, or an `affine_set`.
ParseResult parseBareSet(AsmParser &parser, SetAttr &set);
void printBareSet(OpAsmPrinter &printer, Operation *op, SetAttr set);

/// One list of types, for the operands and for the results.
ParseResult parseSameTypes(OpAsmParser &parser, SmallVectorImpl<Type> &operands,
                           SmallVectorImpl<Type> &results);
void printSameTypes(OpAsmPrinter &printer, Operation *, TypeRange operands,
                    TypeRange);

} // namespace mlir::loopy

#endif

// Prints the ops of an expression as text of the kernel language.

#ifndef LOOPYDIALECT_LANGUAGE_EXPRESSIONPRINTER_H
#define LOOPYDIALECT_LANGUAGE_EXPRESSIONPRINTER_H

#include "LoopyDialect/Language/Types.h"

namespace mlir::loopy::knl {

/// `value` as a user would write it, shortened to fit a message.
std::string printExpression(Value value);

} // namespace mlir::loopy::knl

#endif

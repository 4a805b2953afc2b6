// Turns the text of an `--arg` into a value.

#ifndef LOOPY_TOOLS_RUN_PARSEVALUE_H
#define LOOPY_TOOLS_RUN_PARSEVALUE_H

#include "Array.h"

namespace mlir::loopy::runtime {

/// `text` is a number as Python prints it, or the path of a .npy file. The
/// result has the argument's type, and its shape is not checked.
Status parseValue(const Argument &argument, const std::string &text,
                  Array &value);

/// Makes an integer or bool scalar, unless `number` is beyond the type's range.
Status makeInteger(const Argument &argument, Integer number, Array &value);

} // namespace mlir::loopy::runtime

#endif

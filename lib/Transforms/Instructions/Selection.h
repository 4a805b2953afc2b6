// How the instruction passes find the instructions that an option names.

#ifndef LOOPY_LIB_TRANSFORMS_INSTRUCTIONS_SELECTION_H
#define LOOPY_LIB_TRANSFORMS_INSTRUCTIONS_SELECTION_H

#include "LoopyDialect/Analysis/Match.h"
#include "LoopyDialect/Transforms/KernelPass.h"

namespace mlir::loopy {

/// `text` as a query: one word without a colon is an id.
inline std::string asQuery(StringRef text) {
  text = text.trim();
  bool isId = !text.empty() && text.find_first_of(": ()") == StringRef::npos;
  return (isId ? "id:" : "") + text.str();
}

/// The instructions that `text`, the value of the required `option`, selects.
inline FailureOr<SmallVector<InstructionOp>>
requireInstructions(KernelOp kernel, StringRef text, StringRef option) {
  if (text.trim().empty())
    return emitError(kernel.getLoc())
           << "'" << option << "' names no instruction";
  return selectInstructions(kernel, asQuery(text));
}

} // namespace mlir::loopy

#endif

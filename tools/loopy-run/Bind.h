// Completes the arguments of a call from those that the user gave.

#ifndef LOOPY_TOOLS_RUN_BIND_H
#define LOOPY_TOOLS_RUN_BIND_H

#include "Array.h"

#include <map>

namespace mlir::loopy::runtime {

using NamedArrays = std::map<std::string, Array>;

/// A value for every argument of a kernel, in the signature's order.
struct Binding {
  std::vector<Array> arrays;
  std::vector<Layout> layouts;
  Values integers;
};

/// Solves for the parameters that `given` lacks, checks assumptions and shapes,
/// and makes the missing arrays: zeros for an output, and if `random`, seeded
/// values for an input. The arrays in `given` have their argument's type.
Status bindArguments(const Signature &signature, const NamedArrays &given,
                     bool random, Binding &binding);

} // namespace mlir::loopy::runtime

#endif

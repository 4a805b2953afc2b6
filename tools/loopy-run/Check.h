// `--check`: runs the reference of a kernel, and compares each element.

#ifndef LOOPY_TOOLS_RUN_CHECK_H
#define LOOPY_TOOLS_RUN_CHECK_H

#include "Kernel.h"

#include <deque>

namespace mlir::loopy::runtime {

/// The kernels that a compiled one must agree with when they are called in
/// turn: one, unless it was fused.
class Reference {
public:
  /// Loads the reference of `kernel` from the library at `path`.
  Status load(const std::string &path, const Signature &kernel);

  /// Prints what it compares with, and the verdict if that is a pass. `outputs`
  /// are what `kernel` gave for `binding`.
  Status check(const Signature &kernel, const Binding &binding,
               const NamedArrays &outputs) const;

private:
  /// The second list has the versions with wide sums, where a part has one.
  std::deque<Kernel> parts, wideParts;
};

} // namespace mlir::loopy::runtime

#endif

// Cuts the loops of one launch into parts, and gives them the axes of its grid.

#ifndef LOOPY_LIB_SCHEDULER_TILING_H
#define LOOPY_LIB_SCHEDULER_TILING_H

#include "Nest.h"

namespace mlir::loopy {

/// One part of a loop: so many values with this tag. A length of 1 is left out,
/// unless it is a local axis.
struct Part {
  int64_t length;
  std::string tag;
};

/// The inames of a loop's parts, innermost first. Those left out are empty.
struct Parts {
  Names inner;
  std::string outer;
};

/// After a refusal its steps do nothing, and `finish` is false.
class Tiling {
public:
  Tiling(Script &script, const Twine &reason)
      : script(script), reason(reason.str()) {}

  /// `parts` are innermost first.
  Parts cut(const Loop &loop, ArrayRef<Part> parts);
  /// The same, and what remains is meant for a group axis.
  Parts spread(const Loop &loop, ArrayRef<Part> parts = {});
  void tag(StringRef iname, StringRef tag);
  void prioritize(ArrayRef<std::string> inames);
  void run(StringRef pass, ArrayRef<Setting> settings);
  void explain(const Twine &text) { reason = text.str(); }

  /// Gives the group axes to the longest of what was spread, in that order.
  bool finish();

private:
  Script &script;
  std::string reason;
  Names tags;
  SmallVector<std::pair<std::string, double>> groups;
  bool isValid = true;
};

/// A loop of a constant length.
Loop fixedLoop(StringRef name, int64_t length);

/// The least power of two that is no less than `value`, within the limits.
int64_t powerOfTwo(double value, int64_t least, int64_t most);

} // namespace mlir::loopy

#endif

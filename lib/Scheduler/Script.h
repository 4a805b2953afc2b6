// Applies public passes to a kernel, and keeps them as flags.

#ifndef LOOPY_LIB_SCHEDULER_SCRIPT_H
#define LOOPY_LIB_SCHEDULER_SCRIPT_H

#include "LoopyDialect/Analysis/LoopSurvey.h"
#include "LoopyDialect/Scheduler/AutoSchedule.h"

namespace mlir::loopy {

using Names = SmallVector<std::string>;

/// An option of a pass. One without values is left out.
struct Setting {
  Setting(StringRef flag, ArrayRef<std::string> values)
      : flag(flag), values(values) {}
  Setting(StringRef flag, const Names &values) : flag(flag), values(values) {}
  Setting(StringRef flag, StringRef value)
      : flag(flag), values(!value.empty(), value.str()) {}
  Setting(StringRef flag, const std::string &value)
      : Setting(flag, StringRef(value)) {}
  Setting(StringRef flag, const char *value)
      : Setting(flag, StringRef(value)) {}
  Setting(StringRef flag, int64_t value)
      : Setting(flag, std::to_string(value)) {}

  StringRef flag;
  Names values;
};

/// The match expression for some instructions.
std::string matching(ArrayRef<std::string> ids);

/// Each function that gives a truth value has changed nothing if it is false.
class Script {
public:
  Script(Transaction &edit, const Scheduling &how);

  KernelOp getKernel() const { return edit.getKernel(); }
  /// The dependences as they are now. A step ends its life.
  LoopSurvey &getSurvey();

  bool run(StringRef pass, ArrayRef<Setting> settings, const Twine &reason);
  /// Keeps all of `steps` or none.
  bool attempt(function_ref<bool()> steps);

  /// The first of `values`, unless the user has chosen otherwise.
  int64_t choose(StringRef name, ArrayRef<int64_t> values);
  std::string freshName(const Twine &base) const;

  const Machine &machine;
  const Scheduling &how;
  Schedule schedule;
  /// What to tell the user, if this schedule is kept.
  SmallVector<std::pair<Location, std::string>> remarks;

private:
  Transaction &edit;
  /// Whether the flags need not name the kernel.
  bool isAlone = true;
  std::unique_ptr<LoopSurvey> survey;
};

} // namespace mlir::loopy

#endif

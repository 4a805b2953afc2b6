// Applies public passes to a kernel, and keeps them as flags.

#include "Script.h"
#include "LoopyDialect/Polyhedral/Budgets.h"
#include "LoopyDialect/Transforms/Transformation.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/InterleavedRange.h"

namespace mlir::loopy {

/// A step with so many questions beyond their budget is slow and seldom
/// proved.
static constexpr unsigned maxHardQuestions = 2;

std::string matching(ArrayRef<std::string> ids) {
  return ids.empty() ? "" : "id:" + llvm::join(ids, " or id:");
}

void Schedule::print(raw_ostream &os) const {
  for (const auto &[name, values] : choices) {
    SetVector<int64_t> distinct(llvm::from_range, values);
    if (distinct.size() > 1)
      os << "# choice " << name << ": " << llvm::interleaved(distinct, " ")
         << '\n';
  }
  StringRef last;
  for (const Step &step : steps) {
    if (!step.reason.empty() && std::exchange(last, step.reason) != step.reason)
      os << "# " << step.reason << '\n';
    os << "--" << step.pass;
    if (!step.options.empty())
      os << "=\"" << step.options << '"';
    os << '\n';
  }
}

Script::Script(Transaction &edit, const Scheduling &how)
    : machine(how.machine), how(how), edit(edit) {
  if (Block *module = getKernel()->getBlock())
    isAlone = llvm::hasSingleElement(module->getOps<KernelOp>());
}

LoopSurvey &Script::getSurvey() {
  if (!survey)
    survey = LoopSurvey::create(getKernel());
  return *survey;
}

bool Script::run(StringRef pass, ArrayRef<Setting> settings,
                 const Twine &reason) {
  Arguments arguments;
  const Transformation *transformation = findTransformation(pass, arguments);
  Names words;
  for (const auto &[flag, values] : settings) {
    if (values.empty())
      continue;
    arguments.set(flag, ArrayRef(values));
    // Quotes around the first and the last of a list would be read as one pair.
    StringRef marks = values.size() > 1 ? "{}" : "''";
    auto quoted = llvm::map_to_vector(values, [&](const std::string &value) {
      return value.empty() || StringRef(value).contains(' ')
                 ? marks[0] + value + marks[1]
                 : value;
    });
    words.push_back((flag + "=" + llvm::join(quoted, ",")).str());
  }
  if (!isAlone)
    words.push_back(("kernel=" + getKernel().getSymName()).str());
  arguments.bind(getKernel());
  bool isApplied = succeeded(edit.group(pass, [&] {
    isl::TotalBudget patience(UINT64_MAX, maxHardQuestions);
    return transformation->apply(edit, arguments);
  }));
  if (!isApplied) {
    schedule.refusals.push_back(
        ("refused --" + pass + "=\"" + llvm::join(words, " ") + "\"").str());
    return false;
  }
  survey.reset();
  schedule.steps.push_back({pass.str(), llvm::join(words, " "), reason.str()});
  return true;
}

bool Script::attempt(function_ref<bool()> steps) {
  size_t count = schedule.steps.size(), said = remarks.size();
  if (succeeded(edit.group("", [&] { return success(steps()); })))
    return true;
  if (count != schedule.steps.size())
    survey.reset();
  schedule.steps.truncate(count);
  remarks.truncate(said);
  return false;
}

int64_t Script::choose(StringRef name, ArrayRef<int64_t> values) {
  if (auto chosen = how.choices.find(name); chosen != how.choices.end())
    return std::max(chosen->second,
                    *llvm::min_element(values) ? int64_t(1) : 0);
  schedule.choices.try_emplace(name.str(), values);
  return values.front();
}

std::string Script::freshName(const Twine &base) const {
  return KernelNames(getKernel()).freshName(base);
}

} // namespace mlir::loopy

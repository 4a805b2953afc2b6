// Searches the choices of --auto-schedule, one at a time.

#include "TuneSchedule.h"

#include "Load.h"
#include "Search.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <set>
#include <sstream>

namespace mlir::loopy::runtime {

static bool isAutomaticSchedule(std::string_view word) {
  word = word.substr(0, word.find('='));
  return word == "--auto-schedule" || word == "-auto-schedule";
}

bool hasAutomaticSchedule(const Options &options) {
  return std::any_of(options.compileFlags.begin(), options.compileFlags.end(),
                     isAutomaticSchedule);
}

/// `options` with more settings for the pass.
static Options withSettings(Options options, const std::string &settings) {
  std::string &flag =
      *std::find_if(options.compileFlags.begin(), options.compileFlags.end(),
                    isAutomaticSchedule);
  if (!settings.empty())
    flag += concat(flag.find('=') == std::string::npos ? "=" : " ", settings);
  return options;
}

namespace {

/// The value of each choice that differs from the default. The empty name
/// stands for the sizes.
using Variant = std::map<std::string, std::string>;

class ScheduleTuner {
public:
  ScheduleTuner(const Options &options, const std::string &folder)
      : options(options), flagFile(folder + "/schedule.flags"),
        search(options) {}

  /// Gives the settings of the fastest variant.
  Status run(std::string &settings);

private:
  Status consider(const Variant &variant);
  /// Learns the alternatives that the last schedule lists, and gives whether
  /// its passes are new.
  bool readSchedule();

  const Options &options;
  std::string flagFile;
  Search search;
  NamedArrays given;
  std::map<std::string, std::vector<std::string>> alternatives;
  std::set<Variant> tried;
  std::set<std::string> schedules;
  Variant best;
};

} // namespace

static std::string describe(const Variant &variant) {
  std::string sizes, choices;
  for (const auto &[name, value] : variant)
    if (name.empty())
      sizes = concat("sizes=", value);
    else
      choices += concat(choices.empty() ? "choices=" : ",", name, ":", value);
  return concat(sizes, sizes.empty() || choices.empty() ? "" : " ", choices);
}

static std::string describeSizes(const Signature &signature,
                                 const Binding &binding) {
  std::string text;
  for (size_t i = 0; i < signature.arguments.size(); ++i)
    if (const Argument &argument = signature.arguments[i];
        !argument.isArray && argument.type->isInteger())
      if (std::string value = binding.arrays[i].printElement(0);
          value[0] != '-' && value.size() < 19)
        text += concat(text.empty() ? "" : ",", argument.name, ":", value);
  return text;
}

bool ScheduleTuner::readSchedule() {
  std::ifstream file(flagFile);
  std::string passes;
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    std::string mark, kind, name;
    words >> mark >> kind >> name;
    if (mark != "#")
      passes += line;
    else if (kind == "choice")
      alternatives.try_emplace(name.substr(0, name.size() - 1),
                               std::istream_iterator<std::string>(words),
                               std::istream_iterator<std::string>());
  }
  return schedules.insert(passes).second;
}

Status ScheduleTuner::consider(const Variant &variant) {
  if (search.isOutOfTime() || !tried.insert(variant).second)
    return {};
  std::string settings = describe(variant);
  Kernel kernel;
  LOOPY_TRY(loadKernel(
      withSettings(options, concat(settings, " emit='", flagFile, "'")), kernel,
      nullptr, Messages::Hidden));
  if (!readSchedule())
    return {};
  const Signature &signature = kernel.getSignature();
  if (search.isEmpty())
    LOOPY_TRY(readArguments(signature, options, given));
  Binding binding;
  LOOPY_TRY(bindAndKeep(signature, options, given, binding));
  if (std::string sizes = describeSizes(signature, binding); !sizes.empty())
    alternatives.try_emplace("", 1, sizes);
  bool isBest = false;
  LOOPY_TRY(search.consider(
      kernel, binding, settings.empty() ? "the default" : settings, isBest));
  if (isBest)
    best = variant;
  return {};
}

Status ScheduleTuner::run(std::string &settings) {
  // What is wrong with the default is reported when it is compiled to be run.
  if (consider({}).failed())
    return {};
  for (size_t count = 0; count != tried.size();) {
    count = tried.size();
    for (const auto &[name, values] : alternatives)
      for (const std::string &value : values) {
        Variant variant = best;
        variant[name] = value;
        if (!name.empty() && value == values.front())
          variant.erase(name);
        // A variant may ask for more than the device has.
        std::ignore = consider(variant);
      }
  }
  settings = describe(best);
  search.announce(settings.empty()
                      ? "--auto-schedule"
                      : concat("--auto-schedule='", settings, "'"));
  return {};
}

Status tuneSchedule(Options &options) {
  std::error_code error;
  if (options.input == "-" || std::filesystem::is_fifo(options.input, error))
    return invalid(
        "--tune compiles its input many times, so that must be a file");
  std::string settings;
  LOOPY_TRY(withFolder([&](const std::string &folder) {
    return ScheduleTuner(options, folder).run(settings);
  }));
  options = withSettings(options, settings);
  return {};
}

} // namespace mlir::loopy::runtime

// Turns the command line into a loaded kernel and its arguments.

#include "Load.h"

#include "ParseValue.h"
#include "Temporaries.h"

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace mlir::loopy::runtime {

Status withFolder(const std::function<Status(const std::string &)> &use) {
  auto folder = TemporaryPath::makeFolder();
  if (folder.get().empty())
    return invalid("cannot create a temporary folder: ", std::strerror(errno));
  return use(folder.get());
}

Status loadKernel(const Options &options, Kernel &kernel, Reference *reference,
                  Messages messages) {
  bool compiled = false;
  LOOPY_TRY(isLibrary(options.input, compiled));
  if (compiled && !options.compileFlags.empty())
    return invalid("'", options.compileFlags.front(),
                   "' is not an option for a library that is already compiled");
  auto load = [&](const std::string &path) {
    LOOPY_TRY(kernel.load(path, options.kernel, Kernel::Version::Compiled));
    return reference ? reference->load(path, kernel.getSignature()) : Status();
  };
  if (compiled)
    return load(options.input);
  return withFolder([&](const std::string &folder) {
    std::string path = folder + "/kernel.so";
    std::vector<std::string> arguments = options.compileFlags;
    arguments.insert(arguments.end(), {options.input, "-o", path});
    if (reference)
      arguments.emplace_back("--with-reference");
    LOOPY_TRY(runCompiler(arguments, folder, messages));
    return load(path);
  });
}

Status readArguments(const Signature &signature, const Options &options,
                     NamedArrays &given) {
  std::vector<std::string> names = signature.getNames();
  for (const auto &[name, text] : options.arguments) {
    auto found = std::find(names.begin(), names.end(), name);
    if (found == names.end()) {
      std::string list;
      for (const std::string &known : names)
        list += concat(list.empty() ? "" : ", ", known);
      return invalid("kernel '", signature.name, "' has no argument '", name,
                     "'\nnote: its arguments are: ", list);
    }
    if (given.count(name))
      return invalid("'", name, "' is given twice");
    auto position = static_cast<size_t>(found - names.begin());
    LOOPY_TRY(parseValue(signature.arguments[position], text, given[name]));
  }
  return {};
}

} // namespace mlir::loopy::runtime

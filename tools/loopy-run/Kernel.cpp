// Loads a compiled library, and runs and times one of its kernels.

#include "Kernel.h"

#include "Process.h"

#include "LoopyDialect/Runtime/Description.h"
#include "LoopyDialect/Runtime/SharedObject.h"

#include <chrono>

namespace mlir::loopy::runtime {

Kernel::~Kernel() {
  if (library)
    api.close(library);
}

Status Kernel::load(const std::string &path, const std::string &name,
                    Version version) {
  SharedObject object;
  // Without a slash, the loader would search the system's folders.
  std::string file = path.find('/') == std::string::npos ? "./" + path : path;
  LOOPY_TRY(object.open(concat("'", path, "'"), {file.c_str()}));
  decltype(&loopy_format_version) getVersion = nullptr;
  object.bind("loopy_format_version", getVersion);
  if (!getVersion)
    return invalid("'", path, "' was not made by loopy-compile");
  if (getVersion() != LOOPY_FORMAT_VERSION)
    return fail(LOOPY_WRONG_VERSION, "'", path, "' has format version ",
                getVersion(), ", but loopy-run reads version ",
                LOOPY_FORMAT_VERSION, "\nnote: compile the kernel again");
  const char *opener =
      version == Version::Reference ? "loopy_open_reference" : "loopy_open";
  if (version == Version::Reference && !object.find(opener))
    return invalid("'", path,
                   "' holds no reference to check against\n"
                   "note: compile it with --with-reference");
  decltype(&loopy_open) open = nullptr;
  object.bind(opener, open);
  object.bind("loopy_describe", api.describe);
  object.bind("loopy_last_error", api.lastError);
  object.bind("loopy_call", api.call);
  object.bind("loopy_allocate", api.allocate);
  object.bind("loopy_free", api.free);
  object.bind("loopy_upload", api.upload);
  object.bind("loopy_close", api.close);
  LOOPY_TRY(object.checkBindings());
  library = open();
  return choose(name);
}

Status Kernel::choose(const std::string &name) {
  Description description;
  LOOPY_TRY(parseDescription(api.describe(library), description));
  target = description.target;
  std::string names;
  for (const Signature &kernel : description.kernels) {
    if (name.empty() ? description.kernels.size() == 1 : kernel.name == name) {
      signature = kernel;
      return {};
    }
    names += concat(position++ ? ", " : "", kernel.name);
  }
  if (name.empty())
    return invalid("there are several kernels: ", names,
                   "\nnote: choose one with --kernel");
  return invalid("there is no kernel '", name,
                 "'\nnote: the kernels are: ", names);
}

Status Kernel::check(loopy_status status) const {
  return status == LOOPY_OK ? Status() : Status{status, api.lastError()};
}

/// Gives each argument's memory: its own if the kernel can read it in place.
Status Kernel::pack(const Binding &binding,
                    std::vector<Buffer> &buffers) const {
  for (size_t i = 0; i < binding.arrays.size(); ++i) {
    const Array &array = binding.arrays[i];
    const Layout &layout = binding.layouts[i];
    Buffer &buffer = buffers.emplace_back(array.buffer);
    if (!signature.arguments[i].isOutput && array.hasLayout(layout))
      continue;
    LOOPY_TRY(Buffer::create(layout.bytes, buffer));
    array.scatter(layout, buffer.data.get());
  }
  return {};
}

static std::vector<loopy_argument>
toArguments(const std::vector<Buffer> &buffers) {
  std::vector<loopy_argument> arguments;
  arguments.reserve(buffers.size());
  for (const Buffer &buffer : buffers)
    arguments.push_back({buffer.data.get(), buffer.bytes});
  return arguments;
}

Status Kernel::call(const std::vector<loopy_argument> &arguments,
                    const loopy_options &options) const {
  return check(api.call(library, position, arguments.data(), arguments.size(),
                        &options));
}

Status Kernel::run(const Binding &binding, const loopy_options &options,
                   NamedArrays &outputs) const {
  std::vector<Buffer> buffers;
  LOOPY_TRY(pack(binding, buffers));
  FaultGuard guard;
  LOOPY_TRY(call(toArguments(buffers), options));
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (!signature.arguments[i].isOutput)
      continue;
    const Array &input = binding.arrays[i];
    Array &output = outputs[signature.arguments[i].name];
    output = {input.type, input.shape, buffers[i]};
    if (input.hasLayout(binding.layouts[i]))
      continue;
    LOOPY_TRY(Array::create(*input.type, input.shape, output));
    output.gather(binding.layouts[i], buffers[i].data.get());
  }
  return {};
}

static bool needsMoreRuns(size_t runs, Kernel::Effort effort,
                          std::chrono::steady_clock::time_point start) {
  return runs < effort.leastRuns ||
         (runs < 1000 &&
          std::chrono::steady_clock::now() - start < effort.budget);
}

Status Kernel::measure(const Binding &binding, loopy_options options,
                       std::vector<double> &seconds, Effort effort) const {
  std::vector<Buffer> buffers;
  LOOPY_TRY(pack(binding, buffers));
  std::vector<loopy_argument> arguments = toArguments(buffers);
  std::vector<std::shared_ptr<void>> memories(buffers.size());
  auto upload = [&](size_t i) {
    return check(api.upload(library, memories[i].get(), 0,
                            buffers[i].data.get(), buffers[i].bytes, &options));
  };
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (!signature.arguments[i].isArray)
      continue;
    void *memory = nullptr;
    LOOPY_TRY(
        check(api.allocate(library, buffers[i].bytes, &memory, &options)));
    memories[i].reset(memory,
                      [&](void *held) { api.free(library, held, &options); });
    arguments[i].data = memory;
    LOOPY_TRY(upload(i));
  }

  FaultGuard guard;
  options.flags |= LOOPY_ON_DEVICE;
  LOOPY_TRY(call(arguments, options));
  for (auto start = std::chrono::steady_clock::now();
       needsMoreRuns(seconds.size(), effort, start);) {
    // What is updated in place starts each run from the same values.
    for (size_t i = 0; i < buffers.size(); ++i)
      if (signature.arguments[i].isInput && signature.arguments[i].isOutput)
        LOOPY_TRY(upload(i));
    options.seconds = &seconds.emplace_back();
    LOOPY_TRY(call(arguments, options));
  }
  return {};
}

} // namespace mlir::loopy::runtime

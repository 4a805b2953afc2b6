// Compiles a module's kernels, and links them with the runtime.

#include "LoopyDialect/Target/Library/Compile.h"

#include "Header.h"
#include "HostCode.h"
#include "KernelWork.h"
#include "LLVMTargets.h"
#include "Reference.h"

#include "LoopyDialect/Conversion/Workspace.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

extern "C" const char loopyRuntimeArchive[], loopyRuntimeArchiveEnd[];

namespace mlir::loopy {

/// Lowers `module` for the target, and leaves its host code in `generator`.
static FailureOr<LibraryParts> buildParts(ModuleOp module, Signatures kernels,
                                          const Target &target,
                                          const TargetOptions &options,
                                          CodeGenerator &generator,
                                          bool isReference = false) {
  FailureOr<DeviceCode> code = target.compile(module, options);
  if (failed(code))
    return failure();
  LibraryParts parts = {target, std::move(*code), {}, isReference};
  runtime::Description &description = parts.description;
  description.target = target.name;
  description.runsOnHost = target.runsOnHost();
  // Emitted C sets the mode itself.
  description.flushDenormals =
      options.flushDenormals && parts.code.hostObject.empty();
  description.kernels = std::move(kernels);
  for (const DeviceCode::Image &image : parts.code.images)
    description.images.push_back({image.name, image.bytes.size()});
  // Host code that only computes sizes runs on any machine of its architecture.
  bool computes = target.runsOnHost() && parts.code.hostObject.empty();
  if (failed(buildHostCode(module, parts,
                           computes ? options : TargetOptions{"generic"},
                           generator)))
    return failure();
  return parts;
}

static FailureOr<std::string> compileReference(const LibraryOptions &options,
                                               ModuleOp scheduled,
                                               const Signatures &kernels) {
  FailureOr<Reference> reference =
      buildReference(options.asWritten, scheduled, kernels);
  if (failed(reference))
    return failure();
  CodeGenerator generator(getFirstLocation(scheduled));
  if (failed(buildParts(*reference->lowered, reference->signatures,
                        *findTarget("cpu"), {"generic"}, generator,
                        /*isReference=*/true)))
    return failure();
  return generator.emitObject();
}

static FailureOr<std::string> link(ArrayRef<std::string> objects,
                                   ArrayRef<std::string> flags, Location loc) {
  std::string name = llvm::sys::Process::GetEnv("LOOPY_CC").value_or("");
  std::string driver = findProgram(name.empty() ? "cc" : name);
  if (driver.empty()) {
    InFlightDiagnostic error =
        emitError(loc, "linking needs a C compiler, and none was found");
    error.attachNote() << "install gcc, or name one in LOOPY_CC";
    return LogicalResult(error);
  }
  Workspace workspace(loc);
  std::vector<std::string> command = {driver, "-shared", "-s", "-o",
                                      workspace.getPath("library.so")};
  if (StringRef tools = getLLVMToolsFolder();
      llvm::sys::fs::can_execute(tools + "/ld.lld"))
    llvm::append_values(command, "-fuse-ld=lld", "-B" + tools.str());
  for (auto [position, object] : llvm::enumerate(objects))
    command.push_back(workspace.write(std::to_string(position) + ".o", object));
  StringRef archive(loopyRuntimeArchive,
                    loopyRuntimeArchiveEnd - loopyRuntimeArchive);
  llvm::append_values(
      command, workspace.write("runtime.a", archive), "-Xlinker",
      "--version-script=" +
          workspace.write("exports", "{ global: loopy_*; *_get_library; "
                                     "*_enter_unchecked; local: *; };\n"),
      "-Wl,--undefined=loopy_call,--no-undefined,--gc-sections,--as-needed");
  llvm::append_range(command, flags);
  llvm::append_values(command, "-l:libstdc++.so.6", "-lm", "-ldl", "-pthread");
  workspace.run(command);
  return workspace.read("library.so");
}

FailureOr<CompiledLibrary> compileLibrary(ModuleOp module,
                                          const LibraryOptions &options) {
  Location loc = getFirstLocation(module);
  const Target *target =
      findTarget(options.target.empty() ? "cpu" : options.target);
  if (!target)
    return LogicalResult(emitError(loc)
                         << "there is no target '" << options.target << "'");
  ModuleOp scheduled = options.beforeLowering ? options.beforeLowering : module;
  FailureOr<Signatures> kernels = getSignatures(scheduled);
  if (failed(kernels) || failed(addWork(scheduled, *kernels)))
    return failure();

  SmallVector<std::string> objects;
  auto add = [&](FailureOr<std::string> object) {
    if (succeeded(object))
      objects.push_back(std::move(*object));
    return succeeded(object);
  };
  if (options.asWritten && !add(compileReference(options, scheduled, *kernels)))
    return failure();
  CodeGenerator generator(loc);
  FailureOr<LibraryParts> parts =
      buildParts(module, *kernels, *target, options, generator);
  if (failed(parts) || !add(generator.emitObject()))
    return failure();
  if (!parts->code.hostObject.empty())
    objects.push_back(parts->code.hostObject);
  std::vector<std::string> flags = {"-O2", "-fPIC"};
  for (StringRef file : options.linkedFiles) {
    SmallString<128> path;
    if (std::error_code error = llvm::sys::fs::real_path(file, path))
      return LogicalResult(emitError(loc) << "cannot link '" << file
                                          << "': " << error.message());
    flags.emplace_back(path);
    if (llvm::sys::path::filename(path).contains(".so"))
      llvm::append_values(
          flags, "-Xlinker",
          ("-rpath=" + llvm::sys::path::parent_path(path)).str());
  }
  llvm::append_range(flags, parts->code.linkFlags);
  FailureOr<std::string> linked = link(objects, flags, loc);
  if (failed(linked))
    return failure();
  return CompiledLibrary{std::move(*linked),
                         printHeader(parts->description, parts->standalone)};
}

LogicalResult emitLLVM(ModuleOp module, const TargetOptions &options,
                       raw_ostream &os) {
  FailureOr<Signatures> kernels = getSignatures(module);
  CodeGenerator generator(getFirstLocation(module));
  if (failed(kernels) || failed(buildParts(module, *kernels, *findTarget("cpu"),
                                           options, generator)))
    return failure();
  os << generator.getModule();
  return success();
}

} // namespace mlir::loopy

// Runs the system's C compiler as a linker, and asks it what sources include.

#include "Link.h"

#include "Header.h"

#include "LoopyDialect/Conversion/Workspace.h"
#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/xxhash.h"

extern "C" const char loopyRuntimeArchive[], loopyRuntimeArchiveEnd[];

namespace mlir::loopy {

using Words = std::vector<std::string>;

/// The prerequisites of a rule in Make's syntax.
static Words parseRule(StringRef rule) {
  Words files(1);
  for (StringRef rest = rule.split(':').second; !rest.empty();
       rest = rest.drop_front()) {
    if (rest.starts_with("\\ ") || rest.starts_with("\\#") ||
        rest.starts_with("$$")) {
      rest = rest.drop_front();
      files.back() += rest[0];
    } else if (!llvm::isSpace(rest[0]) && !rest.starts_with("\\\n")) {
      files.back() += rest[0];
    } else if (!files.back().empty()) {
      files.emplace_back();
    }
  }
  llvm::erase(files, "");
  return files;
}

namespace {

class Linker {
public:
  Linker(std::string driver, const LibraryParts &parts, Location loc)
      : driver(std::move(driver)), parts(parts), loc(loc), workspace(loc) {}

  void addObject(StringRef bytes) {
    files.push_back(
        workspace.write(std::to_string(files.size()) + ".o", bytes));
    hashes.push_back(llvm::xxh3_64bits(bytes));
  }
  LogicalResult addFile(StringRef file);
  FailureOr<CompiledLibrary> link();
  LogicalResult findIncludes(Words &included);

private:
  std::string driver;
  const LibraryParts &parts;
  Location loc;
  Workspace workspace;
  Words files, sources, flags;
  SmallVector<uint64_t> hashes;
};

} // namespace

LogicalResult Linker::addFile(StringRef file) {
  SmallString<128> path;
  std::error_code error = llvm::sys::fs::real_path(file, path);
  auto contents = error ? error : llvm::MemoryBuffer::getFile(path);
  if (!contents)
    return emitError(loc) << "cannot link '" << file
                          << "': " << contents.getError().message();
  StringRef bytes = (*contents)->getBuffer();
  hashes.push_back(llvm::xxh3_64bits(bytes));
  files.emplace_back(path);
  if (llvm::sys::path::filename(path).contains(".so"))
    llvm::append_values(flags, "-Xlinker",
                        ("-rpath=" + llvm::sys::path::parent_path(path)).str());
  else if (llvm::identify_magic(bytes) == llvm::file_magic::unknown)
    sources.emplace_back(path);
  return success();
}

FailureOr<CompiledLibrary> Linker::link() {
  std::string identity = llvm::utohexstr(
      llvm::xxh3_64bits(StringRef(reinterpret_cast<char *>(hashes.data()),
                                  hashes.size_in_bytes())),
      /*LowerCase=*/true, /*Width=*/16);
  Words command = {driver,
                   "-shared",
                   "-s",
                   "-O2",
                   "-fPIC",
                   "-o",
                   workspace.getPath("library.so")};
  if (StringRef tools = getLLVMToolsFolder();
      llvm::sys::fs::can_execute(tools + "/ld.lld"))
    llvm::append_values(command, "-fuse-ld=lld", "-B" + tools.str());
  llvm::append_values(
      command, "-Xlinker",
      "--version-script=" +
          workspace.write("exports", "{ global: loopy_*; *_get_library; "
                                     "*_enter_unchecked; local: *; };\n"),
      "-Wl,--undefined=loopy_call,--no-undefined,--gc-sections,--as-needed");
  for (auto &[alias, symbol] : getOwnSymbols(identity, parts.standalone))
    command.push_back("-Wl,--defsym=" + alias + "=" + symbol);
  llvm::append_range(command, files);
  command.push_back(workspace.write(
      "runtime.a", StringRef(loopyRuntimeArchive,
                             loopyRuntimeArchiveEnd - loopyRuntimeArchive)));
  llvm::append_range(command, flags);
  llvm::append_range(command, parts.code.linkFlags);
  llvm::append_values(command, "-l:libstdc++.so.6", "-lm", "-ldl", "-pthread");
  workspace.run(command);
  FailureOr<std::string> linked = workspace.read("library.so");
  if (failed(linked))
    return failure();
  return CompiledLibrary{
      std::move(*linked),
      printHeader(parts.description, parts.standalone, identity)};
}

LogicalResult Linker::findIncludes(Words &included) {
  SmallVector<Words> runs;
  for (const std::string &source : sources)
    runs.push_back({source});
  std::string extra = llvm::sys::Process::GetEnv("LOOPY_CFLAGS").value_or("");
  if (!extra.empty() && !parts.code.hostObject.empty()) {
    Words &run = runs.emplace_back(Words{"-xc", "/dev/null"});
    for (StringRef flag : llvm::split(extra, ' '))
      if (!flag.empty())
        run.push_back(flag.str());
  }
  for (Words &run : runs) {
    run.insert(run.begin(), {driver, "-O2", "-fPIC", "-M", "-MT", "library",
                             "-MF", workspace.write("rule", "")});
    workspace.run(run);
    FailureOr<std::string> rule = workspace.read("rule");
    if (failed(rule))
      return failure();
    llvm::append_range(included, parseRule(*rule));
  }
  llvm::erase(included, "/dev/null");
  return success();
}

FailureOr<CompiledLibrary> linkLibrary(ArrayRef<std::string> objects,
                                       const LibraryParts &parts,
                                       const LibraryOptions &options,
                                       Location loc) {
  std::string name = llvm::sys::Process::GetEnv("LOOPY_CC").value_or("");
  std::string driver = findProgram(name.empty() ? "cc" : name);
  if (driver.empty()) {
    InFlightDiagnostic error =
        emitError(loc, "linking needs a C compiler, and none was found");
    error.attachNote() << "install gcc, or name one in LOOPY_CC";
    return LogicalResult(error);
  }
  Linker linker(driver, parts, loc);
  for (StringRef object : objects)
    linker.addObject(object);
  for (StringRef file : options.linkedFiles)
    if (failed(linker.addFile(file)))
      return failure();
  FailureOr<CompiledLibrary> library = linker.link();
  if (succeeded(library) && options.findsIncludes &&
      failed(linker.findIncludes(library->includedFiles)))
    return failure();
  return library;
}

} // namespace mlir::loopy

// Expands flag files, and names the characters in options that were pasted.

#include "LoopyDialect/Tools/CommandLine.h"
#include "LoopyDialect/Language/Lookalikes.h"
#include "mlir/Pass/PassRegistry.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/WithColor.h"

namespace mlir::loopy {

CommandLine::CommandLine(int &argc, char **&argv)
    : init(argc, argv),
      status(runtime::expandFlagFiles({argv, argv + argc}, expanded)) {
  for (const std::string &word : expanded.words)
    words.push_back(word.c_str());
  argc = static_cast<int>(words.size());
  argv = const_cast<char **>(words.data());
}

bool CommandLine::hasSwitch(StringRef name) const {
  return llvm::any_of(words, [&](StringRef word) {
    return word.starts_with("-") && word.ltrim('-') == name;
  });
}

std::vector<std::string> CommandLine::getFilesRead() const {
  std::vector<std::string> files = expanded.files;
  for (StringRef word : words) {
    StringRef value = word.split("transform-library-paths=").second;
    llvm::BumpPtrAllocator text;
    llvm::StringSaver saver(text);
    SmallVector<const char *> tokens;
    llvm::cl::TokenizeGNUCommandLine(value, saver, tokens);
    if (tokens.empty())
      continue;
    for (StringRef path : llvm::split(StringRef(tokens[0]).trim("{})"), ',')) {
      files.push_back(path.str());
      std::error_code isNoFolder;
      for (llvm::sys::fs::directory_iterator entry(path, isNoFolder), end;
           !isNoFolder && entry != end; entry.increment(isNoFolder))
        files.push_back(entry->path());
    }
  }
  return files;
}

/// The part of `word` that can be no path, which may hold any character.
static StringRef withoutPath(StringRef word) {
  if (word.starts_with("-")) {
    StringRef name = word.take_until([](char c) { return c == '='; });
    bool isPass = PassInfo::lookup(name.ltrim('-')) &&
                  !name.contains("preload") && !name.contains("snapshot");
    return isPass ? word : name;
  }
  bool isOption =
      knl::Lookalike::at(word).has_value() && !llvm::sys::fs::exists(word);
  return isOption ? word : "";
}

/// Reports at the first place in a flag file that holds `rest`, if any does.
static void report(const knl::Lookalike &lookalike, StringRef word,
                   StringRef rest, ArrayRef<std::string> flagFiles) {
  llvm::SourceMgr files;
  SMLoc place;
  StringRef wanted = rest.take_until(
      [](char c) { return llvm::isSpace(c) || c == '"' || c == '\''; });
  for (StringRef path : flagFiles) {
    if (place.isValid() || !llvm::sys::fs::is_regular_file(path))
      continue;
    auto file = llvm::MemoryBuffer::getFile(path);
    if (size_t at = file ? (*file)->getBuffer().find(wanted) : StringRef::npos;
        at != StringRef::npos) {
      place = SMLoc::getFromPointer((*file)->getBufferStart() + at);
      files.AddNewSourceBuffer(std::move(*file), SMLoc());
    }
  }
  std::string message =
      ("unexpected " + lookalike.description + " in the option '" + word +
       "'; write '" + (lookalike.isQuote ? "\"" : lookalike.plain) +
       "' instead")
          .str();
  if (place.isValid())
    files.PrintMessage(place, llvm::SourceMgr::DK_Error, message);
  else
    llvm::SMDiagnostic("", llvm::SourceMgr::DK_Error, message)
        .print(nullptr, llvm::errs());
}

LogicalResult CommandLine::check() const {
  if (status.failed()) {
    llvm::WithColor::error() << status.message << '\n';
    return failure();
  }
  for (auto [previous, word] : llvm::zip(words, llvm::drop_begin(words))) {
    if (StringRef(previous) == "-o")
      continue;
    for (StringRef rest = withoutPath(word); !rest.empty();
         rest = rest.drop_front())
      if (std::optional<knl::Lookalike> lookalike = knl::Lookalike::at(rest)) {
        report(*lookalike, word, rest, expanded.files);
        return failure();
      }
  }
  return success();
}

} // namespace mlir::loopy

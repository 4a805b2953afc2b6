// Expands flag files, and names the characters in options that were pasted.

#include "LoopyDialect/Tools/CommandLine.h"
#include "LoopyDialect/Language/Lookalikes.h"
#include "LoopyDialect/Runtime/FlagFile.h"
#include "mlir/Pass/PassRegistry.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::loopy {

static void tokenize(StringRef text, llvm::StringSaver &saver,
                     SmallVectorImpl<const char *> &words,
                     bool /*marksLines*/) {
  for (const std::string &word : runtime::splitFlagFile(text))
    words.push_back(saver.save(word).data());
}

CommandLine::CommandLine(int &argc, char **&argv)
    : init(argc, argv), typed(argv, argv + argc), words(typed) {
  llvm::cl::ExpansionContext files(text, tokenize);
  // The parser meets the same error, and reports it.
  if (llvm::errorToBool(files.expandResponseFiles(words)))
    return;
  argc = static_cast<int>(words.size());
  argv = const_cast<char **>(words.data());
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
                   StringRef rest, ArrayRef<const char *> typed) {
  llvm::SourceMgr files;
  SMLoc place;
  StringRef wanted = rest.take_until(
      [](char c) { return llvm::isSpace(c) || c == '"' || c == '\''; });
  for (StringRef argument : typed) {
    if (place.isValid() || !argument.consume_front("@"))
      continue;
    auto file = llvm::MemoryBuffer::getFile(argument);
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

LogicalResult CommandLine::checkCharacters() const {
  for (auto [previous, word] : llvm::zip(words, llvm::drop_begin(words))) {
    if (StringRef(previous) == "-o")
      continue;
    for (StringRef rest = withoutPath(word); !rest.empty();
         rest = rest.drop_front())
      if (std::optional<knl::Lookalike> lookalike = knl::Lookalike::at(rest)) {
        report(*lookalike, word, rest, typed);
        return failure();
      }
  }
  return success();
}

} // namespace mlir::loopy

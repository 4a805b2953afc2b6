// The limits that only a command can set.

#include "Limits.h"
#include "LoopyDialect/Analysis/IslLimit.h"
#include "LoopyDialect/Tools/Driver.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Support/FileUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/WithColor.h"

#include <csignal>

namespace mlir::loopy {

static constexpr size_t maxBrackets = 1500;

static llvm::cl::opt<unsigned> islSeconds(
    "isl-seconds", llvm::cl::init(defaultIslSeconds), llvm::cl::value_desc("n"),
    llvm::cl::desc(
        "Give isl the steps of about n seconds for each pass; 0 for no limit"));

/// MLIR 22 crashes on `array<index: 1>`.
static bool isArrayOfIndices(StringRef before, StringRef after) {
  return before.rtrim().ends_with("array") &&
         after.ltrim().take_while(llvm::isAlnum) == "index";
}

std::optional<ParserHazard> findParserHazard(StringRef text) {
  SmallVector<char> open;
  for (const char *at = text.begin(); at < text.end(); ++at) {
    if (*at == '"') {
      while (++at < text.end() && *at != '"' && *at != '\n')
        at += *at == '\\';
    } else if (*at == '/' && at[1] == '/') {
      at = std::find(at, text.end(), '\n');
    } else if (StringRef("([{<").contains(*at) && at[1] != '=') {
      open.push_back(*at);
      size_t offset = at - text.begin();
      if (open.size() > maxBrackets)
        return ParserHazard{offset, ("brackets nest more than " +
                                     Twine(maxBrackets) + " levels deep")
                                        .str()};
      if (*at == '<' && isArrayOfIndices(text.take_front(offset),
                                         text.drop_front(offset + 1)))
        return ParserHazard{offset,
                            "a dense array cannot hold the type 'index'"};
    } else if (!open.empty() &&
               (*at == '>' ? open.back() == '<' && at[-1] != '-'
                           : StringRef(")]}").contains(*at))) {
      open.pop_back();
    }
  }
  return std::nullopt;
}

std::unique_ptr<llvm::MemoryBuffer> openLimitedInput(StringRef path) {
  // A limit on file sizes is then an error from `write` like any other.
  std::signal(SIGXFSZ, SIG_IGN);
  std::string message;
  std::unique_ptr<llvm::MemoryBuffer> input = openInputFile(path, &message);
  if (!input) {
    llvm::WithColor::error() << message << '\n';
    return nullptr;
  }
  StringRef text = input->getBuffer(), name = input->getBufferIdentifier();
  bool isText = !isKernelFile(*input) && !isBytecode(*input);
  if (auto hazard = isText ? findParserHazard(text) : std::nullopt) {
    StringRef before = text.take_front(hazard->offset);
    llvm::errs() << name << ':' << before.count('\n') + 1 << ':'
                 << before.size() - before.rfind('\n')
                 << ": error: " << hazard->message << '\n';
    return nullptr;
  }
  setIslLimit(islSeconds);
  return input;
}

} // namespace mlir::loopy

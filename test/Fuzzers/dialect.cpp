// Fuzzes the dialect's parser and verifier, and lowers what they accept.

#include "Limits.h"
#include "Session.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;
using namespace mlir::loopy;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Session &session = Session::get();
  auto parse = [&](const std::string &text) {
    return parseSourceString<ModuleOp>(text, &session.context, "input.mlir");
  };
  std::string text = asText(data, size).str();
  if (findParserHazard(text))
    return 0;
  OwningOpRef<ModuleOp> module = parse(text);
  if (!module)
    return 0;
  std::string printed;
  llvm::raw_string_ostream stream(printed);
  module->print(stream);
  session.require(bool(parse(printed)), "printed IR does not parse");
  // Upstream's lexer can report an error in text that then parses.
  session.forgetErrors();
  session.exportAndLower(*module);
  return 0;
}

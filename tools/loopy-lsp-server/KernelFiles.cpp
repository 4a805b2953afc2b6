// Serves `.knl` files beside upstream's language server.

#include "KernelFiles.h"
#include "LoopyDialect/Conversion/LoweringPasses.h"
#include "LoopyDialect/Target/KernelFile.h"
#include "llvm/Support/LSP/Protocol.h"

#include <cstdio>

namespace mlir::loopy {

namespace json = llvm::json;
namespace lsp = llvm::lsp;

/// The word at `loc`, or the start of the file.
static lsp::Range rangeOf(Location loc, StringRef text) {
  auto place = loc->findInstanceOf<FileLineColLoc>();
  int line = place ? std::max(int(place.getLine()), 1) - 1 : 0;
  for (int skipped = 0; skipped < line; ++skipped)
    text = text.split('\n').second;
  StringRef before =
      text.take_front(place ? std::max(place.getColumn(), 1U) - 1 : 0);
  StringRef word = text.drop_front(before.size()).take_while([](char c) {
    return llvm::isAlnum(c) || c == '_';
  });
  int column = int(before.size());
  return {lsp::Position(line, column),
          lsp::Position(line, column + std::max(int(word.size()), 1))};
}

namespace {
class KernelFileServer {
public:
  KernelFileServer(const DialectRegistry &registry, lsp::JSONStreamStyle style,
                   bool isPretty)
      : registry(registry), style(style), input(stdin, style),
        output(stdin, llvm::outs(), style, isPretty) {}

  /// Gives the next bytes for upstream's server, or none at the end.
  size_t read(MutableArrayRef<char> buffer);

private:
  /// False if `message` is not about a kernel file.
  bool handle(const json::Object &message);
  void publish(const lsp::URIForFile &uri, int64_t version);

  const DialectRegistry &registry;
  lsp::JSONStreamStyle style;
  lsp::JSONTransportInputOverFile input;
  lsp::JSONTransport output;
  std::string pending;
  llvm::StringMap<std::string> documents;
};
} // namespace

void KernelFileServer::publish(const lsp::URIForFile &uri, int64_t version) {
  lsp::PublishDiagnosticsParams report(uri, version);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  StringRef text;
  ScopedDiagnosticHandler collect(&context, [&](Diagnostic &found) {
    lsp::Diagnostic &entry = report.diagnostics.emplace_back();
    entry.range = rangeOf(found.getLocation(), text);
    entry.severity = found.getSeverity() == DiagnosticSeverity::Error
                         ? lsp::DiagnosticSeverity::Error
                     : found.getSeverity() == DiagnosticSeverity::Warning
                         ? lsp::DiagnosticSeverity::Warning
                         : lsp::DiagnosticSeverity::Information;
    entry.source = "loopy";
    entry.message = found.str();
    for (Diagnostic &note : found.getNotes())
      entry.message += "\nnote: " + note.str();
    entry.message = json::fixUTF8(entry.message);
  });
  if (auto document = documents.find(uri.uri()); document != documents.end())
    if (OwningOpRef<ModuleOp> module =
            importKernelFile(text = document->second, uri.file(), &context))
      for (KernelOp kernel : llvm::to_vector(module->getOps<KernelOp>()))
        if (!kernel.getFunction())
          std::ignore = checkKernel(kernel);
  output.notify("textDocument/publishDiagnostics", report);
}

bool KernelFileServer::handle(const json::Object &message) {
  const json::Object *params = message.getObject("params");
  const json::Object *document =
      params ? params->getObject("textDocument") : nullptr;
  StringRef name = document ? document->getString("uri").value_or("") : "";
  if (!name.ends_with(".knl"))
    return false;
  std::optional<StringRef> method = message.getString("method");
  json::Path::Root root;
  if (const json::Value *id = message.get("id")) {
    output.reply(*id, json::Value(nullptr));
  } else if (lsp::DidOpenTextDocumentParams opened;
             method == "textDocument/didOpen" &&
             fromJSON(*message.get("params"), opened, root)) {
    documents[opened.textDocument.uri.uri()] = opened.textDocument.text;
    publish(opened.textDocument.uri, opened.textDocument.version);
  } else if (lsp::DidChangeTextDocumentParams changed;
             method == "textDocument/didChange" &&
             fromJSON(*message.get("params"), changed, root)) {
    if (succeeded(lsp::TextDocumentContentChangeEvent::applyTo(
            changed.contentChanges, documents[changed.textDocument.uri.uri()])))
      publish(changed.textDocument.uri, changed.textDocument.version);
  } else if (lsp::DidCloseTextDocumentParams closed;
             method == "textDocument/didClose" &&
             fromJSON(*message.get("params"), closed, root)) {
    documents.erase(closed.textDocument.uri.uri());
    publish(closed.textDocument.uri, 0);
  }
  return true;
}

size_t KernelFileServer::read(MutableArrayRef<char> buffer) {
  for (std::string text;
       pending.empty() && !input.isEndOfInput() && !input.hasError();) {
    if (failed(input.readMessage(text)))
      continue;
    std::optional<json::Value> message =
        llvm::expectedToOptional(json::parse(text));
    if (!message || !message->getAsObject() || !handle(*message->getAsObject()))
      pending = style == lsp::JSONStreamStyle::Delimited
                    ? text + "\n// -----\n"
                    : "Content-Length: " + std::to_string(text.size()) +
                          "\r\n\r\n" + text;
  }
  size_t count = pending.copy(buffer.data(), buffer.size());
  pending.erase(0, count);
  return count;
}

void serveKernelFiles(const DialectRegistry &registry,
                      lsp::JSONStreamStyle style, bool isPretty) {
  static KernelFileServer server(registry, style, isPretty);
  auto read = [](void *, char *buffer, size_t size) {
    return ssize_t(server.read({buffer, size}));
  };
  stdin = fopencookie(nullptr, "r", {read});
}

} // namespace mlir::loopy

// loopy-translate: turns `.knl` files into the loopy dialect, and back.

#include "Commands.h"
#include "Limits.h"
#include "LoopyDialect/Target/KernelFile.h"
#include "LoopyDialect/Tools/CommandLine.h"
#include "LoopyDialect/Tools/Driver.h"
#include "mlir/IR/AsmState.h"
#include "mlir/Support/ToolUtilities.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace mlir::loopy;
namespace cl = llvm::cl;

namespace {
enum class Direction { Import, Export, ListOpen, ListFlags };

struct Options {
  cl::OptionCategory category{"Translation options"};
  cl::opt<std::string> input{cl::Positional, cl::desc("<input file>"),
                             cl::init("-"), cl::cat(category)};
  cl::opt<std::string> output{"o", cl::desc("Output file"),
                              cl::value_desc("file"), cl::init("-"),
                              cl::cat(category)};
  cl::opt<Direction> direction{
      cl::desc("The translation"), cl::Required, cl::cat(category),
      cl::values(
          clEnumValN(Direction::Import, "import-loopy",
                     "Read .knl and write the loopy dialect"),
          clEnumValN(Direction::Export, "export-loopy",
                     "Read the loopy dialect or .knl and write .knl"),
          clEnumValN(Direction::ListOpen, "list-open-types",
                     "List the arguments that have no type"),
          clEnumValN(Direction::ListFlags, "list-flags",
                     "Read a flag file and write each word and a null"))};
  ArgumentTypesOption argumentTypes{category};
  cl::opt<bool> splitsInput{
      "split-input-file", cl::cat(category),
      cl::desc("Translate each part between lines of '# -----' by itself, or "
               "of '// -----' in MLIR")};
  cl::opt<bool> verifiesDiagnostics{
      "verify-diagnostics", cl::cat(category),
      cl::desc("Compare the diagnostics with the 'expected-*' comments")};
};
} // namespace

static LogicalResult listOpenArguments(const llvm::MemoryBuffer &input,
                                       MLIRContext &context,
                                       raw_ostream &output) {
  if (!isKernelFile(input)) {
    output << "# MLIR leaves no type open\n";
    return success();
  }
  FailureOr<std::vector<OpenArgument>> found = findOpenArguments(
      input.getBuffer(), input.getBufferIdentifier(), &context);
  if (failed(found))
    return failure();
  for (const OpenArgument &argument : *found)
    output << argument.kernel << ' ' << argument.name
           << (argument.isInput ? " input\n" : " output\n");
  return success();
}

static LogicalResult listFlags(const Options &options) {
  runtime::ExpandedFlags expanded;
  if (runtime::Status status = runtime::expandFlagFiles(
          {"@" +
           (options.input == "-" ? "/dev/stdin" : options.input.getValue())},
          expanded);
      status.failed()) {
    llvm::WithColor::error() << status.message << '\n';
    return failure();
  }
  return writeOutput(options.output, [&](raw_ostream &output) {
    for (const std::string &word : expanded.words)
      output << word << '\0';
    return success();
  });
}

static LogicalResult translate(const std::shared_ptr<llvm::SourceMgr> &sources,
                               MLIRContext &context, const Options &options,
                               raw_ostream &output) {
  const llvm::MemoryBuffer &input =
      *sources->getMemoryBuffer(sources->getMainFileID());
  if (options.direction == Direction::ListOpen)
    return listOpenArguments(input, context, output);
  OwningOpRef<ModuleOp> module =
      options.direction == Direction::Export
          ? loadModule(sources, &context, options.argumentTypes)
          : importKernelFile(input.getBuffer(), input.getBufferIdentifier(),
                             &context, options.argumentTypes);
  if (!module)
    return failure();
  if (options.direction == Direction::Export)
    return exportKernelFile(*module, output);
  module->print(output, OpPrintingFlags().assumeVerified());
  output << '\n';
  return success();
}

static LogicalResult process(std::unique_ptr<llvm::MemoryBuffer> input,
                             const Options &options, raw_ostream &output) {
  DialectRegistry registry;
  if (options.direction == Direction::Export)
    registerCommandDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(input), SMLoc());
  if (!options.verifiesDiagnostics) {
    SourceMgrDiagnosticHandler printer(*sources, &context);
    return translate(sources, context, options, output);
  }
  SourceMgrDiagnosticVerifierHandler verifier(*sources, &context);
  (void)translate(sources, context, options, output);
  return verifier.verify();
}

int translateMain(int argc, char **argv) {
  CommandLine commandLine(argc, argv);
  if (failed(commandLine.check()))
    return 1;
  Options options;
  cl::HideUnrelatedOptions(options.category);
  registerAsmPrinterCLOptions();
  cl::ParseCommandLineOptions(
      argc, argv, "Translates between .knl and the loopy dialect\n");
  std::vector<std::string> inputs = commandLine.getFilesRead();
  inputs.push_back(options.input);
  if (failed(checkIsNoInput(options.output, inputs)))
    return 1;
  if (options.direction == Direction::ListFlags)
    return failed(listFlags(options));
  std::unique_ptr<llvm::MemoryBuffer> input = openLimitedInput(options.input);
  if (!input)
    return 1;
  StringRef marker = !options.splitsInput   ? ""
                     : isKernelFile(*input) ? "# -----"
                                            : kDefaultSplitMarker;
  return failed(writeOutput(options.output, [&](raw_ostream &output) {
    return splitAndProcessBuffer(
        std::move(input),
        [&](std::unique_ptr<llvm::MemoryBuffer> part, raw_ostream &stream) {
          return process(std::move(part), options, stream);
        },
        output, marker);
  }));
}

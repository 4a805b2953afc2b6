// loopy-compile: runs passes on kernels, and writes a shared library and its C
// header, or device code or source text.

#include "Limits.h"
#include "LoopyDialect/Conversion/LLVMCommon.h"
#include "LoopyDialect/Target/Library/Compile.h"
#include "LoopyDialect/Tools/CommandLine.h"
#include "LoopyDialect/Tools/Driver.h"
#include "LoopyDialect/Transforms/TransformOps.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/WithColor.h"

#include <csignal>

using namespace mlir;
using namespace mlir::loopy;
namespace cl = llvm::cl;

namespace {

struct Flags {
  Flags() {
    for (const Target &row : getTargets())
      target.getParser().addLiteralOption(row.name, &row, "");
    for (const OutputFormat &row : getOutputFormats())
      emit.getParser().addLiteralOption(row.name, &row, "");
  }

  cl::OptionCategory category{"loopy-compile options"};
  cl::opt<std::string> input{cl::Positional, cl::desc("<.knl or .mlir file>"),
                             cl::Required, cl::cat(category)};
  cl::opt<std::string> output{
      "o", cl::value_desc("file"), cl::cat(category),
      cl::desc(
          "The output; by default NAME.so, or standard output for --emit")};
  cl::opt<const Target *> target{"target", cl::init(findTarget("cpu")),
                                 cl::desc("Where the library's kernels run"),
                                 cl::cat(category)};
  cl::opt<const OutputFormat *> emit{"emit", cl::init(nullptr),
                                     cl::cat(category),
                                     cl::desc("Write this, not a library")};
  cl::opt<std::string> chip{
      "chip", cl::cat(category),
      cl::desc("The processor; by default this CPU, sm_90 or gfx942")};
  cl::opt<bool> fastMath{
      "fast-math", cl::cat(category),
      cl::desc("Allow reassociation and approximate math functions")};
  cl::opt<bool> flushDenormals{"flush-denormals", cl::cat(category),
                               cl::desc("Treat denormal numbers as zero")};
  cl::opt<bool> withReference{
      "with-reference", cl::cat(category),
      cl::desc("Include the kernels as written, for loopy-run --check")};
  cl::list<std::string> link{
      "link", cl::value_desc("file"), cl::cat(category),
      cl::desc("A C file, object or library that defines 'extern' functions")};
  ArgumentTypesOption argumentTypes{category};
  PassPipelineCLParser passes{"", "Passes, run in the order given"};
};

/// Keeps the kernels as they were before a lowering pass, for their signatures.
struct KernelKeeper : PassInstrumentation {
  explicit KernelKeeper(OwningOpRef<ModuleOp> &kept) : kept(kept) {}

  void runBeforePass(Pass *pass, Operation *op) override {
    if (pass->getArgument().starts_with("lower-to-") && isa<ModuleOp>(op) &&
        !op->getParentOp() && !kept)
      kept = cast<ModuleOp>(op).clone();
  }

  OwningOpRef<ModuleOp> &kept;
};

} // namespace

static LogicalResult fail(const Twine &message) {
  llvm::WithColor::error() << message << '\n';
  return failure();
}

static LogicalResult runPasses(ModuleOp module, const Flags &flags,
                               OwningOpRef<ModuleOp> &beforeLowering) {
  auto passes = PassManager::on<ModuleOp>(module.getContext(),
                                          PassManager::Nesting::Implicit);
  verifyOutlinesBetweenPasses(passes);
  passes.addInstrumentation(std::make_unique<KernelKeeper>(beforeLowering));
  auto refuse = [&](const Twine &message) -> LogicalResult {
    return emitError(getFirstLocation(module), message);
  };
  return failure(failed(applyPassManagerCLOptions(passes)) ||
                 failed(flags.passes.addToPipeline(passes, refuse)) ||
                 failed(passes.run(module)));
}

/// The header is written while the library is still a temporary file, so that
/// a failure leaves both as they were.
static LogicalResult writeLibrary(const CompiledLibrary &library,
                                  const Flags &flags) {
  std::string path = flags.output;
  if (path.empty())
    path = (llvm::sys::path::stem(flags.input) + ".so").str();
  SmallString<128> header(path);
  llvm::sys::path::replace_extension(header, "h");
  if (header == path)
    return fail("the library and its header would both be '" + path + "'");
  bool isDevice = false;
  std::ignore = llvm::sys::fs::is_other(path, isDevice);
  return writeOutput(path, [&](raw_ostream &os) {
    os << library.sharedObject;
    os.flush();
    if (path == "-" || isDevice ||
        static_cast<llvm::raw_fd_ostream &>(os).has_error())
      return success();
    return writeOutput(header, [&](raw_ostream &text) {
      text << library.header;
      return success();
    });
  });
}

static LogicalResult compile(ModuleOp module, const Flags &flags) {
  OwningOpRef<ModuleOp> asWritten;
  if (flags.withReference)
    asWritten = module.clone();
  OwningOpRef<ModuleOp> beforeLowering;
  if (failed(runPasses(module, flags, beforeLowering)))
    return failure();
  for (ModuleOp version : {module, *asWritten, *beforeLowering})
    if (version)
      eraseTransformScripts(version);
  TargetOptions options = {flags.chip, flags.fastMath, flags.flushDenormals,
                           flags.target->name.str()};
  if (const OutputFormat *format = flags.emit)
    return writeOutput(
        flags.output.empty() ? "-" : flags.output.getValue(),
        [&](raw_ostream &os) { return format->emit(module, options, os); });
  FailureOr<CompiledLibrary> library = compileLibrary(
      module, {options, *beforeLowering, *asWritten, flags.link});
  return succeeded(library) ? writeLibrary(*library, flags) : failure();
}

static LogicalResult run(const Flags &flags) {
  if (flags.emit && flags.emit->name == "llvm" && flags.target->name != "cpu")
    return fail("--emit=llvm is for --target=cpu only");
  if (flags.emit && flags.withReference)
    return fail("--with-reference is for libraries, not for --emit");
  std::unique_ptr<llvm::MemoryBuffer> input = openLimitedInput(flags.input);
  if (!input)
    return failure();
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(input), SMLoc());
  DialectRegistry registry;
  registerCommandDialects(registry);
  MLIRContext context(registry);
  context.printOpOnDiagnostic(false);
  SourceMgrDiagnosticHandler printer(*sources, &context);
  OwningOpRef<ModuleOp> module =
      loadModule(sources, &context, flags.argumentTypes);
  return module ? compile(*module, flags) : failure();
}

int main(int argc, char **argv) {
  CommandLine commandLine(argc, argv);
  // A limit on file sizes is then an error from `write` like any other.
  std::signal(SIGXFSZ, SIG_IGN);
  registerCommandPasses();
  if (failed(commandLine.checkCharacters()))
    return 1;
  registerPassManagerCLOptions();
  Flags flags;
  cl::ParseCommandLineOptions(argc, argv, "Compiles loop kernels\n");
  return failed(run(flags)) ? 1 : 0;
}

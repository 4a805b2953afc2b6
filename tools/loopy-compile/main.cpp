// loopy-compile: runs passes on kernels, and writes a shared library and its C
// header, or device code or source text.

#include "Commands.h"
#include "Help.h"
#include "Limits.h"
#include "LoopyDialect/Analysis/Machine.h"
#include "LoopyDialect/Conversion/LLVMCommon.h"
#include "LoopyDialect/Conversion/ToLoopyPasses.h"
#include "LoopyDialect/Scheduler/AutoSchedule.h"
#include "LoopyDialect/Target/Library/Compile.h"
#include "LoopyDialect/Tools/CommandLine.h"
#include "LoopyDialect/Tools/Driver.h"
#include "LoopyDialect/Transforms/SchedulePasses.h"
#include "LoopyDialect/Transforms/TransformOps.h"
#include "LoopyDialect/Transforms/Transformation.h"
#include "Temporaries.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/WithColor.h"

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
  cl::opt<const Target *> target{
      "target", cl::init(findTarget("cpu")), cl::value_desc("name"),
      cl::desc("Where the kernels run; by default the first of"),
      cl::cat(category)};
  cl::opt<const OutputFormat *> emit{
      "emit", cl::init(nullptr), cl::cat(category), cl::value_desc("format"),
      cl::desc("Write one of these, not a library:")};
  cl::opt<std::string> chip{"chip", cl::value_desc("name"), cl::cat(category),
                            cl::desc("The processor; by default this CPU or "
                                     "GPU, or else sm_80 or gfx942")};
  cl::opt<bool> fastMath{
      "fast-math", cl::cat(category),
      cl::desc("Allow reassociation and approximate math functions")};
  cl::opt<bool> noFma{"no-fma", cl::cat(category),
                      cl::desc("Round each product before it is added")};
  cl::opt<bool> flushDenormals{"flush-denormals", cl::cat(category),
                               cl::desc("Treat denormal numbers as zero")};
  cl::opt<bool> sequential{
      "one-work-item", cl::cat(category),
      cl::desc("On a GPU, leave a kernel without hardware tags unscheduled")};
  cl::opt<bool> withReference{
      "with-reference", cl::cat(category),
      cl::desc("Include the kernels as written, for loopy-run --check")};
  cl::list<std::string> link{
      "link", cl::value_desc("file"), cl::cat(category),
      cl::desc("A C file, object or library that defines 'extern' functions")};
  cl::opt<std::string> listInputs{
      "list-inputs", cl::value_desc("file"), cl::cat(category),
      cl::desc("Write there the other files that were read, one on a line")};
  ArgumentTypesOption argumentTypes{category};
  PassPipelineCLParser passes{"", "Passes, run in the order given"};
};

/// Makes kernels of the functions before a pass needs that, and keeps the
/// kernels as they were before a lowering pass, for their signatures.
struct KernelKeeper : PassInstrumentation {
  explicit KernelKeeper(OwningOpRef<ModuleOp> &kept) : kept(kept) {}

  void runBeforePass(Pass *pass, Operation *op) override {
    auto module = dyn_cast<ModuleOp>(op);
    if (!module || op->getParentOp() || kept)
      return;
    bool lowers = pass->getArgument().starts_with("lower-to-");
    Arguments defaults;
    bool lacksKernels = module.getOps<KernelOp>().empty() &&
                        findTransformation(pass->getArgument(), defaults);
    if ((lowers || lacksKernels) && failed(exportFunctions(module)))
      signalPassFailure(pass);
    else if (lowers)
      kept = module.clone();
  }

  OwningOpRef<ModuleOp> &kept;
};

} // namespace

static LogicalResult fail(const Twine &message) {
  llvm::WithColor::error() << message << '\n';
  return failure();
}

/// With `needsGrid`, a function that invokes no scheduled kernel gets a
/// schedule.
static LogicalResult exportAndSchedule(ModuleOp module, bool needsGrid) {
  auto names = llvm::map_to_vector(
      module.getOps<func::FuncOp>(),
      [](func::FuncOp function) { return function.getSymNameAttr(); });
  if (failed(exportFunctions(module)))
    return failure();
  for (StringAttr name : names)
    if (auto kernel = module.lookupSymbol<KernelOp>(name);
        kernel && needsGrid && failed(autoSchedule(kernel, {})))
      return failure();
  return success();
}

static LogicalResult runPasses(ModuleOp module, const Flags &flags,
                               OwningOpRef<ModuleOp> &beforeLowering,
                               std::optional<History> &history) {
  auto passes = PassManager::on<ModuleOp>(module.getContext(),
                                          PassManager::Nesting::Implicit);
  verifyOutlinesBetweenPasses(passes);
  passes.addInstrumentation(std::make_unique<KernelKeeper>(beforeLowering));
  if (flags.withReference)
    history.emplace(module, passes);
  auto refuse = [&](const Twine &message) -> LogicalResult {
    return emitError(getFirstLocation(module), message);
  };
  if (failed(applyPassManagerCLOptions(passes)) ||
      failed(flags.passes.addToPipeline(passes, refuse)))
    return failure();
  // A format for a GPU implies its target.
  StringRef target = flags.emit && findTarget(flags.emit->name)
                         ? flags.emit->name
                         : flags.target->name;
  if (flags.emit)
    target = llvm::StringSwitch<StringRef>(flags.emit->name)
                 .Case("ptx", "cuda")
                 .Case("hsaco", "hip")
                 .Case("spirv", "vulkan")
                 .Default(target);
  std::optional<Machine> machine = Machine::find(target, "");
  bool needsGrid = machine && machine->isGpu &&
                   !findTarget(target)->runsOnHost() && !flags.sequential;
  if (needsGrid)
    passes.addPass(createAutoSchedule());
  Builder builder(module.getContext());
  module->setAttr(targetMark, builder.getStringAttr(target));
  module->setAttr(chipMark, builder.getStringAttr(
                                flags.chip.empty() && target == "cuda"
                                    ? findLocalChip(getFirstLocation(module))
                                    : flags.chip.getValue()));
  if (flags.noFma || (flags.emit && flags.emit->name == target))
    module->setAttr(noMatrixUnitsMark, builder.getUnitAttr());
  LogicalResult result = passes.run(module);
  if (succeeded(result) && !beforeLowering)
    result = exportAndSchedule(module, needsGrid);
  module->removeAttr(noMatrixUnitsMark);
  module->removeAttr(targetMark);
  module->removeAttr(chipMark);
  return result;
}

/// Refuses to replace a header that somebody wrote.
static LogicalResult checkIsNoSource(StringRef header) {
  if (!llvm::sys::fs::is_regular_file(header))
    return success();
  auto old = llvm::MemoryBuffer::getFile(header);
  if (old &&
      (!(*old)->getBufferSize() || isGeneratedHeader((*old)->getBuffer())))
    return success();
  std::ignore = fail("the library's header would replace '" + header +
                     "', which loopy-compile did not write");
  llvm::WithColor::note() << "give the library another name with -o\n";
  return failure();
}

/// The header is written while the library is still a temporary file, so that
/// a failure leaves both as they were.
static LogicalResult writeLibrary(const CompiledLibrary &library,
                                  const std::string &path,
                                  ArrayRef<std::string> inputs) {
  SmallString<128> header(path);
  llvm::sys::path::replace_extension(header, "h");
  if (header == path)
    return fail("the library and its header would both be '" + path + "'");
  bool isDevice = false;
  std::ignore = llvm::sys::fs::is_other(path, isDevice);
  bool hasHeader = path != "-" && !isDevice;
  if (hasHeader && (failed(checkIsNoInput(header, inputs)) ||
                    failed(checkIsNoSource(header))))
    return failure();
  return writeOutput(path, [&](raw_ostream &os) {
    os << library.sharedObject;
    os.flush();
    if (!hasHeader || static_cast<llvm::raw_fd_ostream &>(os).has_error())
      return success();
    return writeOutput(header, [&](raw_ostream &text) {
      text << library.header;
      return success();
    });
  });
}

/// `others` are the files that are read besides the kernel's.
static LogicalResult compile(ModuleOp module, const Flags &flags,
                             std::vector<std::string> others) {
  std::string path = flags.output;
  if (path.empty())
    path =
        flags.emit ? "-" : (llvm::sys::path::stem(flags.input) + ".so").str();
  llvm::append_range(others, flags.link);
  std::vector<std::string> inputs = others;
  inputs.push_back(flags.input);
  OwningOpRef<ModuleOp> beforeLowering;
  std::optional<History> history;
  if (failed(checkIsNoInput(path, inputs)) ||
      failed(checkIsNoInput(flags.listInputs, inputs)) ||
      failed(runPasses(module, flags, beforeLowering, history)))
    return failure();
  for (ModuleOp version : {module, *beforeLowering})
    if (version)
      eraseTransformScripts(version);

  bool lists = !flags.listInputs.empty();
  auto list = [&] {
    return !lists ? success()
                  : writeOutput(flags.listInputs, [&](raw_ostream &os) {
                      for (StringRef file : others)
                        os << file << '\n';
                      return success();
                    });
  };
  TargetOptions options = {flags.chip, flags.fastMath, flags.flushDenormals,
                           flags.target->name.str(), flags.noFma};
  if (const OutputFormat *format = flags.emit)
    return writeOutput(path, [&](raw_ostream &os) {
      return failed(format->emit(module, options, os)) ? failure() : list();
    });
  FailureOr<CompiledLibrary> library = compileLibrary(
      module, {options, *beforeLowering, history ? &*history : nullptr,
               flags.link, lists});
  if (failed(library))
    return failure();
  llvm::append_range(others, library->includedFiles);
  return failed(list()) ? failure() : writeLibrary(*library, path, inputs);
}

static LogicalResult run(const Flags &flags, const CommandLine &commandLine) {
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
  return module ? compile(*module, flags, commandLine.getFilesRead())
                : failure();
}

int compileMain(int argc, char **argv) {
  CommandFolder folder;
  CommandLine commandLine(argc, argv);
  if (commandLine.hasSwitch("list-passes")) {
    printPassList();
    return 0;
  }
  registerCommandPasses();
  if (failed(commandLine.check()))
    return 1;
  registerPassManagerCLOptions();
  Flags flags;
  if (commandLine.hasSwitch("help") || commandLine.hasSwitch("h")) {
    printHelp(ArrayRef(argv, argc));
    return 0;
  }
  cl::ParseCommandLineOptions(argc, argv, "Compiles loop kernels\n");
  return failed(run(flags, commandLine)) ? 1 : 0;
}

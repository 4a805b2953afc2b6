// loopy-opt: mlir-opt with the loopy dialect, its passes and `.knl` input.

#include "Commands.h"
#include "Limits.h"
#include "LoopyDialect/Tools/CommandLine.h"
#include "LoopyDialect/Tools/Driver.h"
#include "Temporaries.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/BuryPointer.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace mlir::loopy;

/// `output` is null if nobody will read the result.
static LogicalResult transform(raw_ostream *output,
                               const std::shared_ptr<llvm::SourceMgr> &sources,
                               MLIRContext &context,
                               const MlirOptMainConfig &config,
                               ArrayRef<std::string> argumentTypes) {
  DefaultTimingManager timings;
  applyDefaultTimingManagerCLOptions(timings);
  TimingScope total = timings.getRootScope();

  TimingScope reading = total.nest("Import");
  OwningOpRef<ModuleOp> module = loadModule(sources, &context, argumentTypes);
  reading.stop();
  auto passes =
      PassManager::on<ModuleOp>(&context, PassManager::Nesting::Implicit);
  if (llvm::cl::getRegisteredOptions()["verify-each"]->getNumOccurrences())
    passes.enableVerifier(config.shouldVerifyPasses());
  else
    verifyOutlinesBetweenPasses(passes);
  passes.enableTiming(total);
  if (!module || failed(applyPassManagerCLOptions(passes)) ||
      failed(config.setupPassPipeline(passes)) || failed(passes.run(*module)))
    return failure();

  TimingScope writing = total.nest("Output");
  // The process is about to end, and erasing a huge kernel takes a while.
  llvm::BuryPointer(module->getOperation());
  ModuleOp result = module.release();
  if (!output)
    return success();
  if (config.shouldEmitBytecode())
    return writeBytecodeToFile(result, *output);
  result.print(*output, OpPrintingFlags().assumeVerified());
  *output << '\n';
  return success();
}

/// Does for a `.knl` file what `MlirOptMain` does for MLIR.
static LogicalResult
processKernelFile(raw_ostream *output,
                  std::unique_ptr<llvm::MemoryBuffer> input,
                  DialectRegistry &registry, const MlirOptMainConfig &config,
                  ArrayRef<std::string> argumentTypes) {
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(input), SMLoc());
  MLIRContext context(registry);
  if (!config.shouldVerifyDiagnostics()) {
    SourceMgrDiagnosticHandler printer(*sources, &context);
    return transform(output, sources, context, config, argumentTypes);
  }
  SourceMgrDiagnosticVerifierHandler verifier(*sources, &context,
                                              config.verifyDiagnosticsLevel());
  (void)transform(output, sources, context, config, argumentTypes);
  return verifier.verify();
}

int optMain(int argc, char **argv) {
  CommandFolder folder;
  CommandLine commandLine(argc, argv);
  DialectRegistry registry;
  registerCommandDialects(registry);
  registerCommandPasses();
  if (failed(commandLine.check()))
    return 1;
#ifdef LOOPY_STATIC_COMMANDS
  // A plugin would load a second MLIR, whose types this one does not know.
  for (StringRef word : ArrayRef(argv, argc))
    if (StringRef name = word.ltrim('-').split('=').first;
        name == "load-dialect-plugin" || name == "load-pass-plugin") {
      llvm::WithColor::error()
          << "this loopy-opt has its own copy of MLIR, and loads no plugin\n";
      llvm::WithColor::note() << "give mlir-opt both plugins, or build with "
                                 "-DLOOPY_STATIC_COMMANDS=OFF\n";
      return 1;
    }
#endif
  ArgumentTypesOption argumentTypes;
  auto [inputPath, outputPath] = registerAndParseCLIOptions(
      argc, argv, "Transforms and lowers loop kernels\n", registry);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(
        MlirOptMain(argc, argv, inputPath, outputPath, registry));

  std::vector<std::string> inputs = commandLine.getFilesRead();
  inputs.push_back(inputPath);
  std::unique_ptr<llvm::MemoryBuffer> input = openLimitedInput(inputPath);
  if (!input || failed(checkIsNoInput(outputPath, inputs)))
    return 1;
  bool isDiscarded = outputPath == "/dev/null";
  return asMainReturnCode(writeOutput(outputPath, [&](raw_ostream &output) {
    if (isKernelFile(*input) || !argumentTypes.empty())
      return processKernelFile(isDiscarded ? nullptr : &output,
                               std::move(input), registry, config,
                               argumentTypes);
    return MlirOptMain(output, std::move(input), registry, config);
  }));
}

// Translates to LLVM IR, optimizes, and emits machine code.

#include "LoopyDialect/Conversion/LLVMCommon.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PassInstrumentation.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

#include "LongBlocks.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Analysis/RuntimeLibcallInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/Config/Targets.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/IPO/Internalize.h"

namespace mlir::loopy {
namespace {

/// Turns LLVM's errors, which would end the process, into diagnostics.
struct ErrorHandler : llvm::DiagnosticHandler {
  ErrorHandler(Location loc, bool &hasFailed)
      : loc(loc), hasFailed(hasFailed) {}

  bool handleDiagnostics(const llvm::DiagnosticInfo &info) override {
    if (info.getSeverity() != llvm::DS_Error || std::exchange(hasFailed, true))
      return true;
    std::string message;
    llvm::raw_string_ostream os(message);
    llvm::DiagnosticPrinterRawOStream printer(os);
    info.print(printer);
    StringRef text = StringRef(message).rtrim();
    text.consume_front("<unknown>:0:0: ");
    emitError(loc) << "cannot generate code: " << text;
    return true;
  }

  Location loc;
  bool &hasFailed;
};

const llvm::Target *findTarget(const llvm::Triple &triple) {
  [[maybe_unused]] static const bool initialized = [] {
    // Each that is named here is linked into the commands.
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
#if LLVM_HAS_NVPTX_TARGET
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
#endif
#if LLVM_HAS_AMDGPU_TARGET
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmPrinter();
#endif
    return true;
  }();
  std::string reason;
  return llvm::TargetRegistry::lookupTarget(triple, reason);
}

bool isValidChip(const llvm::Target &target, const llvm::Triple &triple,
                 StringRef chip) {
  auto describe = [&](StringRef name) {
    return std::unique_ptr<llvm::MCSubtargetInfo>(
        target.createMCSubtargetInfo(triple, name, ""));
  };
  return describe("")->isCPUStringValid(chip) &&
         (!triple.isX86() || describe(chip)->checkFeatures("+64bit"));
}

/// An update that sets no bit is a load, for which many need not take turns.
void loadIfUnchanged(llvm::AtomicRMWInst *update) {
  auto *bits = dyn_cast<llvm::ConstantInt>(update->getValOperand());
  if (update->getOperation() != llvm::AtomicRMWInst::Or || !bits ||
      !bits->isZero())
    return;
  update->replaceAllUsesWith(new llvm::LoadInst(
      update->getType(), update->getPointerOperand(), "", /*isVolatile=*/false,
      update->getAlign(), update->getOrdering(), update->getSyncScopeID(),
      update->getIterator()));
  update->eraseFromParent();
}

void relaxAtomics(llvm::Module &module, llvm::SyncScope::ID scope) {
  for (llvm::Function &function : module) {
    for (llvm::Instruction &instruction :
         llvm::make_early_inc_range(llvm::instructions(function))) {
      if (instruction.isAtomic() && !isa<llvm::FenceInst>(instruction))
        llvm::setAtomicSyncScopeID(&instruction, scope);
      if (auto *update = dyn_cast<llvm::AtomicRMWInst>(&instruction)) {
        update->setOrdering(llvm::AtomicOrdering::Monotonic);
        loadIfUnchanged(update);
      }
    }
  }
}

// The SLP vectorizer takes more than linear time in the length of a block: a
// second at 60,000 instructions, for little gain.
constexpr size_t maxBlockForSLP = 10'000;

size_t getLongestBlock(const llvm::Module &module) {
  size_t longest = 0;
  for (const llvm::Function &function : module)
    for (const llvm::BasicBlock &block : function)
      longest = std::max(longest, block.size());
  return longest;
}

/// The loop vectorizer is quadratic in the length of a loop.
constexpr size_t maxLoopForVectorizer = 6'000;

struct SkipLongLoops : llvm::PassInfoMixin<SkipLongLoops> {
  static llvm::PreservedAnalyses run(llvm::Function &function,
                                     llvm::FunctionAnalysisManager &analyses) {
    for (llvm::Loop *loop :
         analyses.getResult<llvm::LoopAnalysis>(function).getLoopsInPreorder())
      if (loop->isInnermost() &&
          llvm::sum_of(llvm::map_range(loop->blocks(),
                                       std::mem_fn(&llvm::BasicBlock::size))) >
              maxLoopForVectorizer)
        llvm::addStringMetadataToLoop(loop, "llvm.loop.isvectorized", 1);
    return llvm::PreservedAnalyses::all();
  }
};

constexpr size_t maxBlocks = 4'000;

/// Whether `pass` is quadratic in the number of blocks, and would be run on a
/// function with very many.
bool isTooSlow(StringRef pass, const llvm::Any &unit) {
  if (!llvm::is_contained({"CorrelatedValuePropagationPass", "GVNPass",
                           "LICMPass", "IndVarSimplifyPass",
                           "JumpThreadingPass"},
                          pass))
    return false;
  if (const auto *loop = llvm::any_cast<const llvm::Loop *>(&unit))
    return (*loop)->getNumBlocks() > maxBlocks;
  const auto *function = llvm::any_cast<const llvm::Function *>(&unit);
  return function && (*function)->size() > maxBlocks;
}

void runPipeline(llvm::Module &module, llvm::TargetMachine &machine,
                 StringRef pipeline) {
  llvm::PipelineTuningOptions tuning;
  tuning.LoopVectorization = true;
  tuning.SLPVectorization = getLongestBlock(module) <= maxBlockForSLP;
  llvm::PassInstrumentationCallbacks callbacks;
  callbacks.registerShouldRunOptionalPassCallback(
      [](StringRef pass, const llvm::Any &unit) {
        return !isTooSlow(pass, unit);
      });
  llvm::PassBuilder builder(&machine, tuning, std::nullopt, &callbacks);
  builder.registerVectorizerStartEPCallback(
      [](llvm::FunctionPassManager &passes, llvm::OptimizationLevel) {
        passes.addPass(SkipLongLoops());
      });
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, pipeline));
  passes.run(module, modules);
}

/// LLVM's own code generator, less what costs much time for nothing.
LogicalResult addCpuPasses(llvm::TargetMachine &machine,
                           const llvm::Module &module,
                           llvm::legacy::PassManager &passes,
                           llvm::raw_pwrite_stream &os,
                           llvm::CodeGenFileType type) {
  llvm::TargetPassConfig *config = machine.createPassConfig(passes);
  auto *functions = new llvm::MachineModuleInfoWrapperPass(&machine);
  config->setDisableVerify(true);
  passes.add(config);
  passes.add(functions);
  // Without these there is no C library, and `memcpy` moves single bytes.
  const llvm::Triple &triple = machine.getTargetTriple();
  passes.add(new llvm::TargetLibraryInfoWrapperPass(triple));
  passes.add(new llvm::RuntimeLibraryInfoWrapper(triple));
  // An x86 processor reorders instructions by itself.
  if (triple.isX86())
    config->disablePass(&llvm::PostRASchedulerID);
  // These compare each constant with all that they have hoisted.
  if (hasCutBlocks(module)) {
    config->disablePass(&llvm::EarlyMachineLICMID);
    config->disablePass(&llvm::MachineLICMID);
  }
  if (llvm::any_of(module, [](const llvm::Function &function) {
        return function.size() > maxBlocks;
      }))
    config->disablePass(&llvm::BranchFolderPassID);
  if (config->addISelPasses())
    return failure();
  config->addMachinePasses();
  config->setInitialized();
  if (machine.addAsmPrinter(passes, os, nullptr, type,
                            functions->getMMI().getContext()))
    return failure();
  passes.add(llvm::createFreeMachineFunctionPass());
  return success();
}

} // namespace

SmallVector<llvm::Function *> getUndefinedFunctions(llvm::Module &module) {
  SmallVector<llvm::Function *> functions;
  for (llvm::Function &function : module)
    if (function.isDeclaration() && !function.isIntrinsic() &&
        !function.use_empty())
      functions.push_back(&function);
  return functions;
}

void redirect(llvm::Function &declaration, StringRef name) {
  llvm::Function *existing = declaration.getParent()->getFunction(name);
  if (!existing)
    declaration.setName(name);
  else if (existing != &declaration)
    declaration.replaceAllUsesWith(existing);
}

CodeGenerator::CodeGenerator(Location loc)
    : loc(loc), context(std::make_unique<llvm::LLVMContext>()) {
  context->setDiagnosticHandler(std::make_unique<ErrorHandler>(loc, hasFailed));
}

CodeGenerator::~CodeGenerator() = default;

LogicalResult CodeGenerator::selectMachine(StringRef tripleName, StringRef chip,
                                           StringRef features) {
  llvm::Triple triple(tripleName);
  const llvm::Target *target = findTarget(triple);
  if (!target)
    return emitError(loc) << "this LLVM cannot generate code for "
                          << tripleName;
  if (!isValidChip(*target, triple, chip))
    return emitError(loc) << "'" << chip << "' is not a chip of the "
                          << triple.getArchName().str() << " architecture";
  machine.reset(target->createTargetMachine(triple, chip, features, {},
                                            llvm::Reloc::PIC_, std::nullopt,
                                            llvm::CodeGenOptLevel::Aggressive));
  return success();
}

bool CodeGenerator::hasFeature(StringRef name) const {
  return llvm::any_of(
      machine->getMCSubtargetInfo()->getEnabledProcessorFeatures(),
      [&](const llvm::SubtargetFeatureKV &feature) {
        return name == feature.Key;
      });
}

LogicalResult CodeGenerator::translate(Operation *source,
                                       StringRef atomicScope) {
  module = translateModuleToLLVMIR(source, *context, "loopy");
  if (!module)
    return failure();
  module->setTargetTriple(machine->getTargetTriple());
  module->setDataLayout(machine->createDataLayout());
  relaxAtomics(*module, context->getOrInsertSyncScopeID(atomicScope));
  return success();
}

LogicalResult CodeGenerator::link(StringRef path) {
  llvm::SMDiagnostic error;
  std::unique_ptr<llvm::Module> library =
      llvm::getLazyIRFileModule(path, error, *context);
  if (!library)
    return emitError(loc) << "cannot read '" << path
                          << "': " << error.getMessage().str();
  library->setTargetTriple(module->getTargetTriple());
  library->setDataLayout(module->getDataLayout());
  return failure(llvm::Linker::linkModules(
      *module, std::move(library), llvm::Linker::LinkOnlyNeeded,
      [](llvm::Module &linked, const llvm::StringSet<> &copied) {
        llvm::internalizeModule(linked, [&](const llvm::GlobalValue &value) {
          return !copied.contains(value.getName());
        });
      }));
}

void CodeGenerator::runPasses(StringRef pipeline) {
  runPipeline(*module, *machine, pipeline);
}

/// Makes a plain store of a masked one with a single constant lane. LLVM 22's
/// x86 back end does that too, but forgets a truncation, and so stores too many
/// bytes.
static void storeSingleLanes(llvm::Function &function) {
  for (llvm::Instruction &instruction :
       llvm::make_early_inc_range(llvm::instructions(function))) {
    auto *store = dyn_cast<llvm::IntrinsicInst>(&instruction);
    auto *mask =
        store && store->getIntrinsicID() == llvm::Intrinsic::masked_store
            ? dyn_cast<llvm::Constant>(store->getArgOperand(2))
            : nullptr;
    if (!mask)
      continue;
    auto lanes = llvm::filter_to_vector(
        llvm::seq(
            cast<llvm::FixedVectorType>(mask->getType())->getNumElements()),
        [&](unsigned lane) {
          llvm::Constant *bit = mask->getAggregateElement(lane);
          return !bit || !(bit->isNullValue() || isa<llvm::UndefValue>(bit));
        });
    if (lanes.size() != 1)
      continue;
    llvm::IRBuilder<> builder(store);
    llvm::Value *element =
        builder.CreateExtractElement(store->getArgOperand(0), lanes[0]);
    builder.CreateAlignedStore(
        element,
        builder.CreateConstGEP1_32(element->getType(), store->getArgOperand(1),
                                   lanes[0]),
        llvm::Align(1));
    store->eraseFromParent();
  }
}

void CodeGenerator::optimize(const TargetOptions &options) {
  for (llvm::Function &function : *module) {
    if (function.isDeclaration())
      continue;
    function.setDoesNotThrow();
    // Only with a frame pointer does LLVM align the vectors that it spills.
    if (machine->getTargetTriple().isX86())
      function.addFnAttr("frame-pointer", "all");
    if (options.flushDenormals)
      function.addFnAttr("denormal-fp-math-f32", "preserve-sign,preserve-sign");
  }
  // Once LLVM has unrolled a short inner loop, it would vectorize the loop
  // around it with gathers and scatters, which is many times slower than scalar
  // code. Those that are in the code already stay.
  bool avoidsGathers = machine->getTargetTriple().isX86();
  std::string features = machine->getTargetFeatureString().str();
  if (avoidsGathers)
    machine->setTargetFeatureString(features + (features.empty() ? "" : ",") +
                                    "+prefer-no-gather,+prefer-no-scatter");
  runPasses("default<O3>");
  machine->setTargetFeatureString(features);
  if (machine->getTargetTriple().isX86())
    llvm::for_each(*module, storeSingleLanes);
  if (!machine->getTargetTriple().isNVPTX())
    llvm::for_each(*module, cutLongBlocks);
}

FailureOr<std::string> CodeGenerator::emit(bool assembly) {
  SmallString<0> code;
  llvm::raw_svector_ostream os(code);
  llvm::legacy::PassManager passes;
  llvm::CodeGenFileType type = assembly ? llvm::CodeGenFileType::AssemblyFile
                                        : llvm::CodeGenFileType::ObjectFile;
  if (machine->getTargetTriple().isGPU()
          ? machine->addPassesToEmitFile(passes, os, nullptr, type)
          : failed(addCpuPasses(*machine, *module, passes, os, type)))
    return LogicalResult(emitError(loc, "this LLVM cannot write the code"));
  passes.run(*module);
  if (hasFailed)
    return failure();
  return std::string(code);
}

} // namespace mlir::loopy

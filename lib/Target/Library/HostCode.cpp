// Takes the host functions of a lowered module to optimized LLVM IR.

#include "HostCode.h"

#include "LoopyDialect/Conversion/BoundsChecks.h"
#include "LoopyDialect/Conversion/VectorLanes.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Transforms/DialectConversion.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/TargetParser/Host.h"

namespace mlir::loopy {

std::string getHostName(StringRef kernel) { return ("host." + kernel).str(); }

/// The functions and tables that `entries` use, and they themselves.
static SetVector<Operation *> findReachable(ArrayRef<Operation *> entries,
                                            SymbolTable &symbols) {
  SetVector<Operation *> reachable(entries.begin(), entries.end());
  for (size_t next = 0; next < reachable.size(); ++next)
    reachable[next]->walk([&](Operation *op) {
      if (auto call = dyn_cast<func::CallOp>(op))
        reachable.insert(symbols.lookup(call.getCallee()));
      else if (auto table = dyn_cast<memref::GetGlobalOp>(op))
        reachable.insert(symbols.lookup(table.getName()));
    });
  return reachable;
}

static void
addCallParameter(func::FuncOp function,
                 const DenseMap<Attribute, FlatSymbolRefAttr> &defined) {
  std::ignore = function.insertArgument(
      0, LLVM::LLVMPointerType::get(function.getContext()), {},
      function.getLoc());
  function.walk([&](func::CallOp call) {
    if (defined.contains(call.getCalleeAttr()))
      call->insertOperands(0, function.getArgument(0));
  });
}

/// Makes `function` call the symbol that an object file has for it.
static func::FuncOp forwardTo(func::FuncOp function, StringRef symbol) {
  ImplicitLocOpBuilder b(function.getLoc(), function);
  auto external = func::FuncOp::create(b, symbol, function.getFunctionType());
  external.setPrivate();
  function.eraseBody();
  b.setInsertionPointToStart(function.addEntryBlock());
  func::CallOp::create(b, external, function.getArguments());
  func::ReturnOp::create(b);
  return external;
}

/// `externals` are the declarations that take the `Call` too.
static void giveHostNames(ModuleOp module, const llvm::StringSet<> &externals) {
  DenseMap<Attribute, FlatSymbolRefAttr> newNames;
  SmallVector<func::FuncOp> functions;
  for (auto symbol : module.getOps<SymbolOpInterface>()) {
    StringAttr old = symbol.getNameAttr();
    if (!symbol.isDeclaration())
      symbol.setName(StringAttr::get(module.getContext(), getHostName(old)));
    else if (!externals.contains(old))
      continue;
    newNames[FlatSymbolRefAttr::get(old)] =
        FlatSymbolRefAttr::get(symbol.getNameAttr());
    if (auto function = dyn_cast<func::FuncOp>(*symbol))
      functions.push_back(function);
  }
  for (func::FuncOp function : functions)
    addCallParameter(function, newNames);
  renameSymbolUses(module, newNames);
}

LogicalResult isolateHostCode(ModuleOp module, const LibraryParts &parts) {
  SymbolTable symbols(module);
  SmallVector<Operation *> entries;
  for (const runtime::Signature &kernel : parts.description.kernels) {
    auto function = symbols.lookup<func::FuncOp>(kernel.name);
    if (!function || function.isExternal())
      return emitError(getFirstLocation(module))
             << "the passes leave no 'func.func' for kernel '" << kernel.name
             << "'";
    entries.push_back(function);
    if (auto symbol = parts.code.hostSymbols.find(kernel.name);
        symbol != parts.code.hostSymbols.end())
      symbols.insert(forwardTo(function, symbol->second));
    else
      markNoAlias(function);
  }
  SetVector<Operation *> reachable = findReachable(entries, symbols);
  for (Operation &op : llvm::make_early_inc_range(module.getOps()))
    if (!reachable.contains(&op))
      op.erase();
  module->setDiscardableAttrs(ArrayRef<NamedAttribute>());
  llvm::StringSet<> externals;
  for (const auto &symbol : parts.code.hostSymbols)
    externals.insert(symbol.second);
  giveHostNames(module, externals);
  return success();
}

/// LLVM has no intrinsic for these, or only an inaccurate expansion.
static LogicalResult callLibm(ModuleOp module) {
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (isa<math::AcoshOp, math::AsinhOp, math::AtanhOp, math::CbrtOp,
            math::ErfOp, math::ErfcOp, math::ExpM1Op, math::Log1pOp>(op))
      ops.push_back(op);
  });
  if (ops.empty())
    return success();
  ConversionTarget target(*module.getContext());
  target.addIllegalDialect<math::MathDialect>();
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  RewritePatternSet patterns(module.getContext());
  populateMathToLibmConversionPatterns(patterns);
  return applyPartialConversion(ops, target, std::move(patterns));
}

/// Tells LLVM to keep what follows a failed check out of the way.
static void expectChecksToPass(ModuleOp module) {
  module.walk([](scf::IfOp check) {
    if (!check->hasAttr(boundsMark))
      return;
    ImplicitLocOpBuilder b(check.getLoc(), check);
    Value yes = arith::ConstantOp::create(b, b.getBoolAttr(true));
    check.getConditionMutable().assign(
        LLVM::ExpectOp::create(b, check.getCondition(), yes));
    auto rolled = LLVM::LoopUnrollAttr::get(b.getContext(), b.getBoolAttr(true),
                                            {}, {}, {}, {}, {}, {});
    check.getElseRegion().walk([&](scf::ForOp loop) {
      loop->setDiscardableAttr("loop_annotation",
                               LLVM::LoopAnnotationAttr::get(
                                   b.getContext(), {}, {}, {}, rolled, {}, {},
                                   {}, {}, {}, {}, {}, {}, {}, {}, {}));
    });
  });
}

static LogicalResult selectHost(CodeGenerator &generator, StringRef chip) {
  std::string triple = llvm::sys::getProcessTriple();
  if (chip == "generic" && llvm::Triple(triple).isX86())
    chip = "x86-64";
  if (!chip.empty() && chip != "native")
    return generator.selectMachine(triple, chip);
  // A virtual machine may lack features that its processor's name implies.
  std::vector<std::string> features;
  for (const auto &[name, isPresent] : llvm::sys::getHostCPUFeatures())
    features.push_back((isPresent ? "+" : "-") + name.str());
  llvm::sort(features);
  return generator.selectMachine(triple, llvm::sys::getHostCPUName(),
                                 llvm::join(features, ","));
}

static VectorUnit getVectorUnit(const CodeGenerator &generator) {
  if (generator.hasFeature("avx512f"))
    return {512, /*hasMaskedAccess=*/true, 'e', /*hasGathers=*/true};
  if (generator.hasFeature("avx"))
    return {256, /*hasMaskedAccess=*/true,
            generator.hasFeature("avx2") ? 'd' : 'c'};
  return {128, /*hasMaskedAccess=*/false,
          generator.hasFeature("sse2") ? 'b' : '\0'};
}

LogicalResult buildHostCode(ModuleOp module, LibraryParts &parts,
                            const TargetOptions &options,
                            CodeGenerator &generator) {
  Location loc = getFirstLocation(module);
  loadDialects(module.getContext(), registerLLVMDialects);
  recordFaults(module);
  parts.description.faults = getFaultMessages(module);
  if (failed(selectHost(generator, options.chip)) ||
      failed(isolateHostCode(module, parts)))
    return failure();
  if (parts.target.runsOnHost()) {
    // The reference stays scalar, so that it checks the vector code.
    if (!parts.isReference) {
      VectorUnit unit = getVectorUnit(generator);
      vectorizeLoops(module, unit, options.fastMath);
      callVectorMath(module, unit);
    }
    expectChecksToPass(module);
    outlineParallelLoops(module, parts);
  }
  if (failed(callRuntime(module, parts)) || failed(callLibm(module)) ||
      failed(convertToLLVM(module, options, [](auto &, auto &) {})) ||
      failed(generator.translate(module)) ||
      failed(addLibraryData(generator.getModule(), parts, loc)))
    return failure();
  generator.optimize(options);
  return success();
}

} // namespace mlir::loopy

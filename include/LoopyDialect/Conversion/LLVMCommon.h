// From the lowered form to machine code, for every back end that is LLVM's.

#ifndef LOOPYDIALECT_CONVERSION_LLVMCOMMON_H
#define LOOPYDIALECT_CONVERSION_LLVMCOMMON_H

#include "LoopyDialect/Conversion/TargetOptions.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

#include <memory>

namespace llvm {
class Function;
class LLVMContext;
class Module;
class TargetMachine;
} // namespace llvm

namespace mlir {
class LLVMTypeConverter;
class RewritePatternSet;
} // namespace mlir

namespace mlir::loopy {

/// Adds the dialects and translations that the functions below need.
void registerLLVMDialects(DialectRegistry &registry);

/// Loads all that `registerDialects` adds to a registry.
void loadDialects(MLIRContext *context,
                  function_ref<void(DialectRegistry &)> registerDialects);

/// Where to report what concerns a whole module: at its first kernel.
Location getFirstLocation(ModuleOp module);

/// Makes the calls and table accesses under `root` use the new names of their
/// symbols, in one walk.
void renameSymbolUses(Operation *root,
                      const DenseMap<Attribute, FlatSymbolRefAttr> &newNames);

/// Promises that the function's array arguments do not overlap. LLVM would move
/// accesses to such an array across barriers, so in a function that has one
/// the promise is only made for arrays that are not written.
void markNoAlias(FunctionOpInterface function);

/// A type that `type` can be cast to and from, and that is passed as a pointer.
Type getBarePointerType(Type type);

/// Converts the contents of a `module` or `gpu.module` to the LLVM dialect.
/// Each array argument becomes one pointer. What `addTargetPatterns` adds is
/// preferred to the generic patterns.
LogicalResult
convertToLLVM(Operation *module, const TargetOptions &options,
              function_ref<void(LLVMTypeConverter &, RewritePatternSet &)>
                  addTargetPatterns);

/// The functions that `module` calls and does not define, intrinsics aside.
SmallVector<llvm::Function *> getUndefinedFunctions(llvm::Module &module);

/// Makes the calls of a declaration go to the function called `name`.
void redirect(llvm::Function &declaration, StringRef name);

/// An LLVM module on its way to machine code. LLVM's errors become diagnostics.
class CodeGenerator {
public:
  /// Errors are reported at `loc`.
  explicit CodeGenerator(Location loc);
  ~CodeGenerator();

  /// Fails if the architecture has no such chip.
  LogicalResult selectMachine(StringRef triple, StringRef chip,
                              StringRef features = "");

  /// Whether the machine has a feature, such as `avx2` on x86.
  bool hasFeature(StringRef name) const;

  /// Translates a module in the LLVM dialect. Its atomics are relaxed, within
  /// `atomicScope`, since only barriers and launches order a kernel's memory.
  LogicalResult translate(Operation *source, StringRef atomicScope = "");

  Location getLoc() const { return loc; }
  llvm::Module &getModule() { return *module; }

  /// Copies in what the module needs from a bitcode file.
  LogicalResult link(StringRef path);

  /// Runs passes that are spelled as for `opt -passes=`.
  void runPasses(StringRef pipeline);

  /// Runs `-O3`, less the steps that would take too long on huge blocks.
  void optimize(const TargetOptions &options);

  FailureOr<std::string> emitAssembly() { return emit(/*assembly=*/true); }
  FailureOr<std::string> emitObject() { return emit(/*assembly=*/false); }

private:
  FailureOr<std::string> emit(bool assembly);

  Location loc;
  bool hasFailed = false;
  std::unique_ptr<llvm::LLVMContext> context;
  std::unique_ptr<llvm::TargetMachine> machine;
  std::unique_ptr<llvm::Module> module;
};

} // namespace mlir::loopy

#endif

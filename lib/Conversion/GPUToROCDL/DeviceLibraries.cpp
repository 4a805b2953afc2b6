// Finds, links and configures ROCm's device libraries.

#include "DeviceLibraries.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Process.h"
#include "llvm/TargetParser/Host.h"

namespace mlir::loopy {

/// The folder of ROCm's device libraries, or empty.
static std::string findDeviceLibraries() {
  SmallVector<std::string> roots;
  if (auto root = llvm::sys::Process::GetEnv("ROCM_PATH");
      root && !root->empty())
    roots.push_back(*root);
  else
    roots = {
        "/opt/rocm",
        "/usr/lib/" +
            llvm::Triple(llvm::sys::getProcessTriple()).getArchName().str() +
            "-linux-gnu"};
  for (const std::string &root : roots)
    if (llvm::sys::fs::exists(root + "/amdgcn/bitcode/ocml.bc"))
      return root + "/amdgcn/bitcode/";
  return "";
}

/// `hypotf` is `__ocml_hypot_f32`.
static std::string getDeviceLibraryName(const llvm::Function &function) {
  StringRef name = function.getName();
  if (name.starts_with("__oc"))
    return name.str();
  bool isSingle = !function.arg_empty() &&
                  function.getArg(0)->getType()->isFloatTy() &&
                  name.consume_back("f");
  return ("__ocml_" + name + (isSingle ? "_f32" : "_f64")).str();
}

void configureDeviceLibraries(llvm::Module &module, amdgpu::Chipset chipset,
                              const TargetOptions &options) {
  unsigned isa = (chipset.majorVersion * 1000) + (chipset.minorVersion * 100) +
                 chipset.steppingVersion;
  const std::pair<StringRef, unsigned> settings[] = {
      {"__oclc_ABI_version", codeObjectVersion},
      {"__oclc_ISA_version", isa},
      {"__oclc_correctly_rounded_sqrt32", !options.fastMath},
      {"__oclc_daz_opt", options.flushDenormals},
      {"__oclc_finite_only_opt", false},
      {"__oclc_unsafe_math_opt", options.fastMath},
      {"__oclc_wavefrontsize64", getWavefrontSize(chipset) == 64}};
  for (auto [name, value] : settings) {
    if (llvm::GlobalVariable *global = module.getNamedGlobal(name)) {
      global->setInitializer(
          llvm::ConstantInt::get(global->getValueType(), value));
      global->setConstant(true);
      global->setLinkage(llvm::GlobalValue::InternalLinkage);
    }
  }
}

LogicalResult linkDeviceLibraries(CodeGenerator &generator) {
  Location loc = generator.getLoc();
  llvm::Module &module = generator.getModule();
  for (llvm::Function *function : getUndefinedFunctions(module))
    redirect(*function, getDeviceLibraryName(*function));
  for (StringRef file : {"ocml.bc", "ockl.bc"}) {
    SmallVector<llvm::Function *> needed = getUndefinedFunctions(module);
    if (needed.empty())
      return success();
    std::string folder = findDeviceLibraries();
    if (folder.empty()) {
      InFlightDiagnostic error = emitError(loc);
      error << "'" << needed.front()->getName().str()
            << "' needs ROCm's device libraries, which were not found";
      error.attachNote() << "install rocm-device-libs, or set ROCM_PATH to the "
                            "folder that holds amdgcn/bitcode/ocml.bc";
      return error;
    }
    if (failed(generator.link(folder + file.str())))
      return failure();
  }
  if (auto missing = getUndefinedFunctions(module); !missing.empty())
    return emitError(loc) << "ROCm's device libraries have no function '"
                          << missing.front()->getName().str() << "'";
  return success();
}

} // namespace mlir::loopy

// Finds the CUDA toolkit and links its math library.

#include "Toolkit.h"

#include "LoopyDialect/Conversion/GPUToNVVM.h"
#include "LoopyDialect/Conversion/Workspace.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

namespace mlir::loopy {

std::string findInCudaToolkit(StringRef file) {
  SmallVector<std::string> roots;
  SmallString<128> ptxas;
  if (auto home = llvm::sys::Process::GetEnv("CUDA_HOME");
      home && !home->empty()) {
    roots.push_back(*home);
  } else {
    if (!llvm::sys::fs::real_path(findProgram("ptxas"), ptxas))
      roots.emplace_back(
          llvm::sys::path::parent_path(llvm::sys::path::parent_path(ptxas)));
    roots.append({"/usr/local/cuda", "/usr/lib/cuda"});
  }
  for (const std::string &root : roots)
    if (std::string path = (root + "/" + file).str();
        llvm::sys::fs::exists(path))
      return path;
  return "";
}

LogicalResult linkLibdevice(CodeGenerator &generator) {
  constexpr StringLiteral prefix = "__nv_";
  llvm::Module &module = generator.getModule();
  SmallVector<std::string> needed;
  for (llvm::Function *function : getUndefinedFunctions(module)) {
    StringRef name = function->getName();
    needed.push_back(name.starts_with(prefix) ? name.str()
                                              : (prefix + name).str());
    redirect(*function, needed.back());
  }
  if (needed.empty())
    return success();
  std::string path = findInCudaToolkit("nvvm/libdevice/libdevice.10.bc");
  if (path.empty()) {
    InFlightDiagnostic error = emitError(generator.getLoc());
    error << "'" << needed.front().substr(prefix.size())
          << "' needs CUDA's libdevice, which was not found";
    error.attachNote() << "set CUDA_HOME to the folder that holds "
                          "nvvm/libdevice/libdevice.10.bc";
    return error;
  }
  if (failed(generator.link(path)))
    return failure();
  for (StringRef name : needed)
    if (llvm::Function *function = module.getFunction(name);
        function && function->isDeclaration())
      return emitError(generator.getLoc())
             << "CUDA's libdevice has no function '"
             << name.drop_front(prefix.size()) << "'";
  return success();
}

} // namespace mlir::loopy

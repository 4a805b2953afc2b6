// Standard output, for the passes whose job is to print.

#ifndef LOOPY_TRANSFORMS_STANDARDOUTPUT_H
#define LOOPY_TRANSFORMS_STANDARDOUTPUT_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/raw_ostream.h"

#include <mutex>

namespace mlir::loopy {

/// Runs `print` while no pass on another thread is printing.
inline void printWhole(function_ref<void(raw_ostream &)> print) {
  static std::mutex turn;
  std::lock_guard<std::mutex> lock(turn);
  print(llvm::outs());
  llvm::outs().flush();
}

} // namespace mlir::loopy

#endif

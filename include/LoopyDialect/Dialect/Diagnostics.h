// Intercepts the diagnostics of an attempt that may fail.

#ifndef LOOPYDIALECT_DIALECT_DIAGNOSTICS_H
#define LOOPYDIALECT_DIALECT_DIAGNOSTICS_H

#include "mlir/IR/Diagnostics.h"

#include <thread>

namespace mlir::loopy {

/// A `ScopedDiagnosticHandler` for the current thread alone. Upstream's would
/// also take the messages of passes that run beside this one in the context.
class ThreadDiagnosticHandler : public ScopedDiagnosticHandler {
public:
  /// `handler` returns nothing, or failure for a message that it passes on.
  template <typename Handler>
  ThreadDiagnosticHandler(MLIRContext *context, Handler handler)
      : ScopedDiagnosticHandler(context) {
    setHandler([handler, owner = std::this_thread::get_id()](
                   Diagnostic &message) -> LogicalResult {
      if (std::this_thread::get_id() != owner)
        return failure();
      if constexpr (std::is_void_v<decltype(handler(message))>) {
        handler(message);
        return success();
      } else {
        return handler(message);
      }
    });
  }
};

} // namespace mlir::loopy

#endif

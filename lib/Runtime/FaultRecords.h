// The flags in which a device's kernels leave the number of a failed check.

#ifndef LOOPY_LIB_RUNTIME_FAULTRECORDS_H
#define LOOPY_LIB_RUNTIME_FAULTRECORDS_H

#include "LoopyDialect/Runtime/Device.h"

#include <map>
#include <mutex>

namespace mlir::loopy::runtime {

/// The failure that generated code means by `number`, with `messages` for its
/// checks of bounds.
Status explainFault(int32_t number, const std::vector<std::string> &messages);

/// A call that waits has a flag to itself, so that threads get their own
/// failures. Queued calls share that of their stream. Safe to share between
/// threads.
class FaultRecords {
public:
  FaultRecords(Device &device, const std::vector<std::string> &messages)
      : device(device), messages(messages) {}

  Status borrow(Memory &flag);
  /// Takes the flag back after a wait for `stream`, and gives its failure.
  Status giveBack(Memory flag, Stream stream);

  /// The flag for work that is queued on `stream`.
  Status share(Stream stream, Memory &flag);
  /// The failure of queued work, after a wait for `stream`.
  Status collect(Stream stream);

  /// Frees every flag.
  void clear();

private:
  Status read(Memory flag, Stream stream);

  Device &device;
  const std::vector<std::string> &messages;
  std::mutex mutex;
  std::vector<Memory> unused;
  std::map<Stream, Memory> queued;
  /// For work that may run at any time and on any stream, as that of a graph.
  Memory recorded = nullptr;
};

} // namespace mlir::loopy::runtime

#endif

// Device memory that is kept between calls, so that a repeated call allocates
// nothing.

#ifndef LOOPY_LIB_RUNTIME_SCRATCHPOOL_H
#define LOOPY_LIB_RUNTIME_SCRATCHPOOL_H

#include "LoopyDialect/Runtime/Device.h"

#include <mutex>
#include <optional>

namespace mlir::loopy::runtime {

/// Holds the blocks that no call is using. Safe to share between threads.
class ScratchPool {
public:
  struct Block {
    Memory memory = nullptr;
    size_t bytes = 0;
    /// Whether it is from `Device::allocateOrdered`.
    bool isOrdered = false;
  };

  explicit ScratchPool(Device &device) : device(device) {}

  /// Gives a block of at least `bytes` bytes for work on `stream`.
  Status take(size_t bytes, Stream stream, Block &block);

  /// Takes a block back. If work queued on `busyOn` may still use it, it goes
  /// only to later work in that queue until `settle` is called.
  void put(Block block, std::optional<Stream> busyOn);

  /// The number of blocks that have been put so far.
  uint64_t now();

  /// Notes that a wait for `stream`, which began at `start`, has ended.
  void settle(Stream stream, uint64_t start);

  /// Allocates memory that is not the pool's, at the pool's expense if need be.
  Status allocate(size_t bytes, Memory &memory);

  /// Frees every block.
  void clear();

private:
  struct Entry {
    Block block;
    std::optional<Stream> busyOn;
    uint64_t putAt;
  };

  /// Removes the smallest usable block that fits, or else the largest.
  Block removeBest(size_t bytes, Stream stream);

  Device &device;
  std::mutex mutex;
  std::vector<Entry> entries;
  uint64_t clock = 0;
};

} // namespace mlir::loopy::runtime

#endif

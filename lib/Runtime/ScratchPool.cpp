// Device memory that is kept between calls.

#include "ScratchPool.h"

#include <algorithm>

namespace mlir::loopy::runtime {

ScratchPool::Block ScratchPool::removeBest(size_t bytes, Stream stream) {
  auto isBetter = [&](size_t size, size_t bestSize) {
    return bestSize < bytes ? size > bestSize
                            : size >= bytes && size < bestSize;
  };
  std::lock_guard lock(mutex);
  Entry *best = nullptr;
  for (Entry &entry : entries)
    if ((!entry.busyOn || entry.busyOn == stream) &&
        (!best || isBetter(entry.block.bytes, best->block.bytes)))
      best = &entry;
  if (!best)
    return {};
  Block block = best->block;
  *best = entries.back();
  entries.pop_back();
  return block;
}

Status ScratchPool::take(size_t bytes, Stream stream, Block &block) {
  // Whole units let a device read or write the tail of an array in words.
  constexpr size_t unit = 64;
  bytes =
      (std::clamp<size_t>(bytes, 1, SIZE_MAX - unit) + unit - 1) / unit * unit;
  if (device.needsOrderedMemory(stream)) {
    block = {nullptr, bytes, /*isOrdered=*/true};
    return device.allocateOrdered(bytes, stream, block.memory);
  }
  block = removeBest(bytes, stream);
  if (block.bytes >= bytes)
    return {};
  // Replacing a block that is too small keeps growing sizes from piling up.
  if (block.memory)
    device.release(block.memory);
  block.bytes = bytes;
  return allocate(bytes, block.memory);
}

void ScratchPool::put(Block block, std::optional<Stream> busyOn) {
  if (block.isOrdered)
    return device.releaseOrdered(block.memory, busyOn.value_or(nullptr));
  std::lock_guard lock(mutex);
  entries.push_back({block, busyOn, clock++});
}

uint64_t ScratchPool::now() {
  std::lock_guard lock(mutex);
  return clock;
}

void ScratchPool::settle(Stream stream, uint64_t start) {
  std::lock_guard lock(mutex);
  for (Entry &entry : entries)
    if (entry.busyOn == stream && entry.putAt < start)
      entry.busyOn.reset();
}

Status ScratchPool::allocate(size_t bytes, Memory &memory) {
  Status status = device.allocate(bytes, memory);
  if (status.code != LOOPY_OUT_OF_MEMORY)
    return status;
  clear();
  return device.allocate(bytes, memory);
}

void ScratchPool::clear() {
  std::lock_guard lock(mutex);
  for (const Entry &entry : entries)
    device.release(entry.block.memory);
  entries.clear();
}

} // namespace mlir::loopy::runtime

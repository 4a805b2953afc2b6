// An opened Vulkan device with its memory and its one queue.

#ifndef LOOPYDIALECT_RUNTIME_VULKAN_QUEUE_H
#define LOOPYDIALECT_RUNTIME_VULKAN_QUEUE_H

#include "Api.h"

namespace mlir::loopy::vulkan {

/// A buffer with memory of its own.
struct Buffer {
  VkBuffer handle = VK_NULL_HANDLE;
  VkDeviceMemory memory = VK_NULL_HANDLE;
  VkDeviceAddress address = 0;
  size_t bytes = 0;
  /// Null unless the host can see the buffer.
  char *mapped = nullptr;
};

/// Collects commands, each of which sees the results of all before it, and
/// submits them in batches.
class Queue {
public:
  Queue(const Api &api, VkPhysicalDevice physical)
      : hardware(api, physical), api(api) {}
  Queue(const Queue &) = delete;
  Queue &operator=(const Queue &) = delete;
  ~Queue();

  Status open();

  Status allocate(size_t bytes, bool forHost, Buffer &buffer);
  /// Frees `buffer` after the commands so far.
  void release(const Buffer &buffer);

  /// Lets `write` add one command.
  Status record(const std::function<void(VkCommandBuffer)> &write);
  /// Runs the commands so far and waits for them.
  Status finish();

  Status upload(const Buffer &buffer, size_t offset, const char *host,
                size_t bytes);
  /// Waits for the data.
  Status download(const Buffer &buffer, size_t offset, char *host,
                  size_t bytes);

  Hardware hardware;
  VkDevice device = VK_NULL_HANDLE;

private:
  Status tooLarge(VkDeviceSize bytes, VkDeviceSize limit) const;
  Status bindMemory(bool forHost, Buffer &buffer);
  Status submit();
  Status copy(const Buffer &from, const Buffer &to, VkBufferCopy region);
  void destroy(const Buffer &buffer);

  const Api &api;
  VkQueue queue = VK_NULL_HANDLE;
  VkCommandPool pool = VK_NULL_HANDLE;
  VkCommandBuffer commands = VK_NULL_HANDLE;
  int recorded = 0;
  /// Host memory that all copies pass through, and how much of it the recorded
  /// commands use.
  Buffer staging;
  size_t staged = 0;
  std::vector<Buffer> released;
};

} // namespace mlir::loopy::vulkan

#endif // LOOPYDIALECT_RUNTIME_VULKAN_QUEUE_H

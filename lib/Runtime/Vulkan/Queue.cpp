// Vulkan memory, copies and command submission.

#include "Queue.h"

#include <algorithm>
#include <cstring>

namespace mlir::loopy::vulkan {

using runtime::fail;

constexpr size_t stagingBytes = size_t(16) << 20;
constexpr int maxBatch = 1024;

Queue::~Queue() {
  if (!device)
    return;
  for (const Buffer &buffer : released)
    destroy(buffer);
  destroy(staging);
  api.vkDestroyCommandPool(device, pool, nullptr);
  api.vkDestroyDevice(device, nullptr);
}

Status Queue::open() {
  uint32_t family = 0;
  LOOPY_TRY(hardware.open(device, family));
  api.vkGetDeviceQueue(device, family, 0, &queue);
  auto poolInfo = makeInfo<VkCommandPoolCreateInfo>(
      VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO);
  poolInfo.flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT;
  poolInfo.queueFamilyIndex = family;
  LOOPY_VULKAN_CREATE(api, vkCreateCommandPool, pool, device, &poolInfo);
  auto info = makeInfo<VkCommandBufferAllocateInfo>(
      VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO);
  info.commandPool = pool;
  info.commandBufferCount = 1;
  LOOPY_VULKAN_TRY(api, vkAllocateCommandBuffers, device, &info, &commands);
  return allocate(stagingBytes, /*forHost=*/true, staging);
}

/// The first memory type among `allowed` with the given properties, or -1.
static int findMemoryType(const VkPhysicalDeviceMemoryProperties &memory,
                          uint32_t allowed, VkMemoryPropertyFlags properties) {
  for (uint32_t type = 0; type < memory.memoryTypeCount; ++type)
    if ((allowed >> type & 1) != 0 &&
        (memory.memoryTypes[type].propertyFlags & properties) == properties)
      return int(type);
  return -1;
}

Status Queue::tooLarge(VkDeviceSize bytes, VkDeviceSize limit) const {
  return fail(LOOPY_OUT_OF_MEMORY, "an array needs ", bytes,
              " bytes, but the device '", hardware.properties.deviceName,
              "' allocates at most ", limit);
}

Status Queue::bindMemory(bool forHost, Buffer &buffer) {
  VkMemoryRequirements needs;
  api.vkGetBufferMemoryRequirements(device, buffer.handle, &needs);
  // Vulkan promises a type with either set of properties for every buffer.
  VkMemoryPropertyFlags properties = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  int type = -1;
  if (forHost) {
    properties = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                 VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    type = findMemoryType(hardware.memory, needs.memoryTypeBits,
                          properties | VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
  }
  if (type < 0)
    type = findMemoryType(hardware.memory, needs.memoryTypeBits, properties);
  if (type < 0)
    return fail(LOOPY_DRIVER_ERROR, "the device has no memory for buffers");
  const VkPhysicalDeviceMemoryProperties &memory = hardware.memory;
  VkDeviceSize heap =
      memory.memoryHeaps[memory.memoryTypes[type].heapIndex].size;
  if (needs.size > heap)
    return tooLarge(needs.size, heap);

  auto flags = makeInfo<VkMemoryAllocateFlagsInfo>(
      VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO);
  flags.flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT;
  auto info =
      makeInfo<VkMemoryAllocateInfo>(VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO);
  info.pNext = &flags;
  info.allocationSize = needs.size;
  info.memoryTypeIndex = uint32_t(type);
  LOOPY_VULKAN_CREATE(api, vkAllocateMemory, buffer.memory, device, &info);
  LOOPY_VULKAN_TRY(api, vkBindBufferMemory, device, buffer.handle,
                   buffer.memory, 0);
  if (!forHost)
    return {};
  LOOPY_VULKAN_TRY(api, vkMapMemory, device, buffer.memory, 0, VK_WHOLE_SIZE, 0,
                   reinterpret_cast<void **>(&buffer.mapped));
  return {};
}

Status Queue::allocate(size_t bytes, bool forHost, Buffer &buffer) {
  if (bytes > hardware.maxAllocation)
    return tooLarge(bytes, hardware.maxAllocation);
  auto info =
      makeInfo<VkBufferCreateInfo>(VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO);
  // An atomic update of a narrow element touches the whole word.
  info.size = (bytes + 3) / 4 * 4;
  info.usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
               VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
               VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
               VK_BUFFER_USAGE_TRANSFER_DST_BIT;
  Buffer made;
  LOOPY_VULKAN_CREATE(api, vkCreateBuffer, made.handle, device, &info);
  if (Status status = bindMemory(forHost, made); status.failed()) {
    destroy(made);
    return status;
  }
  auto query = makeInfo<VkBufferDeviceAddressInfo>(
      VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO);
  query.buffer = made.handle;
  made.bytes = bytes;
  made.address = api.vkGetBufferDeviceAddress(device, &query);
  buffer = made;
  return {};
}

void Queue::destroy(const Buffer &buffer) {
  api.vkDestroyBuffer(device, buffer.handle, nullptr);
  api.vkFreeMemory(device, buffer.memory, nullptr);
}

void Queue::release(const Buffer &buffer) {
  if (recorded > 0)
    released.push_back(buffer);
  else if (buffer.handle)
    destroy(buffer);
}

Status Queue::record(const std::function<void(VkCommandBuffer)> &write) {
  if (recorded == 0) {
    auto info = makeInfo<VkCommandBufferBeginInfo>(
        VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
    info.flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT;
    LOOPY_VULKAN_TRY(api, vkBeginCommandBuffer, commands, &info);
  }
  write(commands);
  auto barrier = makeInfo<VkMemoryBarrier>(VK_STRUCTURE_TYPE_MEMORY_BARRIER);
  barrier.srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT;
  barrier.dstAccessMask = VK_ACCESS_MEMORY_READ_BIT |
                          VK_ACCESS_MEMORY_WRITE_BIT | VK_ACCESS_HOST_READ_BIT;
  VkPipelineStageFlags stages =
      VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  api.vkCmdPipelineBarrier(commands, stages,
                           stages | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier,
                           0, nullptr, 0, nullptr);
  return ++recorded < maxBatch ? Status() : finish();
}

Status Queue::submit() {
  LOOPY_VULKAN_TRY(api, vkEndCommandBuffer, commands);
  auto info = makeInfo<VkSubmitInfo>(VK_STRUCTURE_TYPE_SUBMIT_INFO);
  info.commandBufferCount = 1;
  info.pCommandBuffers = &commands;
  LOOPY_VULKAN_TRY(api, vkQueueSubmit, queue, 1, &info, VK_NULL_HANDLE);
  Status status = check("vkQueueWaitIdle", api.vkQueueWaitIdle(queue));
  // The caller goes on to free the buffers, which the work may still be using.
  if (status.failed())
    api.vkQueueWaitIdle(queue);
  return status;
}

Status Queue::finish() {
  Status status = recorded > 0 ? submit() : Status();
  recorded = 0;
  staged = 0;
  for (const Buffer &buffer : released)
    destroy(buffer);
  released.clear();
  return status;
}

Status Queue::copy(const Buffer &from, const Buffer &to, VkBufferCopy region) {
  return record([&](VkCommandBuffer commands) {
    api.vkCmdCopyBuffer(commands, from.handle, to.handle, 1, &region);
  });
}

/// Vulkan checks no ranges.
static Status checkRange(const Buffer &buffer, size_t offset, size_t bytes) {
  if (offset <= buffer.bytes && bytes <= buffer.bytes - offset)
    return {};
  return runtime::invalid("cannot copy ", bytes, " bytes at offset ", offset,
                          " of an allocation of ", buffer.bytes);
}

Status Queue::upload(const Buffer &buffer, size_t offset, const char *host,
                     size_t bytes) {
  LOOPY_TRY(checkRange(buffer, offset, bytes));
  for (size_t done = 0; done < bytes; done += stagingBytes) {
    size_t part = std::min(bytes - done, stagingBytes);
    if (staged + part > stagingBytes)
      LOOPY_TRY(finish());
    VkBufferCopy region = {staged, offset + done, part};
    std::memcpy(staging.mapped + staged, host + done, part);
    staged += part;
    LOOPY_TRY(copy(staging, buffer, region));
  }
  return {};
}

Status Queue::download(const Buffer &buffer, size_t offset, char *host,
                       size_t bytes) {
  LOOPY_TRY(checkRange(buffer, offset, bytes));
  for (size_t done = 0; done < bytes; done += stagingBytes) {
    size_t part = std::min(bytes - done, stagingBytes);
    LOOPY_TRY(copy(buffer, staging, {offset + done, 0, part}));
    LOOPY_TRY(finish());
    std::memcpy(host + done, staging.mapped, part);
  }
  return {};
}

} // namespace mlir::loopy::vulkan

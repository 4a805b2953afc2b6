// The Vulkan functions that the driver calls, and what a device offers.

#ifndef LOOPYDIALECT_RUNTIME_VULKAN_API_H
#define LOOPYDIALECT_RUNTIME_VULKAN_API_H

#include "LoopyDialect/Runtime/Device.h"

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

// clang-format off
#define LOOPY_VULKAN_FUNCTIONS(X)                                              \
  X(vkAllocateCommandBuffers) X(vkAllocateMemory) X(vkBeginCommandBuffer)      \
  X(vkBindBufferMemory) X(vkCmdBindPipeline) X(vkCmdCopyBuffer)                \
  X(vkCmdDispatch) X(vkCmdPipelineBarrier) X(vkCmdPushConstants)               \
  X(vkCmdUpdateBuffer) X(vkCreateBuffer) X(vkCreateCommandPool)                \
  X(vkCreateComputePipelines) X(vkCreateDevice) X(vkCreateInstance)            \
  X(vkCreatePipelineLayout) X(vkCreateShaderModule) X(vkDestroyBuffer)         \
  X(vkDestroyCommandPool) X(vkDestroyDevice) X(vkDestroyInstance)              \
  X(vkDestroyPipeline) X(vkDestroyPipelineLayout) X(vkDestroyShaderModule)     \
  X(vkEndCommandBuffer) X(vkEnumerateDeviceExtensionProperties)                \
  X(vkEnumeratePhysicalDevices) X(vkFreeMemory) X(vkGetBufferDeviceAddress)    \
  X(vkGetBufferMemoryRequirements) X(vkGetDeviceQueue)                         \
  X(vkGetPhysicalDeviceFeatures2) X(vkGetPhysicalDeviceMemoryProperties)       \
  X(vkGetPhysicalDeviceProperties) X(vkGetPhysicalDeviceProperties2)           \
  X(vkGetPhysicalDeviceQueueFamilyProperties) X(vkMapMemory) X(vkQueueSubmit)  \
  X(vkQueueWaitIdle)
// clang-format on

/// Calls a member of an `Api`, and returns from the function if that fails.
#define LOOPY_VULKAN_TRY(api, function, ...)                                   \
  LOOPY_TRY(check(#function, (api).function(__VA_ARGS__)))

/// The same for a function that makes `handle`. A failure leaves what Vulkan
/// returns undefined, so `handle` is then null.
#define LOOPY_VULKAN_CREATE(api, function, handle, ...)                        \
  LOOPY_TRY(checkCreation(                                                     \
      #function, (api).function(__VA_ARGS__, nullptr, &(handle)), handle))

namespace mlir::loopy::vulkan {

using runtime::Status;

struct Api {
#define LOOPY_DECLARE(name) PFN_##name name = nullptr;
  LOOPY_VULKAN_FUNCTIONS(LOOPY_DECLARE)
#undef LOOPY_DECLARE

  /// Opens the Vulkan loader and binds the functions.
  Status load();
};

/// The status for what `function` has returned.
Status check(const char *function, VkResult result);

template <typename Handle>
Status checkCreation(const char *function, VkResult result, Handle &handle) {
  if (result != VK_SUCCESS)
    handle = VK_NULL_HANDLE;
  return check(function, result);
}

/// A Vulkan structure that is zero but for its type.
template <typename Structure>
Structure makeInfo(VkStructureType type) {
  Structure structure{};
  structure.sType = type;
  return structure;
}

/// The items that a Vulkan query, which takes a count and an array, lists.
template <typename Item, typename Query>
std::vector<Item> enumerate(const Query &query) {
  uint32_t count = 0;
  query(&count, nullptr);
  std::vector<Item> items(count);
  query(&count, items.data());
  items.resize(count);
  return items;
}

/// What a physical device of Vulkan 1.2 or later offers.
class Hardware {
public:
  Hardware(const Api &api, VkPhysicalDevice handle);
  Hardware(const Hardware &) = delete;
  Hardware &operator=(const Hardware &) = delete;

  /// The first of `features`, one a line, that is missing; empty if none is.
  std::string_view findMissing(std::string_view features) const;

  /// Opens the device with one queue and every feature that it has.
  Status open(VkDevice &device, uint32_t &queueFamily);

  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceMemoryProperties memory{};
  VkDeviceSize maxAllocation = 0;

private:
  const Api &api;
  VkPhysicalDevice handle;
  bool hasFloatAtomics = false;
  VkPhysicalDeviceVulkan12Properties properties12{};
  VkPhysicalDeviceFeatures2 features10{};
  VkPhysicalDeviceVulkan11Features features11{};
  VkPhysicalDeviceVulkan12Features features12{};
  VkPhysicalDeviceShaderAtomicFloatFeaturesEXT floatAtomics{};
};

} // namespace mlir::loopy::vulkan

#endif // LOOPYDIALECT_RUNTIME_VULKAN_API_H

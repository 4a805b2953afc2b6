// Binds the Vulkan loader, and asks a device for its limits and features.

#include "Api.h"

#include "LoopyDialect/Runtime/SharedObject.h"

#include <algorithm>

namespace mlir::loopy::vulkan {

using runtime::fail;

Status Api::load() {
  runtime::SharedObject loader;
  LOOPY_TRY(loader.open("the Vulkan loader", {"libvulkan.so.1"}));
#define LOOPY_BIND(name) loader.bind(#name, name);
  LOOPY_VULKAN_FUNCTIONS(LOOPY_BIND)
#undef LOOPY_BIND
  return loader.checkBindings();
}

Status check(const char *function, VkResult result) {
  switch (result) {
  case VK_SUCCESS:
    return {};
  case VK_ERROR_OUT_OF_HOST_MEMORY:
  case VK_ERROR_OUT_OF_DEVICE_MEMORY:
  case VK_ERROR_TOO_MANY_OBJECTS:
    return fail(LOOPY_OUT_OF_MEMORY, function, " ran out of memory");
  case VK_ERROR_INCOMPATIBLE_DRIVER:
    return fail(LOOPY_NO_DEVICE, "the Vulkan loader finds no driver");
  case VK_ERROR_DEVICE_LOST:
    return fail(LOOPY_DRIVER_ERROR, "the Vulkan device was lost in ", function,
                "; a kernel may have run too long or accessed a wrong address");
  default:
    return fail(LOOPY_DRIVER_ERROR, function, " failed with VkResult ",
                int(result));
  }
}

Hardware::Hardware(const Api &api, VkPhysicalDevice handle)
    : api(api), handle(handle) {
  auto all = makeInfo<VkPhysicalDeviceProperties2>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2);
  auto properties11 = makeInfo<VkPhysicalDeviceVulkan11Properties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES);
  properties12.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES;
  all.pNext = &properties11;
  properties11.pNext = &properties12;
  api.vkGetPhysicalDeviceProperties2(handle, &all);
  properties = all.properties;
  maxAllocation = properties11.maxMemoryAllocationSize;
  api.vkGetPhysicalDeviceMemoryProperties(handle, &memory);

  for (const VkExtensionProperties &extension :
       enumerate<VkExtensionProperties>([&](auto... list) {
         api.vkEnumerateDeviceExtensionProperties(handle, nullptr, list...);
       }))
    if (std::string_view(extension.extensionName) ==
        VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME)
      hasFloatAtomics = true;

  features10.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2;
  features11.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES;
  features12.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES;
  floatAtomics.sType =
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT;
  features10.pNext = &features11;
  features11.pNext = &features12;
  features12.pNext = hasFloatAtomics ? &floatAtomics : nullptr;
  api.vkGetPhysicalDeviceFeatures2(handle, &features10);
}

std::string_view Hardware::findMissing(std::string_view features) const {
#define LOOPY_FEATURE(owner, name) std::pair(#name, (owner).name)
  const std::pair<std::string_view, VkBool32> offered[] = {
      LOOPY_FEATURE(features10.features, shaderFloat64),
      LOOPY_FEATURE(features10.features, shaderInt16),
      LOOPY_FEATURE(features10.features, shaderInt64),
      LOOPY_FEATURE(features11, storageBuffer16BitAccess),
      LOOPY_FEATURE(features12, bufferDeviceAddress),
      LOOPY_FEATURE(features12, shaderBufferInt64Atomics),
      LOOPY_FEATURE(features12, shaderInt8),
      LOOPY_FEATURE(features12, shaderSharedInt64Atomics),
      LOOPY_FEATURE(features12, storageBuffer8BitAccess),
      LOOPY_FEATURE(features12, vulkanMemoryModel),
      LOOPY_FEATURE(properties12, shaderSignedZeroInfNanPreserveFloat32),
      LOOPY_FEATURE(properties12, shaderSignedZeroInfNanPreserveFloat64),
      LOOPY_FEATURE(floatAtomics, shaderBufferFloat32AtomicAdd),
      LOOPY_FEATURE(floatAtomics, shaderBufferFloat64AtomicAdd),
      LOOPY_FEATURE(floatAtomics, shaderSharedFloat32AtomicAdd),
      LOOPY_FEATURE(floatAtomics, shaderSharedFloat64AtomicAdd)};
#undef LOOPY_FEATURE
  while (!features.empty()) {
    std::string_view name = features.substr(0, features.find('\n'));
    if (std::count(std::begin(offered), std::end(offered),
                   std::pair(name, VK_TRUE)) == 0)
      return name;
    features.remove_prefix(std::min(features.size(), name.size() + 1));
  }
  return {};
}

Status Hardware::open(VkDevice &device, uint32_t &queueFamily) {
  std::string_view missing =
      findMissing("bufferDeviceAddress\nshaderInt64\nvulkanMemoryModel");
  auto families = enumerate<VkQueueFamilyProperties>([&](auto... list) {
    api.vkGetPhysicalDeviceQueueFamilyProperties(handle, list...);
  });
  auto family = std::find_if(families.begin(), families.end(), [](auto &each) {
    return (each.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0;
  });
  if (family == families.end())
    missing = "VK_QUEUE_COMPUTE_BIT";
  if (!missing.empty())
    return fail(LOOPY_UNSUPPORTED, "the device '", properties.deviceName,
                "' lacks the Vulkan feature '", missing, "'");
  queueFamily = uint32_t(family - families.begin());

  // These two cost time, and do nothing for kernels.
  features10.features.robustBufferAccess = VK_FALSE;
  features12.bufferDeviceAddressCaptureReplay = VK_FALSE;
  const float priority = 1;
  auto queue = makeInfo<VkDeviceQueueCreateInfo>(
      VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO);
  queue.queueFamilyIndex = queueFamily;
  queue.queueCount = 1;
  queue.pQueuePriorities = &priority;
  const char *extension = VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME;
  auto info =
      makeInfo<VkDeviceCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO);
  info.pNext = &features10;
  info.queueCreateInfoCount = 1;
  info.pQueueCreateInfos = &queue;
  info.enabledExtensionCount = hasFloatAtomics ? 1 : 0;
  info.ppEnabledExtensionNames = &extension;
  LOOPY_VULKAN_CREATE(api, vkCreateDevice, device, handle, &info);
  return {};
}

} // namespace mlir::loopy::vulkan

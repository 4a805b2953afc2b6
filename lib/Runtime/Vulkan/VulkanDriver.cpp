// The driver behind `--target=vulkan`: devices, pipelines and launches.

#include "Queue.h"

#include "LoopyDialect/Runtime/VulkanInterface.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

namespace mlir::loopy::vulkan {

using namespace runtime;

/// The most that one command can write to a buffer.
constexpr size_t maxArgumentBytes = 65536;

namespace {

class VulkanDevice final : public Device {
public:
  VulkanDevice(const Api &api, VkPhysicalDevice physical)
      : api(api), queue(api, physical) {}
  VulkanDevice(const VulkanDevice &) = delete;
  VulkanDevice &operator=(const VulkanDevice &) = delete;
  ~VulkanDevice() override;

  Status open();

  std::string getName() const override {
    return queue.hardware.properties.deviceName;
  }
  Limits getLimits() const override;
  Status load(const Program &program) override;

  Status allocate(size_t bytes, Memory &memory) override {
    auto buffer = std::make_unique<Buffer>();
    LOOPY_TRY(queue.allocate(bytes, /*forHost=*/false, *buffer));
    memory = buffer.release();
    return {};
  }
  void release(Memory memory) override {
    std::unique_ptr<Buffer> buffer(static_cast<Buffer *>(memory));
    queue.release(*buffer);
  }
  Status upload(Memory memory, size_t offset, const void *host, size_t bytes,
                Stream /*stream*/) override {
    return queue.upload(*static_cast<Buffer *>(memory), offset,
                        static_cast<const char *>(host), bytes);
  }
  Status download(Memory memory, size_t offset, void *host, size_t bytes,
                  Stream /*stream*/) override {
    return queue.download(*static_cast<Buffer *>(memory), offset,
                          static_cast<char *>(host), bytes);
  }

  Status createFlag(Memory &flag) override {
    auto buffer = std::make_unique<Buffer>();
    LOOPY_TRY(queue.allocate(sizeof(int32_t), /*forHost=*/true, *buffer));
    std::memset(buffer->mapped, 0, sizeof(int32_t));
    flag = buffer.release();
    return {};
  }
  Status takeFlag(Memory flag, Stream /*stream*/, int32_t &value) override {
    char *mapped = static_cast<Buffer *>(flag)->mapped;
    value = std::exchange(*reinterpret_cast<int32_t *>(mapped), 0);
    return {};
  }

  Status launch(const Launch &launch) override;
  Status synchronize(Stream stream) override;

private:
  Status chooseModule(const Program &program, std::string_view &module) const;
  Status getPipeline(const Launch &launch, VkPipeline &pipeline);
  Status passArguments(const Launch &launch, uint64_t *slots);

  const Api &api;
  Queue queue;
  const Program *loaded = nullptr;
  VkShaderModule shaders = VK_NULL_HANDLE;
  VkPipelineLayout layout = VK_NULL_HANDLE;
  /// By function and group size.
  std::map<std::pair<size_t, Size3>, VkPipeline> pipelines;
  Buffer loopFlag;
  Buffer tables;
  Buffer spilledArguments;
};

class VulkanDriver final : public Driver {
public:
  VulkanDriver() = default;
  VulkanDriver(const VulkanDriver &) = delete;
  VulkanDriver &operator=(const VulkanDriver &) = delete;
  ~VulkanDriver() override {
    if (instance)
      api.vkDestroyInstance(instance, nullptr);
  }

  Status initialize(int &deviceCount) override;
  Status open(int index, std::unique_ptr<Device> &device) override;
  bool isLikeFirst(int index) const override {
    return getRank(devices[index]) == getRank(devices.front());
  }

private:
  /// Cards come first, and emulations on the CPU last.
  std::pair<bool, bool> getRank(VkPhysicalDevice device) const {
    VkPhysicalDeviceType type = getProperties(device).deviceType;
    return {type == VK_PHYSICAL_DEVICE_TYPE_CPU,
            type != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU};
  }
  VkPhysicalDeviceProperties getProperties(VkPhysicalDevice device) const {
    VkPhysicalDeviceProperties properties;
    api.vkGetPhysicalDeviceProperties(device, &properties);
    return properties;
  }

  Api api;
  VkInstance instance = VK_NULL_HANDLE;
  std::vector<VkPhysicalDevice> devices;
};

} // namespace

VulkanDevice::~VulkanDevice() {
  if (!queue.device)
    return;
  for (const Buffer &buffer : {loopFlag, tables, spilledArguments})
    queue.release(buffer);
  for (const auto &[key, pipeline] : pipelines)
    api.vkDestroyPipeline(queue.device, pipeline, nullptr);
  api.vkDestroyShaderModule(queue.device, shaders, nullptr);
  api.vkDestroyPipelineLayout(queue.device, layout, nullptr);
}

Status VulkanDevice::open() {
  LOOPY_TRY(queue.open());
  LOOPY_TRY(queue.allocate(sizeof(uint32_t), /*forHost=*/true, loopFlag));
  std::memset(loopFlag.mapped, 0, sizeof(uint32_t));
  LOOPY_TRY(
      queue.allocate(maxArgumentBytes, /*forHost=*/false, spilledArguments));
  VkPushConstantRange range = {VK_SHADER_STAGE_COMPUTE_BIT, 0,
                               slotCount * sizeof(uint64_t)};
  auto info = makeInfo<VkPipelineLayoutCreateInfo>(
      VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO);
  info.pushConstantRangeCount = 1;
  info.pPushConstantRanges = &range;
  LOOPY_VULKAN_CREATE(api, vkCreatePipelineLayout, layout, queue.device, &info);
  return {};
}

Limits VulkanDevice::getLimits() const {
  const VkPhysicalDeviceLimits &limits = queue.hardware.properties.limits;
  auto widen = [](const uint32_t *sizes) {
    return Size3{sizes[0], sizes[1], sizes[2]};
  };
  return {widen(limits.maxComputeWorkGroupCount),
          widen(limits.maxComputeWorkGroupSize),
          limits.maxComputeWorkGroupInvocations,
          limits.maxComputeSharedMemorySize};
}

Status VulkanDevice::chooseModule(const Program &program,
                                  std::string_view &module) const {
  std::string_view missing;
  for (const Program::Image &image : program.images) {
    if (image.name == moduleImage)
      module = image.bytes;
    if (image.name != featuresImage)
      continue;
    missing = queue.hardware.findMissing(image.bytes);
    if (missing.empty())
      return {};
  }
  return fail(LOOPY_UNSUPPORTED, "the device '", getName(),
              "' lacks the Vulkan feature '", missing, "'");
}

Status VulkanDevice::load(const Program &program) {
  loaded = &program;
  if (program.functions.empty())
    return {};
  std::string_view module;
  LOOPY_TRY(chooseModule(program, module));
  for (const Program::Image &image : program.images) {
    if (image.name != tablesImage || image.bytes.empty())
      continue;
    if (!tables.handle)
      LOOPY_TRY(queue.allocate(image.bytes.size(), /*forHost=*/false, tables));
    LOOPY_TRY(queue.upload(tables, 0, image.bytes.data(), image.bytes.size()));
  }
  auto info = makeInfo<VkShaderModuleCreateInfo>(
      VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO);
  info.codeSize = module.size();
  info.pCode = reinterpret_cast<const uint32_t *>(module.data());
  LOOPY_VULKAN_CREATE(api, vkCreateShaderModule, shaders, queue.device, &info);
  return {};
}

Status VulkanDevice::getPipeline(const Launch &launch, VkPipeline &pipeline) {
  VkPipeline &known = pipelines[{launch.function, launch.groupSize}];
  if (!known) {
    std::array<uint32_t, 3> sizes{};
    std::array<VkSpecializationMapEntry, 3> entries{};
    for (uint32_t axis = 0; axis < 3; ++axis) {
      sizes[axis] = uint32_t(launch.groupSize[axis]);
      entries[axis] = {axis, axis * 4, 4};
    }
    VkSpecializationInfo constants = {3, entries.data(), sizeof(sizes),
                                      sizes.data()};
    auto info = makeInfo<VkComputePipelineCreateInfo>(
        VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO);
    info.stage.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO;
    info.stage.stage = VK_SHADER_STAGE_COMPUTE_BIT;
    info.stage.module = shaders;
    info.stage.pName = loaded->functions[launch.function].name.c_str();
    info.stage.pSpecializationInfo = &constants;
    info.layout = layout;
    LOOPY_VULKAN_CREATE(api, vkCreateComputePipelines, known, queue.device,
                        VK_NULL_HANDLE, 1, &info);
  }
  pipeline = known;
  return {};
}

/// Puts the arguments in `slots`, or else in a buffer whose address goes there.
Status VulkanDevice::passArguments(const Launch &launch, uint64_t *slots) {
  const Function &function = loaded->functions[launch.function];
  std::vector<uint64_t> values(function.parameterBytes.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (function.parameterBytes[i] != 0)
      std::memcpy(&values[i], launch.arguments[i], function.parameterBytes[i]);
    else if (Memory memory = *static_cast<Memory *>(launch.arguments[i]))
      values[i] = static_cast<Buffer *>(memory)->address;
  }
  if (fitInPushConstants(values.size())) {
    std::copy(values.begin(), values.end(), slots);
    return {};
  }
  size_t bytes = values.size() * sizeof(uint64_t);
  if (bytes > maxArgumentBytes)
    return fail(LOOPY_UNSUPPORTED, "'", function.name, "' has ", values.size(),
                " arguments, but Vulkan takes at most ",
                maxArgumentBytes / sizeof(uint64_t));
  slots[0] = spilledArguments.address;
  return queue.record([&](VkCommandBuffer commands) {
    api.vkCmdUpdateBuffer(commands, spilledArguments.handle, 0, bytes,
                          values.data());
  });
}

Status VulkanDevice::launch(const Launch &launch) {
  VkPipeline pipeline = VK_NULL_HANDLE;
  LOOPY_TRY(getPipeline(launch, pipeline));
  std::array<uint64_t, slotCount> slots{};
  slots[flagSlot] = loopFlag.address;
  slots[tablesSlot] = tables.address;
  LOOPY_TRY(passArguments(launch, &slots[firstArgumentSlot]));
  return queue.record([&](VkCommandBuffer commands) {
    api.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    api.vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                           sizeof(slots), slots.data());
    api.vkCmdDispatch(commands, uint32_t(launch.groups[0]),
                      uint32_t(launch.groups[1]), uint32_t(launch.groups[2]));
  });
}

Status VulkanDevice::synchronize(Stream /*stream*/) {
  LOOPY_TRY(queue.finish());
  auto &flag = *reinterpret_cast<uint32_t *>(loopFlag.mapped);
  if (flag == 0)
    return {};
  flag = 0;
  return fail(LOOPY_UNSUPPORTED, "the device '", getName(),
              "' ended a loop early, so the results are wrong; lavapipe allows "
              "a work-item 65535 loop trips in all, so spread the loops over "
              "work-items or use another device");
}

Status VulkanDriver::initialize(int &deviceCount) {
  LOOPY_TRY(api.load());
  auto application =
      makeInfo<VkApplicationInfo>(VK_STRUCTURE_TYPE_APPLICATION_INFO);
  application.pEngineName = "loopy";
  application.apiVersion = VK_API_VERSION_1_2;
  auto info =
      makeInfo<VkInstanceCreateInfo>(VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO);
  info.pApplicationInfo = &application;
  LOOPY_VULKAN_CREATE(api, vkCreateInstance, instance, &info);
  VkResult listed = VK_SUCCESS;
  devices = enumerate<VkPhysicalDevice>([&](auto... list) {
    listed = api.vkEnumeratePhysicalDevices(instance, list...);
  });
  // The loader says this if none of its drivers has a device.
  if (listed == VK_ERROR_INITIALIZATION_FAILED)
    devices.clear();
  else if (listed != VK_INCOMPLETE)
    LOOPY_TRY(check("vkEnumeratePhysicalDevices", listed));
  std::stable_sort(devices.begin(), devices.end(),
                   [&](auto a, auto b) { return getRank(a) < getRank(b); });
  deviceCount = int(devices.size());
  return {};
}

Status VulkanDriver::open(int index, std::unique_ptr<Device> &device) {
  VkPhysicalDeviceProperties properties = getProperties(devices[index]);
  if (properties.apiVersion < VK_API_VERSION_1_2)
    return fail(LOOPY_UNSUPPORTED, "the device '", properties.deviceName,
                "' has Vulkan 1.", VK_API_VERSION_MINOR(properties.apiVersion),
                ", but 1.2 is needed");
  auto opened = std::make_unique<VulkanDevice>(api, devices[index]);
  LOOPY_TRY(opened->open());
  device = std::move(opened);
  return {};
}

extern "C" Driver *loopyCreateVulkanDriver() { return new VulkanDriver; }

} // namespace mlir::loopy::vulkan

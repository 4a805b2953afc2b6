// Modules, memory, launches and events through CUDA's driver API or HIP.

#include "CudaLike.h"

#include "TensorMaps.h"

#include <optional>

namespace mlir::loopy::runtime {
namespace {

using Handle = CudaLikeDriver::Handle;
using Result = CudaLikeDriver::Result;

// These numbers are the same in cuda.h and hip_runtime_api.h.
constexpr Result errorOutOfMemory = 2;
constexpr Result errorNoDevice = 100;
constexpr int functionAttributeMaxThreads = 0;
constexpr unsigned streamNonBlocking = 1;
constexpr unsigned hostMemoryPortableAndMapped = 3;
constexpr uintptr_t streamPerThread = 2;
constexpr int captureModeRelaxed = 2;
constexpr Result errorInvalidImage = 200;
constexpr Result errorNoBinaryForGpu = 209;
constexpr Result errorInvalidPtx = 218;

/// A launch's arguments in one buffer, each at its natural alignment.
class PackedArguments {
public:
  PackedArguments(const Function &function, void **arguments) {
    for (unsigned scalarBytes : function.parameterBytes) {
      size_t size = scalarBytes ? scalarBytes : sizeof(Memory);
      buffer.resize((buffer.size() + size - 1) / size * size);
      buffer.append(static_cast<const char *>(*arguments++), size);
    }
    bytes = buffer.size();
  }

  /// The list of HIP_LAUNCH_PARAM_BUFFER_POINTER, _BUFFER_SIZE and _END.
  void **getExtra() {
    extra = {reinterpret_cast<void *>(1), buffer.data(),
             reinterpret_cast<void *>(2), &bytes, reinterpret_cast<void *>(3)};
    return extra.data();
  }

private:
  std::string buffer;
  size_t bytes;
  std::array<void *, 5> extra = {};
};

class CudaLikeDevice final : public Device {
public:
  CudaLikeDevice(const CudaLikeDriver &driver, int device, Handle context,
                 std::string name, Limits limits)
      : driver(driver), api(driver.getFunctions()), device(device),
        context(context), name(std::move(name)), limits(limits) {}

  ~CudaLikeDevice() override {
    for (Handle each : {module, hopperModule})
      if (each)
        (void)enter([&] {
          return driver.outsideCapture([&] {
            return driver.check(api.moduleUnload(each), "unload device code");
          });
        });
    driver.releaseContext(device);
  }

  std::string getName() const override { return name; }
  Limits getLimits() const override { return limits; }
  bool isThreadSafe() const override { return true; }
  bool hasAddresses() const override { return true; }
  int64_t countHopperUnits() const override { return hopperUnits; }

  Status enter(const std::function<Status()> &work) override {
    return driver.makeCurrent(device, context, work);
  }

  Status load(const Program &program) override {
    return driver.outsideCapture([&] {
      LOOPY_TRY(loadModule(program));
      loadHopperModule(program);
      for (const Function &function : program.functions)
        LOOPY_TRY(loadFunction(function));
      return Status();
    });
  }

  Status allocate(size_t bytes, Memory &memory) override {
    return driver.outsideCapture(
        [&] { return checkAllocation(api.memAlloc(&memory, bytes), bytes); });
  }

  void release(Memory memory) override {
    (void)driver.outsideCapture(
        [&] { return driver.check(api.memFree(memory), "free memory"); });
  }

  /// A graph owns the memory that is allocated while it is captured. The
  /// per-thread handle stands for many streams, which outlive their threads.
  bool needsOrderedMemory(Stream stream) const override {
    int status = 0;
    return reinterpret_cast<uintptr_t>(stream) == streamPerThread ||
           (stream && api.streamIsCapturing &&
            !api.streamIsCapturing(stream, &status) && status != 0);
  }

  Status allocateOrdered(size_t bytes, Stream stream, Memory &memory) override {
    if (!api.memAllocAsync)
      return fail(LOOPY_UNSUPPORTED,
                  "the driver is too old to allocate temporaries in a graph or "
                  "on the per-thread stream");
    return checkAllocation(api.memAllocAsync(&memory, bytes, stream), bytes);
  }

  void releaseOrdered(Memory memory, Stream stream) override {
    api.memFreeAsync(memory, stream);
  }

  Status upload(Memory memory, size_t offset, const void *host, size_t bytes,
                Stream stream) override {
    return driver.check(api.copyToDevice(static_cast<char *>(memory) + offset,
                                         host, bytes, stream),
                        "copy to the device");
  }

  Status download(Memory memory, size_t offset, void *host, size_t bytes,
                  Stream stream) override {
    return driver.check(api.copyToHost(host,
                                       static_cast<char *>(memory) + offset,
                                       bytes, stream),
                        "copy from the device");
  }

  /// It is host memory that the device can write, so reading it costs nothing.
  Status createFlag(Memory &flag) override {
    if (!api.hostAlloc)
      return Device::createFlag(flag);
    LOOPY_TRY(driver.outsideCapture([&] {
      return checkAllocation(
          api.hostAlloc(&flag, sizeof(int32_t), hostMemoryPortableAndMapped),
          sizeof(int32_t));
    }));
    *static_cast<int32_t *>(flag) = 0;
    return {};
  }

  void destroyFlag(Memory flag) override {
    if (!api.hostAlloc)
      return Device::destroyFlag(flag);
    (void)driver.outsideCapture(
        [&] { return driver.check(api.hostFree(flag), "free memory"); });
  }

  Status takeFlag(Memory flag, Stream stream, int32_t &value) override {
    if (!api.hostAlloc)
      return Device::takeFlag(flag, stream, value);
    value =
        __atomic_exchange_n(static_cast<int32_t *>(flag), 0, __ATOMIC_ACQ_REL);
    return {};
  }

  Status launch(const Launch &launch) override {
    const Loaded &loaded = functions[launch.function];
    const Size3 &groups = launch.groups;
    const Size3 &size = launch.groupSize;
    if (int64_t items = size[0] * size[1] * size[2]; items > loaded.maxItems)
      return fail(LOOPY_UNSUPPORTED, "'", loaded.function->name, "' needs ",
                  items, " work-items in a group, but ", name,
                  " has registers for ", loaded.maxItems);
    auto narrow = [](int64_t value) { return static_cast<unsigned>(value); };
    std::optional<PackedArguments> packed;
    if (driver.packsArguments())
      packed.emplace(*loaded.function, launch.arguments);
    void **arguments = launch.arguments;
    TensorMapArguments withMaps;
    if (!loaded.function->tensorMaps.empty()) {
      LOOPY_TRY(withMaps.encode(driver, *loaded.function, arguments));
      arguments = withMaps.get();
    }
    if (Result result = api.launchKernel(
            loaded.handle, narrow(groups[0]), narrow(groups[1]),
            narrow(groups[2]), narrow(size[0]), narrow(size[1]),
            narrow(size[2]), narrow(loaded.function->dynamicLocalBytes),
            launch.stream, packed ? nullptr : arguments,
            packed ? packed->getExtra() : nullptr))
      return driver.check(result,
                          concat("launch '", loaded.function->name, "'"));
    return {};
  }

  Status synchronize(Stream stream) override {
    return driver.check(api.streamSynchronize(stream), finishAction);
  }

  Status createStream(Stream &stream) override {
    return driver.check(api.streamCreate(&stream, streamNonBlocking),
                        "create a stream");
  }

  void destroyStream(Stream stream) override { api.streamDestroy(stream); }

  Status time(Stream stream, const std::function<Status()> &work,
              double &seconds) override {
    Event start(nullptr, api.eventDestroy);
    Event end(nullptr, api.eventDestroy);
    LOOPY_TRY(createEvent(start));
    LOOPY_TRY(createEvent(end));
    LOOPY_TRY(driver.check(api.eventRecord(start.get(), stream), timeAction));
    LOOPY_TRY(work());
    LOOPY_TRY(driver.check(api.eventRecord(end.get(), stream), timeAction));
    LOOPY_TRY(driver.check(api.eventSynchronize(end.get()), finishAction));
    float milliseconds = 0;
    LOOPY_TRY(driver.check(
        api.eventElapsedTime(&milliseconds, start.get(), end.get()),
        timeAction));
    seconds = static_cast<double>(milliseconds) / 1000;
    return {};
  }

private:
  static constexpr std::string_view finishAction = "finish the device's work";
  static constexpr std::string_view timeAction = "time the device";

  using Event = std::unique_ptr<void, Result (*)(Handle)>;

  struct Loaded {
    const Function *function;
    Handle handle;
    int maxItems;
  };

  Status checkAllocation(Result result, size_t bytes) const {
    if (!result)
      return {};
    return driver.check(result, concat("allocate ", bytes, " bytes on ", name));
  }

  Status loadModule(const Program &program) {
    // Machine code for one chip comes first, and anything portable after it.
    Result result = 0;
    std::string_view chip;
    for (const Program::Image &image : program.images) {
      if (image.name == hopperImage)
        continue;
      chip = image.name;
      if (result = api.moduleLoadData(&module, image.bytes.data()); !result)
        return {};
    }
    module = nullptr;
    if (!result)
      return {};
    Status status =
        driver.check(result, concat("load the code for ", chip, " on ", name));
    if (result == errorInvalidImage || result == errorNoBinaryForGpu ||
        result == errorInvalidPtx)
      status.message += "; compile it again with this device's --chip";
    return status;
  }

  /// Without it the portable functions do the same work.
  void loadHopperModule(const Program &program) {
    for (const Program::Image &image : program.images) {
      int units =
          image.name == hopperImage ? driver.countHopperUnits(device) : 0;
      if (units && !api.moduleLoadData(&hopperModule, image.bytes.data())) {
        hopperUnits = units;
        return;
      }
    }
    hopperModule = nullptr;
  }

  Status createEvent(Event &event) {
    Handle handle = nullptr;
    LOOPY_TRY(driver.check(api.eventCreate(&handle, 0), timeAction));
    event.reset(handle);
    return {};
  }

  Status loadFunction(const Function &function) {
    std::string action = concat("load '", function.name, "'");
    Loaded loaded = {&function, nullptr, 0};
    if (function.isForHopper && !hopperModule) {
      functions.push_back(loaded);
      return {};
    }
    LOOPY_TRY(driver.check(
        api.moduleGetFunction(&loaded.handle,
                              function.isForHopper ? hopperModule : module,
                              function.name.c_str()),
        action));
    LOOPY_TRY(driver.check(api.funcGetAttribute(&loaded.maxItems,
                                                functionAttributeMaxThreads,
                                                loaded.handle),
                           action));
    if (function.dynamicLocalBytes)
      LOOPY_TRY(driver.reserveLocalMemory(
          loaded.handle, static_cast<int>(function.dynamicLocalBytes)));
    functions.push_back(loaded);
    return {};
  }

  const CudaLikeDriver &driver;
  const CudaLikeDriver::Functions &api;
  int device;
  Handle context;
  std::string name;
  Limits limits;
  Handle module = nullptr, hopperModule = nullptr;
  int64_t hopperUnits = 0;
  std::vector<Loaded> functions;
};

} // namespace

void CudaLikeDriver::bindShared(SharedObject &object) {
  auto bind = [&](auto &function, const char *cuda, const char *hip) {
    object.bind(vendor == Vendor::Nvidia ? cuda : hip, function);
  };
  Functions &f = functions;
  bind(f.init, "cuInit", "hipInit");
  bind(f.deviceGetCount, "cuDeviceGetCount", "hipGetDeviceCount");
  bind(f.deviceGet, "cuDeviceGet", "hipDeviceGet");
  bind(f.deviceGetName, "cuDeviceGetName", "hipDeviceGetName");
  bind(f.deviceGetAttribute, "cuDeviceGetAttribute", "hipDeviceGetAttribute");
  bind(f.moduleLoadData, "cuModuleLoadData", "hipModuleLoadData");
  bind(f.moduleUnload, "cuModuleUnload", "hipModuleUnload");
  bind(f.moduleGetFunction, "cuModuleGetFunction", "hipModuleGetFunction");
  bind(f.funcGetAttribute, "cuFuncGetAttribute", "hipFuncGetAttribute");
  bind(f.memAlloc, "cuMemAlloc_v2", "hipMalloc");
  bind(f.memFree, "cuMemFree_v2", "hipFree");
  bind(f.copyToDevice, "cuMemcpyHtoDAsync_v2", "hipMemcpyHtoDAsync");
  bind(f.copyToHost, "cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync");
  bind(f.launchKernel, "cuLaunchKernel", "hipModuleLaunchKernel");
  bind(f.streamCreate, "cuStreamCreate", "hipStreamCreateWithFlags");
  bind(f.streamDestroy, "cuStreamDestroy_v2", "hipStreamDestroy");
  bind(f.streamSynchronize, "cuStreamSynchronize", "hipStreamSynchronize");
  bind(f.eventCreate, "cuEventCreate", "hipEventCreateWithFlags");
  bind(f.eventDestroy, "cuEventDestroy_v2", "hipEventDestroy");
  bind(f.eventRecord, "cuEventRecord", "hipEventRecord");
  bind(f.eventSynchronize, "cuEventSynchronize", "hipEventSynchronize");
  bind(f.eventElapsedTime, "cuEventElapsedTime", "hipEventElapsedTime");
  auto bindNewer = [&](auto &function, const char *cuda, const char *hip) {
    object.bindIfPresent(vendor == Vendor::Nvidia ? cuda : hip, function);
  };
  bindNewer(f.hostAlloc, "cuMemHostAlloc", "hipHostMalloc");
  bindNewer(f.hostFree, "cuMemFreeHost", "hipHostFree");
  bindNewer(f.streamIsCapturing, "cuStreamIsCapturing", "hipStreamIsCapturing");
  bindNewer(f.exchangeCaptureMode, "cuThreadExchangeStreamCaptureMode",
            "hipThreadExchangeStreamCaptureMode");
  bindNewer(f.memAllocAsync, "cuMemAllocAsync", "hipMallocAsync");
  bindNewer(f.memFreeAsync, "cuMemFreeAsync", "hipFreeAsync");
  if (vendor == Vendor::Nvidia)
    object.bindIfPresent("cuTensorMapEncodeTiled", f.tensorMapEncodeTiled);
}

Status
CudaLikeDriver::outsideCapture(const std::function<Status()> &work) const {
  int mode = captureModeRelaxed;
  if (!functions.exchangeCaptureMode || functions.exchangeCaptureMode(&mode))
    return work();
  Status status = work();
  functions.exchangeCaptureMode(&mode);
  return status;
}

Status CudaLikeDriver::check(Result result, std::string_view action) const {
  if (!result)
    return {};
  const char *text = describe(result);
  return fail(
      result == errorOutOfMemory ? LOOPY_OUT_OF_MEMORY : LOOPY_DRIVER_ERROR,
      "cannot ", action, ": ", text ? text : "unknown error", " (",
      vendor == Vendor::Nvidia ? "CUDA" : "HIP", " error ", result, ")");
}

Status CudaLikeDriver::initialize(int &deviceCount) {
  SharedObject object;
  LOOPY_TRY(openLibrary(object));
  bindShared(object);
  LOOPY_TRY(object.checkBindings());
  deviceCount = 0;
  Result result = functions.init(0);
  if (!result)
    result = functions.deviceGetCount(&deviceCount);
  if (!result || result == errorNoDevice)
    return {};
  return {LOOPY_NO_DEVICE, check(result, "start the driver").message};
}

Status CudaLikeDriver::getLimits(int device, Limits &limits) const {
  auto get = [&](int attribute, int64_t &limit) {
    int value = 0;
    Result result = functions.deviceGetAttribute(&value, attribute, device);
    // HIP reports unsigned limits through this signed result.
    limit = static_cast<unsigned>(value);
    return check(result, "read the device's limits");
  };
  for (size_t axis = 0; axis < limits.groups.size(); ++axis) {
    int step = static_cast<int>(axis);
    LOOPY_TRY(get(attributes.groupsX + step, limits.groups[axis]));
    LOOPY_TRY(get(attributes.groupSizeX + step, limits.groupSize[axis]));
  }
  LOOPY_TRY(get(attributes.groupItems, limits.groupItems));
  return get(attributes.localBytes, limits.localBytes);
}

Status CudaLikeDriver::open(int index, std::unique_ptr<Device> &device) {
  int handle = 0;
  LOOPY_TRY(check(functions.deviceGet(&handle, index), "open the device"));
  constexpr int maxLength = 255;
  std::array<char, maxLength + 1> name = {};
  LOOPY_TRY(check(functions.deviceGetName(name.data(), maxLength, handle),
                  "read the device's name"));
  Limits limits = {};
  LOOPY_TRY(getLimits(handle, limits));
  Handle context = nullptr;
  LOOPY_TRY(retain(handle, context));
  device = std::make_unique<CudaLikeDevice>(*this, handle, context, name.data(),
                                            limits);
  return {};
}

} // namespace mlir::loopy::runtime

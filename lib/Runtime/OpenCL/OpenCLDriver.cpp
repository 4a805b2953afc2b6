// Loads OpenCL and lists the devices of all its platforms.

#include "OpenCL.h"

#include "LoopyDialect/Runtime/SharedObject.h"

#include <algorithm>
#include <atomic>
#include <dlfcn.h>
#include <mutex>
#include <unistd.h>

// The loader gives all the libraries of a process one copy of a unique symbol,
// however they were opened. C++ has no way to ask for one.
asm(".pushsection .bss\n"
    ".type loopy_opencl_state, %gnu_unique_object\n"
    ".size loopy_opencl_state, 64\n"
    ".balign 64\n"
    "loopy_opencl_state: .zero 64\n"
    ".popsection");

/// It starts as zeros, and libraries of later releases share it too.
extern "C" __attribute__((visibility("default"))) struct OpenCLState {
  std::mutex startup;
  /// The process that started the drivers' threads.
  std::atomic<pid_t> owner;
} loopy_opencl_state; // NOLINT(readability-identifier-naming)
static_assert(sizeof(OpenCLState) <= 64);

namespace mlir::loopy::runtime {
namespace {

const char *getErrorText(cl_int code) {
  switch (code) {
  case CL_DEVICE_NOT_AVAILABLE:
    return "the device is not available";
  case CL_COMPILER_NOT_AVAILABLE:
    return "the driver has no compiler";
  case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    return "the device is out of memory";
  case CL_OUT_OF_RESOURCES:
    return "the device is out of resources";
  case CL_OUT_OF_HOST_MEMORY:
    return "the host is out of memory";
  case CL_BUILD_PROGRAM_FAILURE:
    return "its compiler failed";
  case CL_INVALID_VALUE:
    return "a size or an offset is out of range";
  case CL_INVALID_MEM_OBJECT:
    return "an array is not a buffer of this device";
  case CL_INVALID_COMMAND_QUEUE:
    return "the stream is not a queue of this device";
  case CL_INVALID_WORK_GROUP_SIZE:
    return "the size of the work group is not allowed";
  default:
    return "the driver refused";
  }
}

class OpenCLDriver final : public Driver {
public:
  /// PoCL and some loaders crash when two threads make their first calls.
  Status runStartup(const std::function<Status()> &work) override {
    pid_t owner = 0;
    if (!loopy_opencl_state.owner.compare_exchange_strong(owner, getpid()) &&
        owner != getpid())
      return refuseForkedProcess();
    std::lock_guard lock(loopy_opencl_state.startup);
    return work();
  }

  /// GPUs come first, so that the default device is one if there is any.
  Status initialize(int &deviceCount) override {
    LOOPY_TRY(api.load());
    cl_uint count = 0;
    if (api.getPlatformIDs(0, nullptr, &count) != CL_SUCCESS || count == 0)
      return fail(LOOPY_NO_DEVICE, "no OpenCL platform is installed");
    std::vector<cl_platform_id> platforms(count);
    LOOPY_TRY(checkOpenCL(api.getPlatformIDs(count, platforms.data(), nullptr),
                          "list its platforms"));
    for (cl_platform_id platform : platforms)
      addDevices(platform);
    std::stable_partition(ids.begin(), ids.end(),
                          [&](cl_device_id id) { return isGpu(id); });
    contexts.resize(ids.size());
    deviceCount = static_cast<int>(ids.size());
    return {};
  }

  Status adopt(Stream stream, int &index) override {
    auto ask = [&](cl_command_queue_info what, size_t bytes, void *answer) {
      return checkOpenCL(
          api.getCommandQueueInfo(static_cast<cl_command_queue>(stream), what,
                                  bytes, answer, nullptr),
          "describe a queue");
    };
    cl_device_id id = nullptr;
    cl_context context = nullptr;
    cl_command_queue_properties properties = 0;
    LOOPY_TRY(
        ask(CL_QUEUE_DEVICE, sizeof(cl_device_id), static_cast<void *>(&id)));
    LOOPY_TRY(ask(CL_QUEUE_CONTEXT, sizeof(cl_context),
                  static_cast<void *>(&context)));
    LOOPY_TRY(ask(CL_QUEUE_PROPERTIES, sizeof(properties), &properties));
    if (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
      return invalid("the queue is out of order");
    for (index = 0; static_cast<size_t>(index) < ids.size(); ++index)
      if (ids[index] == id && contexts[index] == context)
        return {};
    ids.push_back(id);
    contexts.push_back(context);
    return {};
  }

  Status open(int index, std::unique_ptr<Device> &device) override {
    return openOpenCLDevice(api, ids[index], contexts[index], device);
  }

  bool isLikeFirst(int index) const override {
    return isGpu(ids[index]) == isGpu(ids.front());
  }

private:
  bool isGpu(cl_device_id id) const {
    cl_device_type type = 0;
    api.getDeviceInfo(id, CL_DEVICE_TYPE, sizeof(type), &type, nullptr);
    return (type & CL_DEVICE_TYPE_GPU) != 0;
  }

  /// A platform without a working device does not stop the others.
  void addDevices(cl_platform_id platform) {
    cl_uint count = 0;
    if (api.getDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) !=
        CL_SUCCESS)
      return;
    std::vector<cl_device_id> found(count);
    if (api.getDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, found.data(),
                         nullptr) == CL_SUCCESS)
      ids.insert(ids.end(), found.begin(), found.end());
  }

  OpenCL api = {};
  std::vector<cl_device_id> ids;
  /// For each of those, the caller's context, or null.
  std::vector<cl_context> contexts;
};

} // namespace

Status OpenCL::load() {
  // A library that the process has already may be a debugger, such as Oclgrind.
  Dl_info loaded = {};
  void *symbol = dlsym(RTLD_DEFAULT, "clGetPlatformIDs");
  const char *preferred =
      symbol && dladdr(symbol, &loaded) ? loaded.dli_fname : "libOpenCL.so.1";
  SharedObject object;
  LOOPY_TRY(
      object.open("OpenCL", {preferred, "libOpenCL.so.1", "libOpenCL.so"}));
  object.bind("clGetPlatformIDs", getPlatformIDs);
  object.bind("clGetDeviceIDs", getDeviceIDs);
  object.bind("clGetDeviceInfo", getDeviceInfo);
  object.bind("clCreateContext", createContext);
  object.bind("clRetainContext", retainContext);
  object.bind("clReleaseContext", releaseContext);
  object.bind("clCreateCommandQueue", createCommandQueue);
  object.bind("clGetCommandQueueInfo", getCommandQueueInfo);
  object.bind("clReleaseCommandQueue", releaseCommandQueue);
  object.bind("clCreateProgramWithSource", createProgramWithSource);
  object.bind("clBuildProgram", buildProgram);
  object.bind("clGetProgramBuildInfo", getProgramBuildInfo);
  object.bind("clReleaseProgram", releaseProgram);
  object.bind("clCreateKernel", createKernel);
  object.bind("clGetKernelWorkGroupInfo", getKernelWorkGroupInfo);
  object.bind("clSetKernelArg", setKernelArg);
  object.bind("clReleaseKernel", releaseKernel);
  object.bind("clCreateBuffer", createBuffer);
  object.bind("clReleaseMemObject", releaseMemObject);
  object.bind("clEnqueueWriteBuffer", enqueueWriteBuffer);
  object.bind("clEnqueueReadBuffer", enqueueReadBuffer);
  object.bind("clEnqueueNDRangeKernel", enqueueNDRangeKernel);
  object.bind("clFinish", finish);
  createProgramWithIL = reinterpret_cast<decltype(createProgramWithIL)>(
      object.find("clCreateProgramWithIL"));
  return object.checkBindings();
}

Status checkOpenCL(cl_int code, std::string_view action) {
  if (code == CL_SUCCESS)
    return {};
  bool isOutOfMemory =
      code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY;
  return fail(isOutOfMemory ? LOOPY_OUT_OF_MEMORY : LOOPY_DRIVER_ERROR,
              "OpenCL could not ", action, ": ", getErrorText(code), " (error ",
              code, ")");
}

extern "C" Driver *loopyCreateOpenCLDriver() { return new OpenCLDriver; }

} // namespace mlir::loopy::runtime

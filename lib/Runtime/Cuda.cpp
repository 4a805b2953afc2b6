// The CUDA driver. It uses each device's primary context, so memory and streams
// are interchangeable with those of the CUDA runtime, CuPy and PyTorch.

#include "CudaLike.h"

namespace mlir::loopy::runtime {
namespace {

// From CUdevice_attribute and CUfunction_attribute in cuda.h.
constexpr int maxThreadsPerBlock = 1;
constexpr int maxBlockDimX = 2;
constexpr int maxGridDimX = 5;
constexpr int multiprocessorCount = 16;
constexpr int computeCapabilityMajor = 75;
constexpr int computeCapabilityMinor = 76;
constexpr int maxSharedMemoryPerBlockOptIn = 97;
constexpr int maxDynamicSharedSizeBytes = 8;

class CudaDriver final : public CudaLikeDriver {
public:
  CudaDriver()
      : CudaLikeDriver(Vendor::Nvidia,
                       {maxGridDimX, maxBlockDimX, maxThreadsPerBlock,
                        maxSharedMemoryPerBlockOptIn}) {}

  Status retain(int device, Handle &context) const override {
    return check(primaryCtxRetain(&context, device), "open the device");
  }

  void releaseContext(int device) const override { primaryCtxRelease(device); }

  Status makeCurrent(int /*device*/, Handle context,
                     const std::function<Status()> &work) const override {
    LOOPY_TRY(check(ctxPushCurrent(context), "select the device"));
    Status status = work();
    ctxPopCurrent(&context);
    return status;
  }

  Status reserveLocalMemory(Handle function, int bytes) const override {
    return check(funcSetAttribute(function, maxDynamicSharedSizeBytes, bytes),
                 "reserve local memory");
  }

  int countHopperUnits(int device) const override {
    auto get = [&](int attribute) {
      int value = 0;
      return getFunctions().deviceGetAttribute(&value, attribute, device)
                 ? 0
                 : value;
    };
    return getFunctions().tensorMapEncodeTiled &&
                   get(computeCapabilityMajor) == 9 &&
                   get(computeCapabilityMinor) == 0
               ? get(multiprocessorCount)
               : 0;
  }

private:
  Status openLibrary(SharedObject &object) override {
    LOOPY_TRY(object.open("the CUDA driver", {"libcuda.so.1"}));
    object.bind("cuDevicePrimaryCtxRetain", primaryCtxRetain);
    object.bind("cuDevicePrimaryCtxRelease_v2", primaryCtxRelease);
    object.bind("cuCtxPushCurrent_v2", ctxPushCurrent);
    object.bind("cuCtxPopCurrent_v2", ctxPopCurrent);
    object.bind("cuFuncSetAttribute", funcSetAttribute);
    object.bind("cuGetErrorString", getErrorString);
    return {};
  }

  const char *describe(Result result) const override {
    const char *text = nullptr;
    getErrorString(result, &text);
    return text;
  }

  Result (*primaryCtxRetain)(Handle *context, int device) = nullptr;
  Result (*primaryCtxRelease)(int device) = nullptr;
  Result (*ctxPushCurrent)(Handle context) = nullptr;
  Result (*ctxPopCurrent)(Handle *context) = nullptr;
  Result (*funcSetAttribute)(Handle function, int attribute,
                             int value) = nullptr;
  Result (*getErrorString)(Result result, const char **text) = nullptr;
};

} // namespace

int findCudaCapability() {
  CudaDriver driver;
  const CudaDriver::Functions &api = driver.getFunctions();
  int count = 0, lowest = 0;
  if (driver.initialize(count).failed())
    return 0;
  for (int index = 0; index < count; ++index) {
    int device = 0, major = 0, minor = 0;
    if (api.deviceGet(&device, index) ||
        api.deviceGetAttribute(&major, computeCapabilityMajor, device) ||
        api.deviceGetAttribute(&minor, computeCapabilityMinor, device))
      return 0;
    if (int capability = (10 * major) + minor; !lowest || capability < lowest)
      lowest = capability;
  }
  return lowest;
}

extern "C" Driver *loopyCreateCudaDriver() { return new CudaDriver; }

} // namespace mlir::loopy::runtime

// The HIP driver, for ROCm 5 and later.

#include "CudaLike.h"

namespace mlir::loopy::runtime {
namespace {

// From hipDeviceAttribute_t in hip_runtime_api.h.
constexpr int maxBlockDimX = 26;
constexpr int maxGridDimX = 29;
constexpr int maxThreadsPerBlock = 56;
constexpr int maxSharedMemoryPerBlock = 74;

class HipDriver final : public CudaLikeDriver {
public:
  HipDriver()
      : CudaLikeDriver(Vendor::Amd,
                       {maxGridDimX, maxBlockDimX, maxThreadsPerBlock,
                        maxSharedMemoryPerBlock}) {}

  // HIP selects a device by its number, and needs no context.
  Status retain(int /*device*/, Handle & /*context*/) const override {
    return {};
  }
  void releaseContext(int /*device*/) const override {}

  Status makeCurrent(int device, Handle /*context*/,
                     const std::function<Status()> &work) const override {
    int previous = 0;
    LOOPY_TRY(check(getDevice(&previous), "select the device"));
    if (previous == device)
      return work();
    LOOPY_TRY(check(setDevice(device), "select the device"));
    Status status = work();
    setDevice(previous);
    return status;
  }

  // A function may use all the local memory without asking.
  Status reserveLocalMemory(Handle /*function*/, int /*bytes*/) const override {
    return {};
  }

private:
  Status openLibrary(SharedObject &object) override {
    // PyTorch brings its own, whose memory and streams no other would know.
    std::string preferred =
        SharedObject::findLoaded("libamdhip64", "libamdhip64.so");
    LOOPY_TRY(
        object.open("the HIP runtime",
                    {preferred.c_str(), "libamdhip64.so.7", "libamdhip64.so.6",
                     "libamdhip64.so.5", "/opt/rocm/lib/libamdhip64.so"}));
    object.bind("hipGetDevice", getDevice);
    object.bind("hipSetDevice", setDevice);
    object.bind("hipGetErrorString", getErrorString);
    return {};
  }

  const char *describe(Result result) const override {
    return getErrorString(result);
  }

  Result (*getDevice)(int *device) = nullptr;
  Result (*setDevice)(int device) = nullptr;
  const char *(*getErrorString)(Result result) = nullptr;
};

} // namespace

extern "C" Driver *loopyCreateHipDriver() { return new HipDriver; }

} // namespace mlir::loopy::runtime

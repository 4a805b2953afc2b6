// What the CUDA and HIP drivers share. HIP's module API follows CUDA's driver
// API call for call, so each of them only supplies names and numbers.

#ifndef LOOPY_LIB_RUNTIME_CUDALIKE_H
#define LOOPY_LIB_RUNTIME_CUDALIKE_H

#include "LoopyDialect/Runtime/Device.h"
#include "LoopyDialect/Runtime/SharedObject.h"

namespace mlir::loopy::runtime {

class CudaLikeDriver : public Driver {
public:
  /// `CUresult` or `hipError_t`; zero is success.
  using Result = int;
  /// A module, function, stream, event or context.
  using Handle = void *;

  /// The numbers of the device attributes that hold the limits. Those for the
  /// y and z axes follow the one for x.
  struct Attributes {
    int groupsX;
    int groupSizeX;
    int groupItems;
    int localBytes;
  };

  struct Functions {
    Result (*init)(unsigned flags);
    Result (*deviceGetCount)(int *count);
    Result (*deviceGet)(int *device, int index);
    Result (*deviceGetName)(char *name, int length, int device);
    Result (*deviceGetAttribute)(int *value, int attribute, int device);
    Result (*moduleLoadData)(Handle *module, const void *image);
    Result (*moduleUnload)(Handle module);
    Result (*moduleGetFunction)(Handle *function, Handle module,
                                const char *name);
    Result (*funcGetAttribute)(int *value, int attribute, Handle function);
    Result (*memAlloc)(Memory *memory, size_t bytes);
    Result (*memFree)(Memory memory);
    Result (*copyToDevice)(Memory to, const void *from, size_t bytes, Stream);
    Result (*copyToHost)(void *to, Memory from, size_t bytes, Stream);
    Result (*launchKernel)(Handle function, unsigned groupsX, unsigned groupsY,
                           unsigned groupsZ, unsigned sizeX, unsigned sizeY,
                           unsigned sizeZ, unsigned localBytes, Stream,
                           void **arguments, void **extra);
    Result (*streamCreate)(Stream *stream, unsigned flags);
    Result (*streamDestroy)(Stream stream);
    Result (*streamSynchronize)(Stream stream);
    Result (*eventCreate)(Handle *event, unsigned flags);
    Result (*eventDestroy)(Handle event);
    Result (*eventRecord)(Handle event, Stream stream);
    Result (*eventSynchronize)(Handle event);
    Result (*eventElapsedTime)(float *milliseconds, Handle start, Handle end);
    /// The rest are null in a driver that is too old for them.
    Result (*hostAlloc)(void **memory, size_t bytes, unsigned flags);
    Result (*hostFree)(void *memory);
    Result (*streamIsCapturing)(Stream stream, int *status);
    Result (*exchangeCaptureMode)(int *mode);
    Result (*memAllocAsync)(Memory *memory, size_t bytes, Stream stream);
    Result (*memFreeAsync)(Memory memory, Stream stream);
    Result (*tensorMapEncodeTiled)(void *map, int type, uint32_t rank,
                                   Memory start, const uint64_t *lengths,
                                   const uint64_t *strides, const uint32_t *box,
                                   const uint32_t *steps, int interleave,
                                   int swizzle, int promotion, int fill);
  };

  Status initialize(int &deviceCount) final;
  Status open(int index, std::unique_ptr<Device> &device) final;

  /// Runs `work` so that a graph that is being captured neither forbids its
  /// allocations nor is spoilt by them.
  Status outsideCapture(const std::function<Status()> &work) const;

  /// Turns a result into a status that says "cannot `action`".
  Status check(Result result, std::string_view action) const;

  const Functions &getFunctions() const { return functions; }

  /// HIP's header asks for a launch's arguments in a buffer, not as a list.
  bool packsArguments() const { return vendor == Vendor::Amd; }

  /// Gives what `makeCurrent` needs to select the device, and lets go of it.
  virtual Status retain(int device, Handle &context) const = 0;
  virtual void releaseContext(int device) const = 0;

  /// Runs `work` with the device current, then restores the caller's.
  virtual Status makeCurrent(int device, Handle context,
                             const std::function<Status()> &work) const = 0;

  /// Lets `function` be launched with that much dynamic local memory.
  virtual Status reserveLocalMemory(Handle function, int bytes) const = 0;

  /// The multiprocessors of `device` if it is a Hopper, or else 0.
  virtual int countHopperUnits(int /*device*/) const { return 0; }

protected:
  enum class Vendor : uint8_t { Nvidia, Amd };

  CudaLikeDriver(Vendor vendor, Attributes attributes)
      : vendor(vendor), attributes(attributes) {}

  /// Opens the driver's library, and binds what only this vendor has.
  virtual Status openLibrary(SharedObject &object) = 0;

  /// The driver's text for a result, or null.
  virtual const char *describe(Result result) const = 0;

private:
  void bindShared(SharedObject &object);
  Status getLimits(int device, Limits &limits) const;

  Vendor vendor;
  Attributes attributes;
  Functions functions = {};
};

} // namespace mlir::loopy::runtime

#endif

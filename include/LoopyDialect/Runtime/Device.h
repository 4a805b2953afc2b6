// What the runtime needs from a driver. Argument checks, staging of host
// arrays, scratch memory, limits and locking are done once, above this.

#ifndef LOOPYDIALECT_RUNTIME_DEVICE_H
#define LOOPYDIALECT_RUNTIME_DEVICE_H

#include "LoopyDialect/Runtime/Status.h"

#include <array>
#include <functional>
#include <memory>
#include <vector>

namespace mlir::loopy::runtime {

/// Device memory: an address, or a handle of the driver's choice. Never null.
/// Nothing above the driver does arithmetic on it.
using Memory = void *;

/// An in-order queue of work. Null is the device's default queue.
using Stream = void *;

using Size3 = std::array<int64_t, 3>;

/// A parameter that tells Hopper's copy engine about an array.
struct TensorMap {
  /// Its own position. Then those of the array, of its offset, of its lengths
  /// from the contiguous axis on, and of the other axes' strides, in elements.
  std::vector<unsigned> parameters;
  /// Elements of 4 bytes are rounded to TF32.
  unsigned elementBytes = 0;
  /// One copy takes so many lines of 128 bytes.
  unsigned lines = 0;
};

/// The name of the images that hold the functions for Hopper alone.
constexpr std::string_view hopperImage = "hopper";

/// A device function, and how the host code calls it.
struct Function {
  std::string name;
  /// For each parameter: 0 for an array, otherwise the size of the scalar. An
  /// `index` has 8 bytes.
  std::vector<unsigned> parameterBytes;
  /// All the local memory of one work group.
  int64_t localBytes = 0;
  /// The part of `localBytes` that is requested at launch.
  int64_t dynamicLocalBytes = 0;
  /// Whether it is launched only where `Device::countHopperUnits` is positive.
  bool isForHopper = false;
  std::vector<TensorMap> tensorMaps;
};

/// The device code of a library. It outlives every device.
struct Program {
  /// Bytes that the target's compiler left for its driver. They are aligned to
  /// 16 and followed by a zero byte, so that they can be read as words or text.
  struct Image {
    std::string name;
    std::string_view bytes;
  };

  std::vector<Image> images;
  std::vector<Function> functions;
};

/// One launch, with positive sizes within the device's limits.
struct Launch {
  /// The position in `Program::functions`.
  size_t function;
  Size3 groups;
  Size3 groupSize;
  /// The address of each argument's value: a `Memory` for an array.
  void **arguments;
  Stream stream;
};

struct Limits {
  Size3 groups;
  Size3 groupSize;
  /// The most work-items in one group.
  int64_t groupItems;
  int64_t localBytes;
};

/// One opened device. Copies and launches may return before they are done, but
/// happen in the order of their stream and see each other's results. The
/// destructor frees what `load` made.
class Device {
public:
  virtual ~Device() = default;

  /// The name for messages.
  virtual std::string getName() const = 0;
  virtual Limits getLimits() const = 0;

  /// If false, the runtime lets one thread at a time use the device.
  virtual bool isThreadSafe() const { return false; }

  /// Runs `work`, which makes the calls below, with the device current in the
  /// calling thread.
  virtual Status enter(const std::function<Status()> &work) { return work(); }

  /// Prepares the functions for launching, after their local memory has been
  /// checked against the limit. Never called again once it has succeeded.
  virtual Status load(const Program &program) = 0;

  /// Its multiprocessors if `load` has prepared functions for Hopper, or else
  /// 0.
  virtual int64_t countHopperUnits() const { return 0; }

  /// `bytes` is positive. Fails with `LOOPY_OUT_OF_MEMORY` if that is why.
  virtual Status allocate(size_t bytes, Memory &memory) = 0;
  /// Frees `memory`, after any queued work that uses it.
  virtual void release(Memory memory) = 0;

  /// Whether a `Memory` is an address, so that two of them can overlap.
  virtual bool hasAddresses() const { return false; }

  /// Whether waiting for `stream` may not end the work that is queued on it
  /// now, as when it is recorded for later. Scratch memory is then not kept,
  /// and comes from the next two, which take effect in the stream's order.
  virtual bool needsOrderedMemory(Stream /*stream*/) const { return false; }
  virtual Status allocateOrdered(size_t bytes, Stream /*stream*/,
                                 Memory &memory) {
    return allocate(bytes, memory);
  }
  virtual void releaseOrdered(Memory memory, Stream /*stream*/) {
    release(memory);
  }

  /// `bytes` is positive, and `host` stays valid until `synchronize`.
  virtual Status upload(Memory memory, size_t offset, const void *host,
                        size_t bytes, Stream stream) = 0;
  virtual Status download(Memory memory, size_t offset, void *host,
                          size_t bytes, Stream stream) = 0;

  /// A flag is an `int32_t` that starts as 0 and that kernels may set. By
  /// default it is ordinary memory, and reading it is a copy.
  virtual Status createFlag(Memory &flag);
  virtual void destroyFlag(Memory flag) { release(flag); }
  /// Reads and clears a flag, just after `stream` has been waited for.
  virtual Status takeFlag(Memory flag, Stream stream, int32_t &value);

  virtual Status launch(const Launch &launch) = 0;

  /// Waits for the stream, and reports a failure of the work in it.
  virtual Status synchronize(Stream stream) = 0;

  /// By default a device has one queue, and every stream is null.
  virtual Status createStream(Stream &stream);
  virtual void destroyStream(Stream /*stream*/) {}

  /// Measures what `work` queues on `stream`, and waits for it. By default the
  /// host's clock is read between two calls of `synchronize`.
  virtual Status time(Stream stream, const std::function<Status()> &work,
                      double &seconds);
};

/// A driver library. It outlives its devices, and only one thread at a time
/// calls it. A target names a function of the type `DriverFactory`:
///
///   extern "C" Driver *loopyCreateVulkanDriver() { return new VulkanDriver; }
class Driver {
public:
  virtual ~Driver() = default;

  /// Runs `work`, which initializes the driver or opens and loads a device.
  virtual Status runStartup(const std::function<Status()> &work) {
    return work();
  }

  /// Loads the driver and counts its devices. Fails with `LOOPY_NO_DEVICE` if
  /// there is no driver. Never called again once it has succeeded.
  virtual Status initialize(int &deviceCount) = 0;

  /// Whether the device is as good a default as device 0, which an emulation on
  /// the CPU beside a GPU is not. Such devices have the lowest numbers.
  virtual bool isLikeFirst(int /*index*/) const { return true; }

  /// Gives the index of the device on which a stream of the caller's runs. It
  /// may be a new one, after the last.
  virtual Status adopt(Stream stream, int &index);

  /// `index` is below the count, or is from `adopt`.
  virtual Status open(int index, std::unique_ptr<Device> &device) = 0;
};

using DriverFactory = Driver *(*)();

/// The failure in a child that has a driver's state, but not its threads.
Status refuseForkedProcess();

/// The lowest compute capability of this machine's NVIDIA GPUs, such as 90, or
/// 0 if it has none.
int findCudaCapability();

} // namespace mlir::loopy::runtime

#endif

// The state of a compiled library: its description, driver and open devices.

#ifndef LOOPY_LIB_RUNTIME_LIBRARY_H
#define LOOPY_LIB_RUNTIME_LIBRARY_H

#include "FaultRecords.h"
#include "ScratchPool.h"

#include "LoopyDialect/Runtime/Description.h"

#include <atomic>
#include <unistd.h>

namespace mlir::loopy::runtime {

class Call;
class Library;

/// A kernel's generated host code. It gets the address of each argument's
/// value, which for an array is its `Memory`.
using HostFunction = void (*)(Call *call, void **arguments);

} // namespace mlir::loopy::runtime

/// The compiler emits this structure (lib/Target/Library/LibraryData.cpp).
struct loopy_library { // NOLINT(readability-identifier-naming)
  int32_t version;
  const char *description;
  mlir::loopy::runtime::DriverFactory createDriver;
  /// One for each kernel, and one for each image, of the description.
  const mlir::loopy::runtime::HostFunction *hostFunctions;
  const char *const *images;
  /// Null until the library is first used.
  std::atomic<mlir::loopy::runtime::Library *> state;
};

namespace mlir::loopy::runtime {

/// A device with the library's code loaded.
class LoadedDevice {
public:
  LoadedDevice(std::unique_ptr<Device> opened, const Description &description)
      : device(std::move(opened)), limits(device->getLimits()), pool(*device),
        faults(*device, description.faults) {}
  ~LoadedDevice();

  /// Runs `work`, which alone may use the device and the pool.
  Status use(const std::function<Status()> &work);

  Status load(const Program &program);
  /// Waits, and gives the failure of a call that was queued.
  Status synchronize(Stream stream);

  /// Refuses sizes beyond the limits.
  Status checkLaunch(const Launch &launch, const Function &function) const;

  Device &getDevice() { return *device; }
  ScratchPool &getPool() { return pool; }
  FaultRecords &getFaults() { return faults; }

private:
  std::unique_ptr<Device> device;
  Limits limits;
  ScratchPool pool;
  FaultRecords faults;
  std::mutex mutex;
};

class Library {
public:
  /// Gives the state of `data`, which is made on first use.
  static Status get(loopy_library *data, Library *&library);

  /// Frees that state.
  static void close(loopy_library &data);

  const Description &getDescription() const { return description; }
  HostFunction getHostFunction(size_t kernel) const {
    return data.hostFunctions[kernel];
  }

  Status getDeviceCount(int &count);

  /// Opens the device of a stream that the caller has made.
  Status adoptDevice(Stream stream, int &index);

  /// Opens the device on first use. A negative index picks the default one.
  Status getDevice(int index, LoadedDevice *&device);

private:
  explicit Library(const loopy_library &data) : data(data) {}

  Status readDescription();
  /// Whether the drivers were started in a parent of this process.
  bool isForked() const;
  Status initializeDriver();
  Status openDevice(size_t position);

  const loopy_library &data;
  Description description;
  Program program;
  std::atomic<pid_t> driverOwner = 0;
  /// The default device, once it has been used.
  std::atomic<LoadedDevice *> openDefault = nullptr;

  /// Guards the members below.
  std::mutex mutex;
  std::unique_ptr<Driver> driver;
  std::vector<std::unique_ptr<LoadedDevice>> devices;
  size_t defaultDevice = 0;
};

} // namespace mlir::loopy::runtime

#endif

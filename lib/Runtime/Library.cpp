// Opens a library's driver and devices on first use, and checks their limits.

#include "Library.h"

#include "CheckArguments.h"

#include <cctype>
#include <cstdlib>

namespace mlir::loopy::runtime {

/// The rank of this process among those on its node, as its launcher says.
static size_t getNodeRank() {
  // A launcher comes before those that it may itself run under.
  for (const char *variable :
       {"LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_RANK",
        "MPI_LOCALRANKID", "PALS_LOCAL_RANKID", "PMI_LOCAL_RANK",
        "FLUX_TASK_LOCAL_ID", "SLURM_LOCALID"})
    // Some scripts say with -1 that no launcher runs them.
    if (const char *rank = std::getenv(variable); rank && std::isdigit(*rank))
      return std::strtoul(rank, nullptr, 10);
  return 0;
}

static Status exceeds(const Function &function, std::string_view what,
                      int64_t needed, const Device &device, int64_t limit) {
  return fail(LOOPY_UNSUPPORTED, "'", function.name, "' needs ", needed, " ",
              what, ", but ", device.getName(), " allows ", limit);
}

LoadedDevice::~LoadedDevice() {
  (void)use([&] {
    pool.clear();
    faults.clear();
    return Status();
  });
}

Status LoadedDevice::use(const std::function<Status()> &work) {
  std::unique_lock lock(mutex, std::defer_lock);
  if (!device->isThreadSafe())
    lock.lock();
  return device->enter(work);
}

Status LoadedDevice::load(const Program &program) {
  for (const Function &function : program.functions)
    if (!function.isForHopper && function.localBytes > limits.localBytes)
      return exceeds(function, "bytes of local memory", function.localBytes,
                     *device, limits.localBytes);
  return use([&] { return device->load(program); });
}

Status LoadedDevice::synchronize(Stream stream) {
  uint64_t start = pool.now();
  LOOPY_TRY(device->synchronize(stream));
  pool.settle(stream, start);
  return faults.collect(stream);
}

Status LoadedDevice::checkLaunch(const Launch &launch,
                                 const Function &function) const {
  int64_t items = 1;
  for (size_t axis = 0; axis < launch.groups.size(); ++axis) {
    if (launch.groups[axis] > limits.groups[axis])
      return exceeds(function, concat("groups on axis g.", axis),
                     launch.groups[axis], *device, limits.groups[axis]);
    if (launch.groupSize[axis] > limits.groupSize[axis])
      return exceeds(function, concat("work-items on axis l.", axis),
                     launch.groupSize[axis], *device, limits.groupSize[axis]);
    items *= launch.groupSize[axis];
  }
  if (items > limits.groupItems)
    return exceeds(function, "work-items in a group", items, *device,
                   limits.groupItems);
  return {};
}

Status Library::get(loopy_library *data, Library *&library) {
  if (!data)
    return invalid("the library is null");
  if (int32_t format = data->version & 0xffff; format != LOOPY_FORMAT_VERSION)
    return fail(LOOPY_WRONG_VERSION, "the library has format version ", format,
                ", not ", LOOPY_FORMAT_VERSION);
  if (data->version != libraryVersion)
    return fail(LOOPY_WRONG_VERSION,
                "libraries from two releases of loopy-compile are linked "
                "together; compile the older ones again");
  library = data->state.load();
  if (library)
    return library->isForked() ? refuseForkedProcess() : Status();
  std::unique_ptr<Library> fresh(new Library(*data));
  LOOPY_TRY(fresh->readDescription());
  // If another thread was faster, this loads its state into `library`.
  if (data->state.compare_exchange_strong(library, fresh.get()))
    library = fresh.release();
  return {};
}

void Library::close(loopy_library &data) {
  if (Library *library = data.state.load(); library && !library->isForked())
    delete data.state.exchange(nullptr);
}

bool Library::isForked() const {
  pid_t owner = driverOwner;
  return owner && owner != getpid();
}

Status Library::readDescription() {
  LOOPY_TRY(parseDescription(data.description, description));
  for (Signature &kernel : description.kernels)
    findConstantSizes(kernel);
  program.functions = description.functions;
  for (const Description::Image &image : description.images) {
    const char *bytes = data.images[program.images.size()];
    program.images.push_back({image.name, {bytes, image.bytes}});
  }
  return {};
}

Status Library::initializeDriver() {
  if (driver)
    return {};
  std::unique_ptr<Driver> fresh(data.createDriver());
  int count = 0;
  LOOPY_TRY(fresh->runStartup([&] { return fresh->initialize(count); }));
  if (!description.runsOnHost)
    driverOwner = getpid();
  driver = std::move(fresh);
  devices.resize(static_cast<size_t>(count));
  while (count > 1 && !driver->isLikeFirst(count - 1))
    --count;
  defaultDevice = count ? getNodeRank() % static_cast<size_t>(count) : 0;
  return {};
}

Status Library::getDeviceCount(int &count) {
  std::lock_guard lock(mutex);
  LOOPY_TRY(initializeDriver());
  count = static_cast<int>(devices.size());
  return {};
}

Status Library::openDevice(size_t position) {
  std::unique_ptr<Device> opened;
  LOOPY_TRY(driver->open(static_cast<int>(position), opened));
  auto loaded = std::make_unique<LoadedDevice>(std::move(opened), description);
  LOOPY_TRY(loaded->load(program));
  devices[position] = std::move(loaded);
  return {};
}

Status Library::adoptDevice(Stream stream, int &index) {
  std::lock_guard lock(mutex);
  LOOPY_TRY(initializeDriver());
  LOOPY_TRY(driver->adopt(stream, index));
  auto position = static_cast<size_t>(index);
  devices.resize(std::max(devices.size(), position + 1));
  if (devices[position])
    return {};
  return driver->runStartup([&] { return openDevice(position); });
}

Status Library::getDevice(int index, LoadedDevice *&device) {
  device = index < 0 ? openDefault.load() : nullptr;
  if (device)
    return {};
  std::lock_guard lock(mutex);
  LOOPY_TRY(initializeDriver());
  if (devices.empty())
    return fail(LOOPY_NO_DEVICE, "there is no ", description.target, " device");
  size_t position = index < 0 ? defaultDevice : static_cast<size_t>(index);
  if (position >= devices.size())
    return fail(LOOPY_NO_DEVICE, "there is no ", description.target, " device ",
                index, "; the last one is ", devices.size() - 1);
  if (!devices[position])
    LOOPY_TRY(driver->runStartup([&] { return openDevice(position); }));
  device = devices[position].get();
  if (index < 0)
    openDefault = device;
  return {};
}

} // namespace mlir::loopy::runtime

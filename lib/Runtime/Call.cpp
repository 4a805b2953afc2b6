// Stages a call's arrays, runs its host code, and serves that code's requests.

#include "Call.h"

#include "CheckArguments.h"

#include <algorithm>

namespace mlir::loopy::runtime {

class Call {
public:
  Call(const Description &description, LoadedDevice &loaded,
       const PerArgument<loopy_argument> &arguments,
       const loopy_options &options)
      : description(description), loaded(loaded), device(loaded.getDevice()),
        arguments(arguments), options(options),
        copiesArrays(!description.runsOnHost &&
                     !(options.flags & LOOPY_ON_DEVICE)),
        waits(!description.runsOnHost && (copiesArrays || options.seconds ||
                                          !(options.flags & LOOPY_ASYNC))) {}

  Status run(const Signature &signature, HostFunction host);

  Status allocate(size_t bytes, Memory &memory);
  void release(Memory memory);
  Status launch(size_t function, const int64_t *sizes, void **values);
  Status runGroups(GroupFunction function, int64_t count, void **values);

  Status getFaultRecord(Memory &record);
  Status explain(int32_t number) const {
    return number ? explainFault(number, description.faults) : Status();
  }

  int32_t getThreads() const { return options.threads; }
  int64_t countHopperUnits() const { return device.countHopperUnits(); }
  size_t getBytes(size_t position) const { return arguments[position].bytes; }

  /// Keeps the call's first failure. Returns whether there is none.
  bool record(Status status);

private:
  Status stage(const Argument &array, const loopy_argument &given,
               Memory &memory);
  Status execute(const Signature &signature, HostFunction host);
  void giveBack(ScratchPool::Block block);

  const Description &description;
  LoadedDevice &loaded;
  Device &device;
  const PerArgument<loopy_argument> &arguments;
  const loopy_options &options;
  bool copiesArrays;
  bool waits;
  /// Where a failed check of bounds leaves its number: on the host, or else on
  /// the device.
  int32_t hostFault = 0;
  Memory borrowedFlag = nullptr;
  std::optional<DenormalMode> denormalMode;

  /// Guards the members below, which CPU threads reach too.
  std::mutex mutex;
  std::vector<ScratchPool::Block> blocks;
  Status firstFailure;
};

Status Call::run(const Signature &signature, HostFunction host) {
  Status status = execute(signature, host);
  for (ScratchPool::Block block : blocks)
    giveBack(block);
  auto keepFirst = [&](Status next) {
    if (!status.failed())
      status = std::move(next);
  };
  keepFirst(explain(hostFault));
  // After a failure too, no copy may be left using the caller's memory.
  if (!waits)
    return status;
  Status waited = loaded.synchronize(options.stream);
  if (borrowedFlag)
    keepFirst(loaded.getFaults().giveBack(borrowedFlag, options.stream));
  keepFirst(waited);
  return status;
}

Status Call::getFaultRecord(Memory &record) {
  if (description.runsOnHost) {
    record = &hostFault;
    return {};
  }
  if (!waits)
    return loaded.getFaults().share(options.stream, record);
  if (!borrowedFlag) {
    LOOPY_TRY(loaded.getFaults().borrow(record));
    borrowedFlag = record;
  }
  record = borrowedFlag;
  return {};
}

Status Call::stage(const Argument &array, const loopy_argument &given,
                   Memory &memory) {
  // An empty array may be null, which drivers are never given.
  if (!copiesArrays && (memory || description.runsOnHost))
    return {};
  LOOPY_TRY(allocate(given.bytes, memory));
  bool discard = array.isOverwritten ||
                 (!array.isInput && (options.flags & LOOPY_DISCARD_OUTPUTS));
  if (!given.bytes || discard)
    return {};
  return device.upload(memory, 0, given.data, given.bytes, options.stream);
}

Status Call::execute(const Signature &signature, HostFunction host) {
  PerArgument<Memory> memories(arguments.size());
  PerArgument<void *> addresses(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    addresses[i] = memories[i] = const_cast<void *>(arguments[i].data);
    if (!signature.arguments[i].isArray)
      continue;
    LOOPY_TRY(stage(signature.arguments[i], arguments[i], memories[i]));
    addresses[i] = static_cast<void *>(&memories[i]);
  }

  auto runHost = [&] {
    denormalMode.emplace(description.flushDenormals && description.runsOnHost);
    host(this, addresses.begin());
    denormalMode.reset();
    return firstFailure;
  };
  LOOPY_TRY(options.seconds
                ? device.time(options.stream, runHost, *options.seconds)
                : runHost());

  for (size_t i = 0; copiesArrays && i < arguments.size(); ++i)
    if (signature.arguments[i].isOutput && arguments[i].bytes)
      LOOPY_TRY(device.download(memories[i], 0,
                                const_cast<void *>(arguments[i].data),
                                arguments[i].bytes, options.stream));
  return {};
}

Status Call::allocate(size_t bytes, Memory &memory) {
  ScratchPool::Block block;
  LOOPY_TRY(loaded.getPool().take(bytes, options.stream, block));
  std::lock_guard lock(mutex);
  blocks.push_back(block);
  memory = block.memory;
  return {};
}

void Call::giveBack(ScratchPool::Block block) {
  std::optional<Stream> busyOn;
  if (!description.runsOnHost)
    busyOn = options.stream;
  loaded.getPool().put(block, busyOn);
}

void Call::release(Memory memory) {
  std::lock_guard lock(mutex);
  auto block = std::find_if(blocks.begin(), blocks.end(), [&](auto candidate) {
    return candidate.memory == memory;
  });
  if (block == blocks.end())
    return;
  giveBack(*block);
  blocks.erase(block);
}

Status Call::launch(size_t function, const int64_t *sizes, void **values) {
  if (std::any_of(sizes, sizes + 6, [](int64_t size) { return size <= 0; }))
    return {};
  Launch launch = {function,
                   {sizes[0], sizes[1], sizes[2]},
                   {sizes[3], sizes[4], sizes[5]},
                   values,
                   options.stream};
  LOOPY_TRY(loaded.checkLaunch(launch, description.functions[function]));
  return device.launch(launch);
}

Status Call::runGroups(GroupFunction function, int64_t count, void **values) {
  // A thread that starts now inherits this one's mode, and keeps it for good.
  denormalMode.reset();
  Status status = runOnThreads({function, this, values, count}, options.threads,
                               description.flushDenormals);
  denormalMode.emplace(description.flushDenormals);
  return status;
}

bool Call::record(Status status) {
  std::lock_guard lock(mutex);
  if (status.failed() && !firstFailure.failed())
    firstFailure = std::move(status);
  return !firstFailure.failed();
}

Status callKernel(Library &library, int32_t kernel, const loopy_argument *given,
                  size_t count, const loopy_options &options) {
  const Description &description = library.getDescription();
  auto position = static_cast<size_t>(kernel);
  if (position >= description.kernels.size())
    return invalid("the library has no kernel ", kernel);
  if (options.threads < 0)
    return invalid("the number of threads is negative");
  const Signature &signature = description.kernels[position];
  PerArgument<loopy_argument> arguments(count);
  std::copy_n(given, count, arguments.begin());
  bool onHost = !(options.flags & LOOPY_ON_DEVICE);
  PerArgument<size_t> starts(count);
  LOOPY_TRY(checkArguments(signature, arguments, onHost, starts));
  LoadedDevice *device = nullptr;
  if (!onHost)
    LOOPY_TRY(library.getDevice(options.device, device));
  LOOPY_TRY(checkOverlap(signature, arguments, starts,
                         !onHost && !device->getDevice().hasAddresses()));
  if (onHost)
    LOOPY_TRY(library.getDevice(options.device, device));
  auto run = [&] {
    return Call(description, *device, arguments, options)
        .run(signature, library.getHostFunction(position));
  };
  return description.runsOnHost ? run() : device->use(run);
}

Memory loopyAllocate(Call *call, int64_t bytes) {
  Memory memory = nullptr;
  call->record(call->allocate(static_cast<size_t>(bytes), memory));
  return memory;
}

void loopyRelease(Call *call, Memory memory) { call->release(memory); }

int32_t loopyLaunch(Call *call, int64_t function, const int64_t *sizes,
                    void **values) {
  return call->record(
      call->launch(static_cast<size_t>(function), sizes, values));
}

int64_t loopyCountHopperUnits(Call *call) { return call->countHopperUnits(); }

int32_t loopyRunGroups(Call *call, GroupFunction function, const int64_t *sizes,
                       void **values) {
  return call->record(call->runGroups(function, sizes[0], values));
}

int32_t loopyGetThreads(Call *call) {
  prepareOpenMP();
  return call->getThreads();
}

Memory loopyGetFaultRecord(Call *call) {
  static int32_t unread;
  Memory record = &unread;
  return !call || call->record(call->getFaultRecord(record)) ? record : nullptr;
}

int64_t loopyGetArrayBytes(Call *call, int64_t position) {
  size_t bytes =
      call ? call->getBytes(static_cast<size_t>(position)) : LOOPY_UNKNOWN_SIZE;
  return static_cast<int64_t>(std::min<size_t>(bytes, INT64_MAX));
}

void loopyReportResult(Call *call, int32_t result) {
  call->record(call->explain(result));
}

} // namespace mlir::loopy::runtime

// Hands out flags for failed checks, and turns them into messages.

#include "FaultRecords.h"

#include <utility>

namespace mlir::loopy::runtime {

Status explainFault(int32_t number, const std::vector<std::string> &messages) {
  if (number == 0)
    return {};
  if (number < firstFault)
    return fail(LOOPY_OUT_OF_MEMORY, "out of memory for a temporary");
  auto position = static_cast<size_t>(number - firstFault);
  return fail(LOOPY_OUT_OF_BOUNDS, position < messages.size()
                                       ? messages[position]
                                       : "an access is out of bounds");
}

Status FaultRecords::read(Memory flag, Stream stream) {
  int32_t number = 0;
  LOOPY_TRY(device.takeFlag(flag, stream, number));
  return explainFault(number, messages);
}

Status FaultRecords::borrow(Memory &flag) {
  std::lock_guard lock(mutex);
  if (unused.empty())
    return device.createFlag(flag);
  flag = unused.back();
  unused.pop_back();
  return {};
}

Status FaultRecords::giveBack(Memory flag, Stream stream) {
  Status status = read(flag, stream);
  std::lock_guard lock(mutex);
  unused.push_back(flag);
  return status;
}

Status FaultRecords::share(Stream stream, Memory &flag) {
  bool isRecorded = device.needsOrderedMemory(stream);
  std::lock_guard lock(mutex);
  Memory &shared = isRecorded ? recorded : queued[stream];
  if (!shared) {
    LOOPY_TRY(device.createFlag(flag));
    shared = flag;
  }
  flag = shared;
  return {};
}

Status FaultRecords::collect(Stream stream) {
  if (messages.empty())
    return {};
  std::lock_guard lock(mutex);
  auto own = queued.find(stream);
  for (Memory flag : {own == queued.end() ? nullptr : own->second, recorded})
    if (Status status = flag ? read(flag, stream) : Status(); status.failed())
      return fail(status.code, "in a call that was queued: ", status.message);
  return {};
}

void FaultRecords::clear() {
  std::lock_guard lock(mutex);
  for (auto [stream, flag] : std::exchange(queued, {}))
    unused.push_back(flag);
  unused.push_back(std::exchange(recorded, nullptr));
  for (Memory flag : std::exchange(unused, {}))
    if (flag)
      device.destroyFlag(flag);
}

} // namespace mlir::loopy::runtime

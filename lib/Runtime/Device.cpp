// The behaviour of a device whose driver has no streams or events.

#include "LoopyDialect/Runtime/Device.h"

#include <chrono>

namespace mlir::loopy::runtime {

Status refuseForkedProcess() {
  return fail(LOOPY_NO_DEVICE,
              "this process was forked after the device's driver had started; "
              "fork earlier, or use multiprocessing's 'spawn'");
}

Status Device::createStream(Stream &stream) {
  stream = nullptr;
  return {};
}

Status Device::time(Stream stream, const std::function<Status()> &work,
                    double &seconds) {
  using Clock = std::chrono::steady_clock;
  LOOPY_TRY(synchronize(stream));
  Clock::time_point start = Clock::now();
  LOOPY_TRY(work());
  LOOPY_TRY(synchronize(stream));
  seconds = std::chrono::duration<double>(Clock::now() - start).count();
  return {};
}

} // namespace mlir::loopy::runtime

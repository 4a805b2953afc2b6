// The behaviour of a device whose driver has no streams or events.

#include "LoopyDialect/Runtime/Device.h"

#include <chrono>

namespace mlir::loopy::runtime {

Status refuseForkedProcess() {
  return fail(LOOPY_NO_DEVICE,
              "this process was forked after the device's driver had started; "
              "fork earlier, or use multiprocessing's 'spawn'");
}

Status Driver::adopt(Stream /*stream*/, int & /*index*/) {
  return fail(LOOPY_UNSUPPORTED,
              "only an opencl library can adopt the device of a stream");
}

Status Device::createStream(Stream &stream) {
  stream = nullptr;
  return {};
}

static Status clearFlag(Device &device, Memory flag, Stream stream) {
  static const int32_t zero = 0;
  LOOPY_TRY(device.upload(flag, 0, &zero, sizeof(zero), stream));
  return device.synchronize(stream);
}

Status Device::createFlag(Memory &flag) {
  LOOPY_TRY(allocate(sizeof(int32_t), flag));
  Status status = clearFlag(*this, flag, nullptr);
  if (status.failed())
    release(flag);
  return status;
}

Status Device::takeFlag(Memory flag, Stream stream, int32_t &value) {
  LOOPY_TRY(download(flag, 0, &value, sizeof(value), stream));
  LOOPY_TRY(synchronize(stream));
  return value ? clearFlag(*this, flag, stream) : Status();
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

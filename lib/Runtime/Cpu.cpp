// The CPU as a device: host memory, and the threads of whichever OpenMP runtime
// the process uses or the machine has.

#include "Cpu.h"

#include "LoopyDialect/Runtime/Device.h"
#include "LoopyDialect/Runtime/SharedObject.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <pthread.h>
#include <utility>

namespace mlir::loopy::runtime {
namespace {

#if defined(__x86_64__)
/// Flush-to-zero and denormals-are-zero in MXCSR.
constexpr uint64_t flushBits = 0x8040;
uint64_t getFloatControl() { return __builtin_ia32_stmxcsr(); }
void setFloatControl(uint64_t bits) {
  __builtin_ia32_ldmxcsr(static_cast<unsigned>(bits));
}
#elif defined(__aarch64__)
/// FZ in FPCR.
constexpr uint64_t flushBits = 1U << 24;
uint64_t getFloatControl() {
  uint64_t bits;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
void setFloatControl(uint64_t bits) {
  asm volatile("msr fpcr, %0" : : "r"(bits));
}
#else
#error "the runtime supports x86-64 and AArch64"
#endif

/// GCC's OpenMP interface, which LLVM's and Intel's runtimes offer too.
struct OpenMP {
  OpenMP() {
    // A second runtime in the process would compete for the cores.
    Dl_info loaded = {};
    void *symbol = dlsym(RTLD_DEFAULT, "GOMP_parallel");
    const char *preferred =
        symbol && dladdr(symbol, &loaded) ? loaded.dli_fname : "libgomp.so.1";
    SharedObject object;
    status = object.open("an OpenMP runtime", {preferred, "libgomp.so.1",
                                               "libomp.so.5", "libomp.so"});
    object.bind("GOMP_parallel", parallel);
    object.bind("omp_get_max_threads", getMaxThreads);
    if (!status.failed())
      status = object.checkBindings();
    object.bindIfPresent("omp_pause_resource_all", pause);
    if (pause)
      releaseThreadsAtFork();
  }

  /// libgomp would wait in a child for the parent's threads. Once they are
  /// released, each process starts its own.
  static void releaseThreadsAtFork() {
    // The threads outlive this library, so its handler must not be unloaded.
    Dl_info self = {};
    if (dladdr(reinterpret_cast<void *>(&pause), &self))
      dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
    constexpr int pauseSoft = 1;
    pthread_atfork([] { pause(pauseSoft); }, nullptr, nullptr);
  }

  static const OpenMP &get() {
    static const OpenMP instance;
    return instance;
  }

  Status status;
  void (*parallel)(void (*body)(void *), void *data, unsigned threads,
                   unsigned flags) = nullptr;
  int (*getMaxThreads)() = nullptr;
  static inline int (*pause)(int kind) = nullptr;
};

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// Work that takes less than this is done before other threads could join in.
constexpr Seconds littleWork = std::chrono::microseconds(20);

/// How long one group of a function took when it last ran.
class Pace {
public:
  static bool isLittle(const Groups &groups) {
    const Pace &pace = of(groups);
    return pace.function == groups.function &&
           pace.seconds * static_cast<double>(groups.count) <
               littleWork.count();
  }

  static void note(const Groups &groups, Seconds time, int64_t count) {
    Pace &pace = of(groups);
    pace.seconds.store(time.count() / static_cast<double>(count),
                       std::memory_order_relaxed);
    pace.function.store(groups.function, std::memory_order_release);
  }

private:
  /// Functions that share a place only make each other forget.
  static Pace &of(const Groups &groups) {
    static std::array<Pace, 61> places;
    return places[reinterpret_cast<uintptr_t>(groups.function) % places.size()];
  }

  std::atomic<GroupFunction> function = nullptr;
  std::atomic<double> seconds = 0;
};

/// Runs groups in this thread until they prove to be more than a little work.
/// Returns how many have run.
int64_t runWhileLittle(const Groups &groups, bool flushDenormals) {
  DenormalMode mode(flushDenormals);
  Clock::time_point start = Clock::now();
  Seconds spent = {};
  int64_t done = 0;
  while (done < groups.count && spent < 2 * littleWork) {
    int64_t end = std::min(4 * done + 1, groups.count);
    groups.function(groups.call, std::exchange(done, end), end,
                    groups.arguments);
    spent = Clock::now() - start;
  }
  Pace::note(groups, spent, done);
  return done;
}

/// Threads take chunks as they become free, which evens out triangular loops.
struct SharedWork {
  static constexpr int64_t chunksPerThread = 8;

  const Groups &groups;
  bool flushDenormals;
  int64_t chunk;
  std::atomic<int64_t> next;
  /// The time of all threads together.
  std::atomic<int64_t> nanoseconds;

  static void run(void *data) {
    auto &work = *static_cast<SharedWork *>(data);
    const Groups &groups = work.groups;
    DenormalMode mode(work.flushDenormals);
    Clock::time_point start = Clock::now();
    for (int64_t begin = work.next.fetch_add(work.chunk); begin < groups.count;
         begin = work.next.fetch_add(work.chunk))
      groups.function(groups.call, begin,
                      std::min(begin + work.chunk, groups.count),
                      groups.arguments);
    work.nanoseconds += std::chrono::nanoseconds(Clock::now() - start).count();
  }
};

class CpuDevice final : public Device {
public:
  std::string getName() const override { return "the CPU"; }
  Limits getLimits() const override { return {}; }
  bool isThreadSafe() const override { return true; }
  bool hasAddresses() const override { return true; }
  Status load(const Program & /*program*/) override { return {}; }

  Status allocate(size_t bytes, Memory &memory) override {
    constexpr size_t cacheLine = 64;
    if (posix_memalign(&memory, cacheLine, bytes) != 0)
      return fail(LOOPY_OUT_OF_MEMORY, "out of memory for ", bytes, " bytes");
    return {};
  }

  void release(Memory memory) override { std::free(memory); }

  Status upload(Memory memory, size_t offset, const void *host, size_t bytes,
                Stream /*stream*/) override {
    std::memcpy(static_cast<char *>(memory) + offset, host, bytes);
    return {};
  }

  Status download(Memory memory, size_t offset, void *host, size_t bytes,
                  Stream /*stream*/) override {
    std::memcpy(host, static_cast<char *>(memory) + offset, bytes);
    return {};
  }

  Status launch(const Launch & /*launch*/) override {
    return fail(LOOPY_UNSUPPORTED, "the CPU runs no device functions");
  }

  Status synchronize(Stream /*stream*/) override { return {}; }
};

class CpuDriver final : public Driver {
public:
  Status initialize(int &deviceCount) override {
    deviceCount = 1;
    return {};
  }

  Status open(int /*index*/, std::unique_ptr<Device> &device) override {
    device = std::make_unique<CpuDevice>();
    return {};
  }
};

} // namespace

DenormalMode::DenormalMode(bool flush) : flush(flush) {
  if (!flush)
    return;
  saved = getFloatControl();
  setFloatControl(saved | flushBits);
}

DenormalMode::~DenormalMode() {
  if (flush)
    setFloatControl((getFloatControl() & ~flushBits) | (saved & flushBits));
}

void prepareOpenMP() { OpenMP::get(); }

Status runOnThreads(const Groups &groups, int threads, bool flushDenormals) {
  // OpenMP runtimes end the process when they cannot start a thread.
  constexpr int maxThreads = 4096;
  if (threads > maxThreads)
    return invalid("cannot run on ", threads, " threads; the limit is ",
                   maxThreads);
  if (groups.count <= 0)
    return {};
  if (threads != 1 && groups.count > 1) {
    const OpenMP &openmp = OpenMP::get();
    if (!openmp.status.failed()) {
      int64_t done = !threads && Pace::isLittle(groups)
                         ? runWhileLittle(groups, flushDenormals)
                         : 0;
      if (done == groups.count)
        return {};
      threads = threads ? threads : openmp.getMaxThreads();
      int64_t chunk = groups.count / (threads * SharedWork::chunksPerThread);
      SharedWork work = {
          groups, flushDenormals, std::max<int64_t>(chunk, 1), {done}, {0}};
      openmp.parallel(SharedWork::run, &work, static_cast<unsigned>(threads),
                      0);
      Pace::note(groups, std::chrono::nanoseconds(work.nanoseconds),
                 groups.count - done);
      return {};
    }
    if (threads)
      return openmp.status;
  }
  DenormalMode mode(flushDenormals);
  groups.function(groups.call, 0, groups.count, groups.arguments);
  return {};
}

extern "C" Driver *loopyCreateCpuDriver() { return new CpuDriver; }

} // namespace mlir::loopy::runtime

// Times repeated calls of a small triad on device memory, against launches of
// an empty kernel straight through the CUDA driver.

#include "triad.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { elements = 1024, callsPerBatch = 200, batches = 51 };

static const char emptyKernel[] =
    ".version 7.0\n.target sm_50\n.address_size 64\n"
    ".visible .entry empty() { ret; }\n";

static int (*launchKernel)(void *, unsigned, unsigned, unsigned, unsigned,
                           unsigned, unsigned, unsigned, void *, void **,
                           void **);
static int (*synchronizeStream)(void *);
static void *emptyFunction, *arrays[3];

static void check(int status, const char *action) {
  if (!status)
    return;
  fprintf(stderr, "cannot %s (%d) %s\n", action, status, loopy_last_error());
  exit(1);
}

static void openDriver(void) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context, *module;
  check(!driver, "load the driver");
  int (*retain)(void **, int) = dlsym(driver, "cuDevicePrimaryCtxRetain");
  int (*select)(void *) = dlsym(driver, "cuCtxSetCurrent");
  int (*load)(void **, const void *) = dlsym(driver, "cuModuleLoadData");
  int (*find)(void **, void *, const char *) =
      dlsym(driver, "cuModuleGetFunction");
  launchKernel = dlsym(driver, "cuLaunchKernel");
  synchronizeStream = dlsym(driver, "cuStreamSynchronize");
  check(retain(&context, 0) || select(context) || load(&module, emptyKernel) ||
            find(&emptyFunction, module, "empty"),
        "load the empty kernel");
}

static void launchBare(int waits) {
  check(launchKernel(emptyFunction, 1, 1, 1, 256, 1, 1, 0, NULL, NULL, NULL) ||
            (waits && synchronizeStream(NULL)),
        "launch the empty kernel");
}

static void callLibrary(int waits) {
  loopy_options options = LOOPY_DEFAULT_OPTIONS;
  options.flags = LOOPY_ON_DEVICE | (waits ? 0 : LOOPY_ASYNC);
  check(triad_run(2, arrays[0], arrays[1], elements, arrays[2], &options),
        "call the triad");
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return 1e6 * time.tv_sec + 1e-3 * time.tv_nsec;
}

static int compare(const void *a, const void *b) {
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

/// The median over batches, each of which ends when the device is idle.
static double microseconds(void (*call)(int), int waits) {
  double times[batches];
  for (int batch = 0; batch < batches; ++batch) {
    double start = now();
    for (int i = 1; i <= callsPerBatch; ++i)
      call(waits || i == callsPerBatch);
    times[batch] = (now() - start) / callsPerBatch;
  }
  qsort(times, batches, sizeof *times, compare);
  return times[batches / 2];
}

int main(void) {
  for (int i = 0; i < 3; ++i)
    check(loopy_allocate(triad_get_library(), elements * sizeof(float),
                         &arrays[i], NULL),
          "allocate");
  openDriver();
  for (int waits = 0; waits < 2; ++waits) {
    double bare = microseconds(launchBare, waits);
    double ours = microseconds(callLibrary, waits);
    printf("a repeated call, %s: %.1f us, and %.1f us for a bare launch\n",
           waits ? "awaited" : "queued", ours, bare);
  }
  return 0;
}

// Calls step.knl through its generated header, as a time-stepping code would.

#include "step.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 32 };

static void report(const char *what, loopy_status status) {
  printf("%s: %d %s\n", what, status, status ? loopy_last_error() : "");
}

static void must(loopy_status status) {
  if (status) {
    report("unexpected", status);
    exit(1);
  }
}

static void hostArrays(void) {
  float x[N] = {1, 2}, whole[N], even[2 * N] = {0, 7};
  report("first", step_run(x, whole, even, 3, N, NULL));
  report("second", step_run(x, whole, even, 3, N, NULL));
  printf("whole[N - 2] = %g, even = %g %g\n", whole[N - 2], even[0], even[1]);
  loopy_options discard = LOOPY_DEFAULT_OPTIONS;
  discard.flags = LOOPY_DISCARD_OUTPUTS;
  report("discard", step_run(x, whole, even, 3, N, &discard));
}

static void deviceArrays(void) {
  loopy_library *library = step_get_library();
  loopy_options options = LOOPY_DEFAULT_OPTIONS;
  must(loopy_create_stream(library, &options.stream, &options));
  options.flags = LOOPY_ON_DEVICE | LOOPY_ASYNC;
  void *x, *whole, *even;
  must(loopy_allocate(library, N * sizeof(float), &x, &options));
  must(loopy_allocate(library, N * sizeof(float), &whole, &options));
  must(loopy_allocate(library, 2 * N * sizeof(float), &even, &options));
  float ones[N], slice[2] = {5, 6}, back[2];
  for (int i = 0; i < N; ++i)
    ones[i] = 1;
  must(loopy_upload(library, x, 0, ones, sizeof ones, &options));
  must(loopy_upload(library, x, sizeof(float), slice, sizeof slice, &options));
  report("first", step_run(x, whole, even, 3, N, &options));
  report("second", step_run(x, whole, even, 3, N, &options));
  must(loopy_download(library, x, 2 * sizeof(float), back, sizeof back,
                      &options));
  must(loopy_synchronize(library, &options));
  printf("x[2:4] = %g %g\n", back[0], back[1]);
  must(loopy_free(library, x, &options));
  must(loopy_free(library, whole, &options));
  must(loopy_free(library, even, &options));
  must(loopy_destroy_stream(library, &options));
}

/// Element 1 of `even` is not written, so it shows whose memory a call used.
static void *repeat(void *number) {
  float own = (float)(size_t)number;
  for (int i = 0; i < 200; ++i) {
    float x[N] = {own}, whole[N], even[2 * N] = {0, own};
    must(step_run(x, whole, even, 1, N, NULL));
    if (even[1] != own || (!getenv("MOCK_QUIET") && whole[N - 1] != own))
      abort();
  }
  return NULL;
}

static void threads(void) {
  pthread_t running[4];
  for (size_t i = 0; i < 4; ++i)
    pthread_create(&running[i], NULL, repeat, (void *)(i + 1));
  for (size_t i = 0; i < 4; ++i)
    pthread_join(running[i], NULL);
  report("threads", LOOPY_OK);
}

static void mistakes(void) {
  loopy_library *library = step_get_library();
  float x[N], whole[N], even[2 * N], scale = 1;
  int32_t n = N;
  report("assumption", step_run(x, whole, even, 1, 1, NULL));
  report("null", step_run(NULL, whole, even, 1, N, NULL));
  report("overlap", step_run(even + N, whole, even, 1, N, NULL));
  loopy_argument list[] = {{x, sizeof x},
                           {whole, 8},
                           {even, sizeof even},
                           {&scale, sizeof scale},
                           {&n, sizeof n}};
  report("short", loopy_call(library, 0, list, 5, NULL));
  list[4].bytes = 8;
  report("scalar", loopy_call(library, 0, list, 5, NULL));
  report("count", loopy_call(library, 0, list, 4, NULL));
  report("kernel", loopy_call(library, -1, list, 5, NULL));
  report("library", loopy_call(NULL, 0, list, 5, NULL));
  report("copy", loopy_upload(library, NULL, 0, x, 4, NULL));
  report("result", loopy_device_count(library, NULL));
  loopy_options options = LOOPY_DEFAULT_OPTIONS;
  options.threads = -2;
  report("threads", step_run(x, whole, even, 1, N, &options));
  void *memory;
  report("memory", loopy_allocate(library, SIZE_MAX / 2, &memory, NULL));
}

/// Queued calls on the handle that means each thread's own stream.
static void perThread(void) {
  loopy_options options = LOOPY_DEFAULT_OPTIONS;
  options.flags = LOOPY_ON_DEVICE | LOOPY_ASYNC;
  options.stream = (void *)2;
  float x[N] = {0}, whole[N], even[2 * N];
  report("first", step_run(x, whole, even, 3, N, &options));
  report("second", step_run(x, whole, even, 3, N, &options));
}

static void deviceOverlap(void) {
  loopy_library *library = step_get_library();
  loopy_options options = LOOPY_DEFAULT_OPTIONS;
  options.flags = LOOPY_ON_DEVICE;
  void *x, *both;
  must(loopy_allocate(library, N * sizeof(float), &x, NULL));
  must(loopy_allocate(library, 2 * N * sizeof(float), &both, NULL));
  report("overlap", step_run(x, both, both, 3, N, &options));
  must(loopy_free(library, x, NULL));
  must(loopy_free(library, both, NULL));
}

static void ranges(void) {
  loopy_library *library = step_get_library();
  char host[16] = {0};
  void *memory;
  report("memory", loopy_allocate(library, SIZE_MAX / 2, &memory, NULL));
  must(loopy_allocate(library, sizeof host, &memory, NULL));
  report("end", loopy_upload(library, memory, 8, host, 8, NULL));
  report("up", loopy_upload(library, memory, 9, host, 8, NULL));
  report("down", loopy_download(library, memory, 32, host, 8, NULL));
  must(loopy_free(library, memory, NULL));
}

int main(int argc, char **argv) {
  if (!strcmp(argv[1], "host"))
    hostArrays();
  else if (!strcmp(argv[1], "device"))
    deviceArrays();
  else if (!strcmp(argv[1], "threads"))
    threads();
  else if (!strcmp(argv[1], "per-thread"))
    perThread();
  else if (!strcmp(argv[1], "overlap"))
    deviceOverlap();
  else if (!strcmp(argv[1], "ranges"))
    ranges();
  else
    mistakes();
  loopy_close(step_get_library());
  return 0;
}

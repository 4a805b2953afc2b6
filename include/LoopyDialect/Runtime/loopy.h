// The C API of a compiled library. Every generated header starts with this
// text, so a program that calls a kernel needs no other file of the project.

#ifndef LOOPY_RUNTIME_LOOPY_H
#define LOOPY_RUNTIME_LOOPY_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN: this is C, with C's conventions.
#pragma GCC visibility push(default)

/// Changes whenever this API or the signature format changes incompatibly.
#define LOOPY_FORMAT_VERSION 1

typedef enum loopy_status {
  LOOPY_OK = 0,
  LOOPY_INVALID_ARGUMENT = 1, ///< A size, pointer or assumption is wrong.
  LOOPY_NO_DEVICE = 2,        ///< The driver or the device is missing.
  LOOPY_UNSUPPORTED = 3,      ///< The device lacks a feature or is too small.
  LOOPY_OUT_OF_MEMORY = 4,
  LOOPY_DRIVER_ERROR = 5,
  LOOPY_WRONG_VERSION = 6, ///< The library has another format version.
  LOOPY_OUT_OF_BOUNDS =
      7 ///< The kernel has skipped an access outside an array.
} loopy_status;

/// The kernels of one shared library, and what they hold on each device.
typedef struct loopy_library loopy_library;

enum {
  /// The arrays of a call are device memory, so nothing is copied.
  LOOPY_ON_DEVICE = 1,
  /// Return once the work is queued on the stream. A call that copies its
  /// arrays or is timed waits all the same.
  LOOPY_ASYNC = 2,
  /// Copy no output to the device unless it is an input too, even one that the
  /// kernel may write only in part. The rest of it comes back undefined.
  LOOPY_DISCARD_OUTPUTS = 4
};

/// How to run. A null pointer to options means `LOOPY_DEFAULT_OPTIONS`.
typedef struct loopy_options {
  int32_t device;  ///< -1: the rank on this node modulo the number of devices.
  int32_t threads; ///< CPU threads; 0 leaves the choice to OpenMP.
  uint32_t flags;  ///< Any of the flags above.
  void *stream;    ///< A stream of the driver, or null for the default one.
  double *seconds; ///< If not null, gets the time of a call without its copies.
} loopy_options;

#define LOOPY_DEFAULT_OPTIONS {-1, 0, 0, NULL, NULL}

#define LOOPY_UNKNOWN_SIZE SIZE_MAX

/// One argument of a kernel: the memory of an array, or the address of a
/// scalar. `bytes` is checked unless it is `LOOPY_UNKNOWN_SIZE`.
typedef struct loopy_argument {
  const void *data;
  size_t bytes;
} loopy_argument;

/// The `LOOPY_FORMAT_VERSION` of the shared library. With `dlopen`, call this
/// before anything else.
int32_t loopy_format_version(void);

/// The library in the shared object that this symbol is taken from.
loopy_library *loopy_open(void);

/// JSON text that describes the kernels and their arguments.
const char *loopy_describe(const loopy_library *library);

/// The message of the calling thread's most recent failure.
const char *loopy_last_error(void);

/// Checks the arguments and runs the kernel at position `kernel` of the
/// description.
loopy_status loopy_call(loopy_library *library, int32_t kernel,
                        const loopy_argument *arguments, size_t count,
                        const loopy_options *options);

loopy_status loopy_device_count(loopy_library *library, int32_t *count);

/// For `opencl`: gives the number of a device that works in the context of the
/// caller's in-order `cl_command_queue`, and so takes the queues and buffers of
/// that context. The library holds the context until `loopy_close`.
loopy_status loopy_adopt_device(loopy_library *library, void *stream,
                                int32_t *device);

/// Allocates device memory, which stays valid until `loopy_free`.
loopy_status loopy_allocate(loopy_library *library, size_t bytes, void **memory,
                            const loopy_options *options);
loopy_status loopy_free(loopy_library *library, void *memory,
                        const loopy_options *options);

/// Copies `bytes` bytes to, or from, the device memory at byte `offset`.
loopy_status loopy_upload(loopy_library *library, void *memory, size_t offset,
                          const void *host, size_t bytes,
                          const loopy_options *options);
loopy_status loopy_download(loopy_library *library, void *memory, size_t offset,
                            void *host, size_t bytes,
                            const loopy_options *options);

/// Creates a stream. A target with only one queue gives null.
loopy_status loopy_create_stream(loopy_library *library, void **stream,
                                 const loopy_options *options);
/// Waits for `options->stream`, and destroys it.
loopy_status loopy_destroy_stream(loopy_library *library,
                                  const loopy_options *options);
/// Waits for everything that is queued on `options->stream`.
loopy_status loopy_synchronize(loopy_library *library,
                               const loopy_options *options);

/// Frees the code and scratch memory that the library keeps between calls.
/// Free its memory and streams first. No other thread may be using it.
void loopy_close(loopy_library *library);

#pragma GCC visibility pop
// NOLINTEND

#ifdef __cplusplus
}
#endif

#endif

// The C API of a compiled library. `loopy_open` is generated with the kernels.

#include "Call.h"

#include <algorithm>
#include <cstdio>

using namespace mlir::loopy::runtime;

/// An array, not a string: a destructor would pin the library in memory.
static thread_local std::array<char, 2048> lastError;

static constexpr loopy_options defaultOptions = LOOPY_DEFAULT_OPTIONS;

/// Runs `work(library)`, and keeps the message of a failure.
template <typename Work>
static loopy_status withLibrary(loopy_library *data, Work work) {
  Library *library = nullptr;
  Status status = Library::get(data, library);
  if (!status.failed())
    status = work(*library);
  if (status.failed())
    std::snprintf(lastError.data(), lastError.size(), "%s",
                  status.message.c_str());
  return status.code;
}

/// Runs `work(device, options)` on the device that the options name.
template <typename Work>
static loopy_status withDevice(loopy_library *data, const loopy_options *given,
                               Work work) {
  const loopy_options &options = given ? *given : defaultOptions;
  return withLibrary(data, [&](Library &library) {
    LoadedDevice *device = nullptr;
    LOOPY_TRY(library.getDevice(options.device, device));
    return device->use([&] { return work(*device, options); });
  });
}

/// Runs `copy(device, stream)`, and waits for it unless told not to.
template <typename Copy>
static loopy_status transfer(loopy_library *library, const void *memory,
                             const void *host, size_t bytes,
                             const loopy_options *given, Copy copy) {
  return withDevice(
      library, given, [&](LoadedDevice &device, const loopy_options &options) {
        if (!bytes)
          return Status();
        if (!memory || !host)
          return invalid("cannot copy to or from a null address");
        LOOPY_TRY(copy(device.getDevice(), options.stream));
        return options.flags & LOOPY_ASYNC ? Status()
                                           : device.synchronize(options.stream);
      });
}

static Status nullResult() { return invalid("the result's address is null"); }

int32_t loopy_format_version() { return LOOPY_FORMAT_VERSION; }

const char *loopy_describe(const loopy_library *library) {
  return library ? library->description : nullptr;
}

const char *loopy_last_error() { return lastError.data(); }

loopy_status loopy_call(loopy_library *library, int32_t kernel,
                        const loopy_argument *arguments, size_t count,
                        const loopy_options *options) {
  return withLibrary(library, [&](Library &state) {
    if (!arguments && count)
      return invalid("the list of arguments is null");
    return callKernel(state, kernel, arguments, count,
                      options ? *options : defaultOptions);
  });
}

loopy_status loopy_device_count(loopy_library *library, int32_t *count) {
  return withLibrary(library, [&](Library &state) {
    return count ? state.getDeviceCount(*count) : nullResult();
  });
}

loopy_status loopy_adopt_device(loopy_library *library, void *stream,
                                int32_t *device) {
  return withLibrary(library, [&](Library &state) {
    return device ? state.adoptDevice(stream, *device) : nullResult();
  });
}

loopy_status loopy_allocate(loopy_library *library, size_t bytes, void **memory,
                            const loopy_options *options) {
  return withDevice(library, options, [&](LoadedDevice &device, auto &) {
    if (!memory)
      return nullResult();
    return device.getPool().allocate(std::max<size_t>(bytes, 1), *memory);
  });
}

loopy_status loopy_free(loopy_library *library, void *memory,
                        const loopy_options *options) {
  return withDevice(library, options, [&](LoadedDevice &device, auto &) {
    if (memory)
      device.getDevice().release(memory);
    return Status();
  });
}

loopy_status loopy_upload(loopy_library *library, void *memory, size_t offset,
                          const void *host, size_t bytes,
                          const loopy_options *options) {
  return transfer(library, memory, host, bytes, options,
                  [&](Device &device, Stream stream) {
                    return device.upload(memory, offset, host, bytes, stream);
                  });
}

loopy_status loopy_download(loopy_library *library, void *memory, size_t offset,
                            void *host, size_t bytes,
                            const loopy_options *options) {
  return transfer(library, memory, host, bytes, options,
                  [&](Device &device, Stream stream) {
                    return device.download(memory, offset, host, bytes, stream);
                  });
}

loopy_status loopy_create_stream(loopy_library *library, void **stream,
                                 const loopy_options *options) {
  return withDevice(library, options, [&](LoadedDevice &device, auto &) {
    return stream ? device.getDevice().createStream(*stream) : nullResult();
  });
}

loopy_status loopy_destroy_stream(loopy_library *library,
                                  const loopy_options *options) {
  return withDevice(library, options, [](LoadedDevice &device, auto &chosen) {
    Status waited = device.synchronize(chosen.stream);
    if (chosen.stream)
      device.getDevice().destroyStream(chosen.stream);
    return waited;
  });
}

loopy_status loopy_synchronize(loopy_library *library,
                               const loopy_options *options) {
  return withDevice(library, options, [](LoadedDevice &device, auto &chosen) {
    return device.synchronize(chosen.stream);
  });
}

void loopy_close(loopy_library *library) {
  if (library && library->version == libraryVersion)
    Library::close(*library);
}

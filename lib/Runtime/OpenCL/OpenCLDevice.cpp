// An OpenCL device. Memory is a `cl_mem`, and a stream a `cl_command_queue`.

#include "OpenCL.h"

#include <algorithm>
#include <cstdlib>

namespace mlir::loopy::runtime {
namespace {

/// CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD in cl_ext.h.
constexpr cl_device_info maxWorkGroupSizeAmd = 0x4031;

/// Owns an OpenCL object, whose handle is a `T *`.
template <typename Handle>
using Owned =
    std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

/// Returns the text that `query(size, buffer, &sizeNeeded)` gives, if any.
template <typename Query>
std::string queryText(Query query) {
  size_t size = 0;
  if (query(0, nullptr, &size) != CL_SUCCESS)
    return "";
  std::vector<char> text(size + 1);
  return query(size, text.data(), nullptr) == CL_SUCCESS ? text.data() : "";
}

std::string_view findImage(const Program &program, std::string_view name) {
  for (const Program::Image &image : program.images)
    if (image.name == name)
      return image.bytes;
  return "";
}

class OpenCLDevice final : public Device {
public:
  OpenCLDevice(const OpenCL &api, cl_device_id id)
      : api(api), id(id), context(nullptr, api.releaseContext),
        queue(nullptr, api.releaseCommandQueue) {}

  Status open(cl_context given);

  std::string getName() const override { return getText(CL_DEVICE_NAME); }
  Limits getLimits() const override { return limits; }
  Status load(const Program &program) override;
  Status allocate(size_t bytes, Memory &memory) override;
  Status launch(const Launch &launch) override;

  void release(Memory memory) override {
    api.releaseMemObject(static_cast<cl_mem>(memory));
  }

  Status upload(Memory memory, size_t offset, const void *host, size_t bytes,
                Stream stream) override {
    return checkOpenCL(api.enqueueWriteBuffer(
                           getQueue(stream), static_cast<cl_mem>(memory),
                           CL_FALSE, offset, bytes, host, 0, nullptr, nullptr),
                       "copy to the device");
  }

  Status download(Memory memory, size_t offset, void *host, size_t bytes,
                  Stream stream) override {
    return checkOpenCL(api.enqueueReadBuffer(
                           getQueue(stream), static_cast<cl_mem>(memory),
                           CL_FALSE, offset, bytes, host, 0, nullptr, nullptr),
                       "copy from the device");
  }

  Status synchronize(Stream stream) override {
    return checkOpenCL(api.finish(getQueue(stream)), "finish its work");
  }

  Status createStream(Stream &stream) override {
    cl_int code = CL_SUCCESS;
    stream = api.createCommandQueue(context.get(), id, 0, &code);
    return checkOpenCL(code, "create a queue");
  }

  void destroyStream(Stream stream) override {
    if (stream)
      api.releaseCommandQueue(getQueue(stream));
  }

private:
  struct Kernel {
    const Function *function;
    Owned<cl_kernel> handle;
    /// A kernel with many registers allows fewer than the device.
    size_t mostItems;
  };

  template <typename T>
  T getNumber(cl_device_info what) const {
    T value = 0;
    api.getDeviceInfo(id, what, sizeof(value), &value, nullptr);
    return value;
  }
  std::string getText(cl_device_info what) const {
    return queryText([&](size_t size, void *text, size_t *needed) {
      return api.getDeviceInfo(id, what, size, text, needed);
    });
  }
  cl_command_queue getQueue(Stream stream) const {
    return stream ? static_cast<cl_command_queue>(stream) : queue.get();
  }

  Status checkExtensions(std::string_view source) const;
  Status loadBinary(const Program &program);
  Status loadSource(const Program &program);
  Status build(cl_program handle, const Program &program);

  const OpenCL &api;
  cl_device_id id;
  Limits limits = {};
  uint64_t largestBuffer = 0;
  Owned<cl_context> context;
  Owned<cl_command_queue> queue;
  std::vector<Kernel> kernels;
};

} // namespace

Status OpenCLDevice::open(cl_context given) {
  std::vector<size_t> sizes(
      std::max(getNumber<cl_uint>(CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS), 3U), 1);
  LOOPY_TRY(checkOpenCL(api.getDeviceInfo(id, CL_DEVICE_MAX_WORK_ITEM_SIZES,
                                          sizes.size() * sizeof(size_t),
                                          sizes.data(), nullptr),
                        "tell the device's limits"));
  for (size_t axis = 0; axis < 3; ++axis) {
    limits.groupSize[axis] = static_cast<int64_t>(sizes[axis]);
    // OpenCL states no limit, but drivers count groups in 32 bits.
    limits.groups[axis] = INT32_MAX;
  }
  limits.groupItems =
      static_cast<int64_t>(getNumber<size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE));
  // AMD reports 256 above. A kernel that states its size may have this many.
  if (getText(CL_DEVICE_EXTENSIONS).find("cl_amd_device_attribute_query") !=
      std::string::npos)
    limits.groupItems = std::max<int64_t>(
        limits.groupItems, getNumber<size_t>(maxWorkGroupSizeAmd));
  limits.localBytes =
      static_cast<int64_t>(getNumber<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE));
  largestBuffer = getNumber<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE);

  cl_int code = CL_SUCCESS;
  if (given)
    api.retainContext(given);
  context.reset(
      given ? given
            : api.createContext(nullptr, 1, &id, nullptr, nullptr, &code));
  LOOPY_TRY(checkOpenCL(code, "open the device"));
  Stream stream = nullptr;
  LOOPY_TRY(createStream(stream));
  queue.reset(static_cast<cl_command_queue>(stream));
  return {};
}

/// The source enables each extension that the kernels need in either form.
Status OpenCLDevice::checkExtensions(std::string_view source) const {
  constexpr std::string_view marker = "#pragma OPENCL EXTENSION ";
  std::string available = " " + getText(CL_DEVICE_EXTENSIONS) + " ";
  for (size_t at = source.find(marker); at != std::string_view::npos;
       at = source.find(marker, at)) {
    at += marker.size();
    std::string_view name = source.substr(at, source.find(' ', at) - at);
    if (available.find(concat(" ", name, " ")) == std::string::npos)
      return fail(LOOPY_UNSUPPORTED, "the kernel needs ",
                  name == "cl_khr_fp64" ? "float64" : "64-bit atomics", " (",
                  name, "), which ", getName(), " lacks");
  }
  return {};
}

Status OpenCLDevice::build(cl_program handle, const Program &program) {
  Owned<cl_program> owner(handle, api.releaseProgram);
  std::string options = concat("-w ", findImage(program, "options"));
  if (getNumber<cl_device_fp_config>(CL_DEVICE_SINGLE_FP_CONFIG) &
      CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT)
    options += " -cl-fp32-correctly-rounded-divide-sqrt";
  Status status = checkOpenCL(
      api.buildProgram(handle, 1, &id, options.c_str(), nullptr, nullptr),
      "build the kernels");
  if (status.failed()) {
    status.message +=
        "\n" + queryText([&](size_t size, void *text, size_t *needed) {
          return api.getProgramBuildInfo(handle, id, CL_PROGRAM_BUILD_LOG, size,
                                         text, needed);
        });
    return status;
  }

  std::vector<Kernel> created;
  for (const Function &function : program.functions) {
    cl_int code = CL_SUCCESS;
    Owned<cl_kernel> kernel(
        api.createKernel(handle, function.name.c_str(), &code),
        api.releaseKernel);
    LOOPY_TRY(checkOpenCL(code, concat("load '", function.name, "'")));
    size_t mostItems = 0;
    LOOPY_TRY(checkOpenCL(
        api.getKernelWorkGroupInfo(kernel.get(), id, CL_KERNEL_WORK_GROUP_SIZE,
                                   sizeof(mostItems), &mostItems, nullptr),
        "tell a kernel's limits"));
    // A size that the kernel was built for is the driver's to refuse.
    std::array<size_t, 3> required = {};
    LOOPY_TRY(checkOpenCL(
        api.getKernelWorkGroupInfo(kernel.get(), id,
                                   CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                                   sizeof(required), required.data(), nullptr),
        "tell a kernel's limits"));
    mostItems = std::max(mostItems, required[0] * required[1] * required[2]);
    created.push_back({&function, std::move(kernel), mostItems});
  }
  kernels = std::move(created);
  return {};
}

Status OpenCLDevice::loadBinary(const Program &program) {
  std::string_view binary = findImage(program, "spirv");
  if (binary.empty())
    return fail(LOOPY_UNSUPPORTED, "the library holds no SPIR-V");
  if (!api.createProgramWithIL ||
      getText(CL_DEVICE_IL_VERSION).find("SPIR-V") == std::string::npos)
    return fail(LOOPY_UNSUPPORTED, getName(), " takes no SPIR-V");
  cl_int code = CL_SUCCESS;
  cl_program handle = api.createProgramWithIL(context.get(), binary.data(),
                                              binary.size(), &code);
  LOOPY_TRY(checkOpenCL(code, "read the kernels' SPIR-V"));
  return build(handle, program);
}

Status OpenCLDevice::loadSource(const Program &program) {
  // An image ends with a zero byte.
  const char *source = findImage(program, "source").data();
  cl_int code = CL_SUCCESS;
  cl_program handle =
      api.createProgramWithSource(context.get(), 1, &source, nullptr, &code);
  LOOPY_TRY(checkOpenCL(code, "read the kernels' source"));
  return build(handle, program);
}

Status OpenCLDevice::load(const Program &program) {
  if (program.functions.empty())
    return {};
  LOOPY_TRY(checkExtensions(findImage(program, "source")));
  const char *variable = std::getenv("LOOPY_OPENCL_FORMAT");
  std::string_view format = variable ? variable : "";
  if (format == "spirv")
    return loadBinary(program);
  if (!format.empty() && format != "source")
    return invalid("LOOPY_OPENCL_FORMAT is '", format,
                   "', but must be 'spirv' or 'source'");
  // A driver that takes SPIR-V may still lack the version or an extension.
  if (format.empty() && !loadBinary(program).failed())
    return {};
  return loadSource(program);
}

Status OpenCLDevice::allocate(size_t bytes, Memory &memory) {
  if (bytes > largestBuffer)
    return fail(LOOPY_OUT_OF_MEMORY, "an array needs ", bytes, " bytes, but ",
                getName(), " allows ", largestBuffer, " in one buffer");
  // An atomic update of 8 or 16 bits exchanges the word around them.
  size_t wholeWords = (bytes + 3) / 4 * 4;
  cl_int code = CL_SUCCESS;
  memory = api.createBuffer(context.get(), CL_MEM_READ_WRITE, wholeWords,
                            nullptr, &code);
  return checkOpenCL(code, concat("allocate ", bytes, " bytes"));
}

Status OpenCLDevice::launch(const Launch &launch) {
  const Kernel &kernel = kernels[launch.function];
  std::array<size_t, 3> local, global;
  for (size_t axis = 0; axis < 3; ++axis) {
    local[axis] = launch.groupSize[axis];
    global[axis] = local[axis] * launch.groups[axis];
  }
  if (size_t items = local[0] * local[1] * local[2]; items > kernel.mostItems)
    return fail(LOOPY_UNSUPPORTED, "'", kernel.function->name, "' needs ",
                items, " work-items in a group, but ", getName(), " allows it ",
                kernel.mostItems);
  const std::vector<unsigned> &bytes = kernel.function->parameterBytes;
  for (cl_uint i = 0; i < bytes.size(); ++i)
    LOOPY_TRY(checkOpenCL(api.setKernelArg(kernel.handle.get(), i,
                                           bytes[i] ? bytes[i] : sizeof(Memory),
                                           launch.arguments[i]),
                          "pass an argument"));
  return checkOpenCL(api.enqueueNDRangeKernel(getQueue(launch.stream),
                                              kernel.handle.get(), 3, nullptr,
                                              global.data(), local.data(), 0,
                                              nullptr, nullptr),
                     "launch a kernel");
}

Status openOpenCLDevice(const OpenCL &api, cl_device_id id, cl_context context,
                        std::unique_ptr<Device> &device) {
  auto opened = std::make_unique<OpenCLDevice>(api, id);
  LOOPY_TRY(opened->open(context));
  device = std::move(opened);
  return {};
}

} // namespace mlir::loopy::runtime

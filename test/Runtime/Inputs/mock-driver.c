// A stand-in for the CUDA driver, or with -DHIP for the HIP runtime. Its two
// devices use host memory, and it prints what it is asked to do. Launches
// compute nothing. With -include cuda.h or hip/hip_runtime_api.h, the
// prototypes and numbers are checked too.
//
//   MOCK_DEVICES  the number of devices
//   MOCK_MEMORY   the bytes that may be allocated at one time
//   MOCK_FAIL     "init", "cubin", "load", "launch" or "wait": what fails
//   MOCK_CHIPS    the compute capability of each device, such as 8690
//   MOCK_CAPTURE  every stream but the default one is capturing a graph
//   MOCK_QUIET    print only what is left allocated at exit

#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef HIP_VERSION
typedef hipError_t CUresult;
typedef hipDevice_t CUdevice;
typedef hipDeviceAttribute_t CUdevice_attribute;
typedef hipFunction_attribute CUfunction_attribute;
typedef hipModule_t CUmodule;
typedef hipFunction_t CUfunction;
typedef hipStream_t CUstream;
typedef hipEvent_t CUevent;
typedef hipDeviceptr_t CUdeviceptr;
typedef hipStreamCaptureStatus CUstreamCaptureStatus;
typedef hipStreamCaptureMode CUstreamCaptureMode;
#elif !defined(CUDA_VERSION)
typedef int CUresult, CUdevice, CUdevice_attribute, CUfunction_attribute;
typedef int CUstreamCaptureStatus, CUstreamCaptureMode;
typedef void *CUcontext, *CUmodule, *CUfunction, *CUstream, *CUevent;
typedef unsigned long long CUdeviceptr;
#endif
#undef cuEventElapsedTime

#ifdef HIP
#define PICK(cuda, hip) hip
#else
#define PICK(cuda, hip) cuda
#endif
#define LOG(...) (getenv("MOCK_QUIET") ? 0 : printf("mock: " __VA_ARGS__))

enum { InvalidValue = 1, OutOfMemory = 2, NoDevice = 100, NoContext = 201 };

#if defined(HIP_VERSION) || defined(CUDA_VERSION)
#define IS(number, cuda, hip)                                                  \
  _Static_assert((int)PICK(cuda, hip) == (number), "")
IS(OutOfMemory, CUDA_ERROR_OUT_OF_MEMORY, hipErrorOutOfMemory);
IS(NoDevice, CUDA_ERROR_NO_DEVICE, hipErrorNoDevice);
IS(2, CU_STREAM_CAPTURE_MODE_RELAXED, hipStreamCaptureModeRelaxed);
IS(1, CU_STREAM_NON_BLOCKING, hipStreamNonBlocking);
IS(0, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
   HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
IS(PICK(1, 56), CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
   hipDeviceAttributeMaxThreadsPerBlock);
IS(PICK(2, 26), CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
   hipDeviceAttributeMaxBlockDimX);
IS(PICK(4, 28), CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,
   hipDeviceAttributeMaxBlockDimZ);
IS(PICK(5, 29), CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
   hipDeviceAttributeMaxGridDimX);
IS(PICK(7, 31), CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
   hipDeviceAttributeMaxGridDimZ);
IS(PICK(97, 74), CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
   hipDeviceAttributeMaxSharedMemoryPerBlock);
#endif

/// Precedes the memory of each allocation.
struct Block {
  _Alignas(64) size_t bytes;
};

static atomic_long allocated, handles;
static _Thread_local int current = PICK(-1, 0), captureMode;

static long setting(const char *name, long otherwise) {
  return getenv(name) ? atol(getenv(name)) : otherwise;
}

static int fails(const char *step) {
  return getenv("MOCK_FAIL") && !strcmp(getenv("MOCK_FAIL"), step);
}

static int status(const char *step) {
  return current < 0 ? NoContext : fails(step) ? 999 : 0;
}

__attribute__((destructor)) static void reportLeaks(void) {
  printf("mock: left %ld bytes and %ld handles\n", (long)allocated,
         (long)handles);
}

CUresult PICK(cuInit, hipInit)(unsigned flags) {
  return fails("init") ? 999 : setting("MOCK_DEVICES", 2) ? 0 : NoDevice;
}

CUresult PICK(cuDeviceGetCount, hipGetDeviceCount)(int *count) {
  *count = setting("MOCK_DEVICES", 2);
  return 0;
}

CUresult PICK(cuDeviceGet, hipDeviceGet)(CUdevice *device, int index) {
  *device = index;
  return 0;
}

CUresult PICK(cuDeviceGetName, hipDeviceGetName)(char *name, int length,
                                                 CUdevice device) {
  snprintf(name, length, "Mock %d", device);
  return 0;
}

CUresult PICK(cuDeviceGetAttribute,
              hipDeviceGetAttribute)(int *value, CUdevice_attribute attribute,
                                     CUdevice device) {
  static const int values[100] = {
      [PICK(1, 56)] = 1024,  [PICK(2, 26)] = 1024,      [PICK(3, 27)] = 1024,
      [PICK(4, 28)] = 64,    [PICK(5, 29)] = INT32_MAX, [PICK(6, 30)] = 65535,
      [PICK(7, 31)] = 65535, [PICK(97, 74)] = 65536,    [PICK(16, 63)] = 132};
  const char *chips = getenv("MOCK_CHIPS");
  if (chips && (attribute == 75 || attribute == 76)) {
    *value = chips[2 * device + attribute - 75] - '0';
    return 0;
  }
  *value = chips && attribute == 97 ? 101376 : values[attribute];
  return *value ? 0 : InvalidValue;
}

#ifdef HIP
CUresult hipGetDevice(int *device) {
  *device = current;
  return 0;
}

CUresult hipSetDevice(int device) {
  current = device;
  return 0;
}

const char *hipGetErrorString(CUresult error) { return "mock failure"; }
#else
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  *context = (CUcontext)(intptr_t)(device + 1);
  ++handles;
  return 0;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  --handles;
  return 0;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
  current = (int)(intptr_t)context - 1;
  return 0;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
  current = -1;
  return 0;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute,
                            int value) {
  LOG("attribute %d of %s is %d\n", attribute, (char *)function, value);
  return 0;
}

CUresult cuGetErrorString(CUresult error, const char **text) {
  *text = "mock failure";
  return 0;
}

#ifdef CUDA_VERSION
_Static_assert(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT == 16 &&
                   CU_TENSOR_MAP_DATA_TYPE_UINT8 == 0 &&
                   CU_TENSOR_MAP_DATA_TYPE_UINT16 == 1 &&
                   CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 == 11,
               "");

CUresult cuTensorMapEncodeTiled(
    CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *start,
    const cuuint64_t *lengths, const cuuint64_t *strides, const cuuint32_t *box,
    const cuuint32_t *steps, CUtensorMapInterleave interleave,
    CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
    CUtensorMapFloatOOBfill fill) {
  int isWrong = (uintptr_t)map % 64 || (uintptr_t)start % 16 ||
                swizzle != CU_TENSOR_MAP_SWIZZLE_128B;
  LOG("map of type %d: %ld by %u", type, (long)lengths[0], box[0]);
  for (unsigned axis = 1; axis < rank; ++axis) {
    printf(", %ld by %u at %ld bytes", (long)lengths[axis], box[axis],
           (long)strides[axis - 1]);
    isWrong |= strides[axis - 1] % 16 || !lengths[axis] || box[axis] > 256;
  }
  printf("\n");
  return isWrong ? InvalidValue : 0;
}
#endif
#endif

CUresult PICK(cuModuleLoadData, hipModuleLoadData)(CUmodule *module,
                                                   const void *image) {
  int isElf = !strncmp(image, "\177ELF", 4);
  if (status("load") || (isElf && fails("cubin")))
    return 209;
  LOG("load %s on device %d\n", isElf ? "ELF" : "PTX", current);
  *module = (CUmodule)image;
  ++handles;
  return 0;
}

CUresult PICK(cuModuleUnload, hipModuleUnload)(CUmodule module) {
  --handles;
  return status("");
}

CUresult PICK(cuModuleGetFunction, hipModuleGetFunction)(CUfunction *function,
                                                         CUmodule module,
                                                         const char *name) {
  *function = (CUfunction)name;
  return 0;
}

CUresult PICK(cuFuncGetAttribute,
              hipFuncGetAttribute)(int *value, CUfunction_attribute attribute,
                                   CUfunction function) {
  *value = 512;
  return attribute == 0 ? 0 : InvalidValue;
}

CUresult PICK(cuStreamIsCapturing,
              hipStreamIsCapturing)(CUstream stream,
                                    CUstreamCaptureStatus *capturing) {
  *capturing = stream && getenv("MOCK_CAPTURE");
  return 0;
}

CUresult PICK(cuThreadExchangeStreamCaptureMode,
              hipThreadExchangeStreamCaptureMode)(CUstreamCaptureMode *mode) {
  int previous = captureMode;
  captureMode = *mode;
  *mode = previous;
  return 0;
}

CUresult PICK(cuMemAllocAsync, hipMallocAsync)(CUdeviceptr *memory,
                                               size_t bytes, CUstream stream) {
  LOG("allocate %zu in the stream\n", bytes);
  *memory = (CUdeviceptr)malloc(bytes);
  ++handles;
  return status("");
}

CUresult PICK(cuMemFreeAsync, hipFreeAsync)(CUdeviceptr memory,
                                            CUstream stream) {
  LOG("free in the stream\n");
  free((void *)memory);
  --handles;
  return status("");
}

/// The flag of the checks of bounds. With MOCK_FAIL=bounds, a launch sets it.
static int *flag;

CUresult PICK(cuMemHostAlloc, hipHostMalloc)(void **memory, size_t bytes,
                                             unsigned flags) {
  *memory = flag = malloc(bytes);
  ++handles;
  return status("");
}

CUresult PICK(cuMemFreeHost, hipHostFree)(void *memory) {
  free(memory);
  --handles;
  return status("");
}

CUresult PICK(cuMemAlloc_v2, hipMalloc)(CUdeviceptr *memory, size_t bytes) {
  if (getenv("MOCK_CAPTURE") && captureMode != 2)
    return 900;
  if (allocated + bytes > (size_t)setting("MOCK_MEMORY", 1 << 30))
    return OutOfMemory;
  LOG("allocate %zu\n", bytes);
  struct Block *block = aligned_alloc(64, (bytes + 127) / 64 * 64);
  allocated += block->bytes = bytes;
  *memory = (CUdeviceptr)(block + 1);
  return bytes ? status("") : InvalidValue;
}

CUresult PICK(cuMemFree_v2, hipFree)(CUdeviceptr memory) {
  struct Block *block = (struct Block *)memory - 1;
  LOG("free %zu\n", block->bytes);
  allocated -= block->bytes;
  free(block);
  return status("");
}

CUresult PICK(cuMemcpyHtoDAsync_v2,
              hipMemcpyHtoDAsync)(CUdeviceptr to, PICK(const, ) void *from,
                                  size_t bytes, CUstream stream) {
  LOG("upload %zu on stream %d\n", bytes, stream != NULL);
  memcpy((void *)to, from, bytes);
  return status("");
}

CUresult PICK(cuMemcpyDtoHAsync_v2,
              hipMemcpyDtoHAsync)(void *to, CUdeviceptr from, size_t bytes,
                                  CUstream stream) {
  LOG("download %zu on stream %d\n", bytes, stream != NULL);
  memcpy(to, (void *)from, bytes);
  return status("");
}

/// The parameters of `mix_launch0` in test/Conversion/Inputs/device.mlir.
struct Mix {
  double *x;
  int8_t flag;
  double *y;
  float scale;
  int64_t firstGroup;
};

static void printMix(void **list, void **extra) {
#ifdef HIP
  if (list || extra[0] != (void *)1 || extra[2] != (void *)2 ||
      *(size_t *)extra[3] != sizeof(struct Mix) || extra[4] != (void *)3)
    abort();
  struct Mix mix = *(struct Mix *)extra[1];
#else
  struct Mix mix = {*(double **)list[0], *(int8_t *)list[1],
                    *(double **)list[2], *(float *)list[3],
                    *(int64_t *)list[4]};
#endif
  LOG("x[0] = %g, flag = %d, y[0] = %g, scale = %g, first group %ld\n", *mix.x,
      mix.flag, *mix.y, mix.scale, mix.firstGroup);
}

CUresult PICK(cuLaunchKernel,
              hipModuleLaunchKernel)(CUfunction function, unsigned gx,
                                     unsigned gy, unsigned gz, unsigned lx,
                                     unsigned ly, unsigned lz,
                                     unsigned localBytes, CUstream stream,
                                     void **list, void **extra) {
  LOG("launch %s %ux%ux%u of %ux%ux%u with %u bytes on stream %d\n",
      (char *)function, gx, gy, gz, lx, ly, lz, localBytes, stream != NULL);
  if (!strcmp((char *)function, "mix_launch0"))
    printMix(list, extra);
  if (fails("bounds"))
    *flag = 2;
  return status("launch");
}

CUresult PICK(cuStreamCreate, hipStreamCreateWithFlags)(CUstream *stream,
                                                        unsigned flags) {
  *stream = malloc(1);
  ++handles;
  return status("");
}

CUresult PICK(cuStreamDestroy_v2, hipStreamDestroy)(CUstream stream) {
  free(stream);
  --handles;
  return status("");
}

CUresult PICK(cuStreamSynchronize, hipStreamSynchronize)(CUstream stream) {
  LOG("wait for stream %d\n", stream != NULL);
  return status("wait");
}

CUresult PICK(cuEventCreate, hipEventCreateWithFlags)(CUevent *event,
                                                      unsigned flags) {
  *event = (CUevent)&handles;
  ++handles;
  return status("");
}

CUresult PICK(cuEventDestroy_v2, hipEventDestroy)(CUevent event) {
  --handles;
  return status("");
}

CUresult PICK(cuEventRecord, hipEventRecord)(CUevent event, CUstream stream) {
  return status("");
}

CUresult PICK(cuEventSynchronize, hipEventSynchronize)(CUevent event) {
  return status("wait");
}

CUresult PICK(cuEventElapsedTime, hipEventElapsedTime)(float *milliseconds,
                                                       CUevent start,
                                                       CUevent end) {
  *milliseconds = 2;
  return status("");
}

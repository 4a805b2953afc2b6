// The OpenCL functions that the runtime uses, found when it first needs them.

#ifndef LOOPY_LIB_RUNTIME_OPENCL_OPENCL_H
#define LOOPY_LIB_RUNTIME_OPENCL_OPENCL_H

#include "LoopyDialect/Runtime/Device.h"

#define CL_TARGET_OPENCL_VERSION 210
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

namespace mlir::loopy::runtime {

struct OpenCL {
  /// Loads the library and sets the members.
  Status load();

  decltype(&clGetPlatformIDs) getPlatformIDs;
  decltype(&clGetDeviceIDs) getDeviceIDs;
  decltype(&clGetDeviceInfo) getDeviceInfo;
  decltype(&clCreateContext) createContext;
  decltype(&clRetainContext) retainContext;
  decltype(&clReleaseContext) releaseContext;
  decltype(&clCreateCommandQueue) createCommandQueue;
  decltype(&clGetCommandQueueInfo) getCommandQueueInfo;
  decltype(&clReleaseCommandQueue) releaseCommandQueue;
  decltype(&clCreateProgramWithSource) createProgramWithSource;
  /// Null before OpenCL 2.1.
  decltype(&clCreateProgramWithIL) createProgramWithIL;
  decltype(&clBuildProgram) buildProgram;
  decltype(&clGetProgramBuildInfo) getProgramBuildInfo;
  decltype(&clReleaseProgram) releaseProgram;
  decltype(&clCreateKernel) createKernel;
  decltype(&clGetKernelWorkGroupInfo) getKernelWorkGroupInfo;
  decltype(&clSetKernelArg) setKernelArg;
  decltype(&clReleaseKernel) releaseKernel;
  decltype(&clCreateBuffer) createBuffer;
  decltype(&clReleaseMemObject) releaseMemObject;
  decltype(&clEnqueueWriteBuffer) enqueueWriteBuffer;
  decltype(&clEnqueueReadBuffer) enqueueReadBuffer;
  decltype(&clEnqueueNDRangeKernel) enqueueNDRangeKernel;
  decltype(&clFinish) finish;
};

/// Turns an error code into "OpenCL could not `action`: ...".
Status checkOpenCL(cl_int code, std::string_view action);

/// Opens `id`, in a new context if `context` is null. `api` outlives the
/// device.
Status openOpenCLDevice(const OpenCL &api, cl_device_id id, cl_context context,
                        std::unique_ptr<Device> &device);

} // namespace mlir::loopy::runtime

#endif // LOOPY_LIB_RUNTIME_OPENCL_OPENCL_H

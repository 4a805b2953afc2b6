// One call of a kernel, from checked arguments to results.

#ifndef LOOPY_LIB_RUNTIME_CALL_H
#define LOOPY_LIB_RUNTIME_CALL_H

#include "Cpu.h"
#include "Library.h"

namespace mlir::loopy::runtime {

/// Checks the arguments, then runs the kernel on the device of `options`.
Status callKernel(Library &library, int32_t kernel, const loopy_argument *given,
                  size_t count, const loopy_options &options);

/// What generated code calls (lib/Target/Library/HostCode.cpp). A result of
/// zero means that the call has failed, and the code returns at once.
extern "C" {

/// Gives scratch memory. Whatever is not released goes back after the call.
Memory loopyAllocate(Call *call, int64_t bytes);
void loopyRelease(Call *call, Memory memory);

/// `sizes` holds the three group counts, then the three group sizes.
int32_t loopyLaunch(Call *call, int64_t function, const int64_t *sizes,
                    void **values);

/// See `Device::countHopperUnits`. Here zero is no failure.
int64_t loopyCountHopperUnits(Call *call);

/// `sizes` holds the number of groups, which the CPU threads share.
int32_t loopyRunGroups(Call *call, GroupFunction function, const int64_t *sizes,
                       void **values);

/// The `int32_t` that a failed check of bounds writes its number to, and the
/// size of the argument at `position`. These two also take a null `call`.
Memory loopyGetFaultRecord(Call *call);
int64_t loopyGetArrayBytes(Call *call, int64_t position);

/// For host code that is emitted C: the thread count of the options, and what
/// the kernel's function has returned.
int32_t loopyGetThreads(Call *call);
void loopyReportResult(Call *call, int32_t result);
}

} // namespace mlir::loopy::runtime

#endif

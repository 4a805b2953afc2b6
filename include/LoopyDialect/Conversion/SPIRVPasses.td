// The pass that lowers to SPIR-V.

#ifndef LOOPY_SPIRV_PASSES_TD
#define LOOPY_SPIRV_PASSES_TD

include "mlir/Pass/PassBase.td"

def LowerToSPIRVPass : Pass<"lower-to-spirv", "::mlir::ModuleOp"> {
  let summary = "Lower kernels to a `spirv.module` for Vulkan or OpenCL";
  let description = [{
    Runs `--lower-to-gpu` without subgroup shuffles, unless that has been done,
    and adds one `spirv.module` with an entry point for each `gpu.func`. The
    `gpu.module`s stay, because the host functions launch them by name.
  }];
  let options = [
    Option<"env", "env", "std::string", "\"vulkan\"",
           "The client API: `vulkan` or `opencl`">
  ];
}

#endif

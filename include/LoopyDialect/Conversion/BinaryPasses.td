// The passes that lower kernels all the way to a `gpu.binary`.

include "mlir/Pass/PassBase.td"

class Loopy_BinaryPass<string flag, string defaultChip> : Pass<flag, "::mlir::ModuleOp"> {
  let options = [
    Option<"chip", "chip", "std::string", "", "The GPU; by default " # defaultChip>,
    Option<"fastMath", "fast-math", "bool", "false",
           "Allow reassociation and approximate math functions">,
    Option<"flushDenormals", "flush-denormals", "bool", "false",
           "Treat denormal float32 numbers as zero">
  ];
}

def LowerToNVVM : Loopy_BinaryPass<"lower-to-nvvm", "sm_80"> {
  let summary = "Lower kernels to host functions and PTX";
  let description = [{
    Runs what has not run of `--lower-to-gpu`, then replaces the `gpu.module`s
    by one `gpu.binary`. Each array is one `noalias` pointer. A launch with more
    than 65,535 groups along y or z becomes a loop of launches, and more than
    48 KB of local memory is requested at launch. Math functions without an
    instruction come from libdevice, in the toolkit at `CUDA_HOME`.
  }];
}

def LowerToROCDL : Loopy_BinaryPass<"lower-to-rocdl", "gfx942"> {
  let summary = "Lower kernels to host functions and an AMD code object";
  let description = [{
    The same as `--lower-to-nvvm`, for AMD's GPUs. The sub-group is the chip's
    wavefront: 64 work-items before gfx10, and 32 from there on. Math functions
    come from the device libraries at `ROCM_PATH`, or from Debian's.
  }];
}

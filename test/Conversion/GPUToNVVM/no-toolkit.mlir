// Without a CUDA toolkit, math that has instructions compiles, and the rest is refused.

// RUN: env CUDA_HOME=/nonexistent loopy-compile %s --emit=ptx | FileCheck %s
// RUN: env CUDA_HOME=/nonexistent loopy-compile %s --target=cuda -o %t.so
// RUN: sed s/math.sqrt/math.sin/ %s | not env CUDA_HOME=/nonexistent loopy-opt --lower-to-nvvm 2>&1 \
// RUN:   | FileCheck %s --check-prefix=LIBDEVICE
// RUN: not loopy-opt %s --lower-to-nvvm=chip=sm_9000 2>&1 | FileCheck %s --check-prefix=CHIP
// RUN: sed 's/i32: 64, 1/i32: 64, 32/' %s | not loopy-opt --lower-to-nvvm 2>&1 | FileCheck %s --check-prefix=GROUP

// LIBDEVICE: error: 'sinf' needs CUDA's libdevice, which was not found
// LIBDEVICE: note: set CUDA_HOME
// CHIP: no-toolkit.mlir:{{.*}} error: 'sm_9000' is not a chip of the nvptx64 architecture
// GROUP: error: 'relay_launch0' needs 2048 work-items in a group, but sm_80 allows 1024

// Another work-item may change `x` at a barrier, so neither access may go.
// CHECK: st.global
// CHECK: bar.sync
// CHECK: bar.sync
// CHECK: ld.global.b32
// CHECK: sqrt.rn.f32
// CHECK: st.global
module attributes {gpu.container_module} {
  gpu.module @relay_device {
    gpu.func @relay_launch0(%x: memref<?xf32>, %first: f32) kernel
        attributes {known_block_size = array<i32: 64, 1, 1>} {
      %item = gpu.thread_id x
      memref.store %first, %x[%item] : memref<?xf32>
      gpu.barrier
      gpu.barrier
      %value = memref.load %x[%item] : memref<?xf32>
      %root = math.sqrt %value : f32
      memref.store %root, %x[%item] : memref<?xf32>
      gpu.return
    }
  }
  func.func @relay(%x: memref<?xf32>, %first: f32) {
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    gpu.launch_func @relay_device::@relay_launch0 blocks in (%c1, %c1, %c1) threads in (%c64, %c1, %c1)
        args(%x : memref<?xf32>, %first : f32)
    return
  }
}

// RUN: loopy-compile %s --emit=cuda -o %t.cu
// RUN: FileCheck %s --check-prefixes=CHECK,CUDA,BOTH < %t.cu
// RUN: loopy-compile %s --emit=hip | FileCheck %s --check-prefixes=CHECK,HIP,BOTH
// RUN: loopy-compile %s --emit=opencl -o %t.cl
// RUN: FileCheck %s --check-prefixes=CHECK,OPENCL < %t.cl
// RUN: clang -x cl -cl-std=CL1.2 --target=spir64 -Wall -Werror -fsyntax-only %t.cl

// CUDA:        #include <cuda_runtime.h>
// HIP:         #include <hip/hip_runtime.h>
// OPENCL:      #pragma OPENCL EXTENSION cl_khr_fp64 : enable
// OPENCL-NEXT: #pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable

// BOTH:        extern "C" __global__ void __launch_bounds__(64)
// OPENCL:      __kernel __attribute__((reqd_work_group_size(64, 1, 1))) void
// CHECK-NEXT:  scale_launch0(
// BOTH:          __shared__ float tile[256] __attribute__((aligned(16)));
// OPENCL:        __local float tile[256];
// BOTH-NEXT:     const int64_t lane = threadIdx.x;
// OPENCL-NEXT:   const long lane = get_local_id(0);
// BOTH:          const float4 x_vec = *(const float4 *)&x[idx];
// BOTH-NEXT:     *(float4 *)&tile[idx] = make_float4(x_vec.x * 2.0f, x_vec.y * 2.0f,
// OPENCL:        const float4 x_vec = vload4(0, &x[idx]);
// OPENCL-NEXT:   vstore4((float4)(x_vec.x * 2.0f, x_vec.y * 2.0f,
// BOTH:          __syncthreads();
// OPENCL:        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
// BOTH-NEXT:     atomicAdd(&sums[{{.*}}blockIdx.y{{.*}}], (double)expf(tile[lane]));
// OPENCL:        } while (!loopy_compare_exchange_f64(place, &old, next));
// BOTH-NEXT:     atomicMax((uint32_t *)&counts[lane], (uint32_t)1);
// OPENCL-NEXT:   atomic_max((__global uint *)&counts[lane], (uint)1);
// CHECK:         } while (!loopy_compare_exchange_f16(

// CUDA:        extern "C" cudaError_t scale(const float *__restrict__ x,
// HIP:         extern "C" hipError_t scale(const float *__restrict__ x,
// CUDA:          status = cudaMalloc(&sums, sizeof(double) * loopy_max_i64(n, 1));
// CUDA:          for (int64_t {{.*}} += 65535) {
// BOTH:          scale_launch0<<<loopy_extents(1, {{.*}}, 1), dim3(64, 1, 1),
// CUDA:          (void)cudaFree(sums);
// BOTH:          return status;
// OPENCL:      //   enqueue(scale_launch0(x, sums, counts, halves), groups(1, n, 1), group_size(64, 1, 1));
module attributes {gpu.container_module} {
  gpu.module @scale_device {
    gpu.func @scale_launch0(%x: memref<?xf32>, %sums: memref<?xf64>, %counts: memref<?xi32>, %halves: memref<?xf16>)
        workgroup(%tile: memref<256xf32, #gpu.address_space<workgroup>> loc("tile"))
        kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
      %c4 = arith.constant 4 : index
      %one = arith.constant 1 : i32
      %half = arith.constant 0.5 : f16
      %two = arith.constant dense<2.0> : vector<4xf32>
      %lane = gpu.thread_id x loc("lane")
      %first = arith.muli %lane, %c4 : index
      %0 = vector.load %x[%first] {alignment = 16} : memref<?xf32>, vector<4xf32>
      %1 = arith.mulf %0, %two : vector<4xf32>
      vector.store %1, %tile[%first] {alignment = 16} : memref<256xf32, #gpu.address_space<workgroup>>, vector<4xf32>
      gpu.barrier
      %2 = memref.load %tile[%lane] : memref<256xf32, #gpu.address_space<workgroup>>
      %3 = math.exp %2 : f32
      %4 = arith.extf %3 : f32 to f64
      %group = gpu.block_id y
      memref.atomic_rmw addf %4, %sums[%group] : (f64, memref<?xf64>) -> f64
      memref.atomic_rmw maxu %one, %counts[%lane] : (i32, memref<?xi32>) -> i32
      memref.atomic_rmw addf %half, %halves[%lane] : (f16, memref<?xf16>) -> f16
      gpu.return
    }
  }
  func.func @scale(%x: memref<?xf32> loc("x"), %counts: memref<?xi32> loc("counts"),
                   %halves: memref<?xf16> loc("halves"), %n64: i64 loc("n")) {
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %n = arith.index_cast %n64 : i64 to index
    %sums = gpu.alloc(%n) : memref<?xf64> loc("sums")
    gpu.launch_func @scale_device::@scale_launch0 blocks in (%c1, %n, %c1) threads in (%c64, %c1, %c1)
        args(%x : memref<?xf32>, %sums : memref<?xf64>, %counts : memref<?xi32>, %halves : memref<?xf16>)
    gpu.dealloc %sums : memref<?xf64>
    return
  }
}

// RUN: loopy-compile %s --emit=openmp -o %t.threads.c
// RUN: FileCheck %s --check-prefixes=CHECK,THREADS < %t.threads.c
// RUN: loopy-compile %s --emit=openmp-target -o %t.target.c
// RUN: FileCheck %s --check-prefixes=CHECK,TARGET < %t.target.c
// RUN: loopy-compile %s --emit=openacc -o %t.acc.c
// RUN: FileCheck %s --check-prefixes=CHECK,ACC < %t.acc.c
// RUN: loopy-compile %s --emit=openmp --flush-denormals | FileCheck %s --check-prefix=FLUSH

// CHECK-LABEL: int stencil(
// TARGET:        const bool on_device = x_length > 0 && n > 0;
// TARGET:        #pragma omp target enter data map(to: x[0:x_length], y[0:n]) if(on_device)
// ACC:           const int64_t x_length = n * 16;
// ACC:           #pragma acc update if_present self(y[0:n]) if(!on_device && n > 0)
// ACC:           #pragma acc enter data copyin(x[0:x_length], y[0:n]) if(on_device)
// CHECK:         float *restrict mid = loopy_allocate(n, sizeof(float));
// CHECK-NEXT:    if (mid) {
// ACC:             #pragma acc enter data create(mid[0:mid_size]) if(on_device)
// CHECK:           if (n > 0) {
// THREADS-NEXT:      #pragma omp parallel for collapse(2)
// TARGET-NEXT:       #pragma omp target teams distribute collapse(2)
// ACC-NEXT:          #pragma acc parallel loop gang collapse(2) present(x[0:x_length], mid[0:mid_size])
// THREADS:           #pragma omp simd
// TARGET:            #pragma omp parallel for simd
// ACC:               #pragma acc loop vector
// TARGET:          #pragma omp target update from(mid[0:mid_size], y[0:n]) if(on_device)
// ACC:             #pragma acc update if_present self(mid[0:mid_size], y[0:n]) if(on_device)
// THREADS-NOT:     simd
// CHECK:           y[i] = mid[i] + y[i - 1];
// ACC:             #pragma acc update if_present device(y[0:n]) if(on_device)
// TARGET:          #pragma omp target teams distribute parallel for
// ACC:             #pragma acc parallel loop gang vector present(y[0:n]) if(on_device)
// ACC:             #pragma acc exit data delete(mid[0:mid_size])
// CHECK:         free(mid);
// TARGET-NEXT:   #pragma omp target exit data map(from: y[0:n]) if(on_device)
// ACC-NEXT:      #pragma acc exit data copyout(y[0:n]) if(on_device)
// ACC-NEXT:      #pragma acc exit data delete(x[0:x_length]) if(on_device)
// FLUSH-LABEL: int stencil(
// FLUSH:         const uint64_t old_mode = loopy_flush_denormals(UINT64_MAX);
// FLUSH:         loopy_flush_denormals(old_mode);
// FLUSH-NEXT:    #pragma omp parallel
// FLUSH-NEXT:    {
// FLUSH-NEXT:      const uint64_t old_mode_1 = loopy_flush_denormals(UINT64_MAX);
// FLUSH:           loopy_flush_denormals(old_mode_1);
// FLUSH:         free(mid);
// FLUSH-NEXT:    loopy_flush_denormals(old_mode);
// FLUSH-NEXT:    return
func.func @stencil(%x: memref<?xf32> {loopy.length = affine_map<()[x, y, n] -> (16 * n)>} loc("x"),
                   %y: memref<?xf32> {loopy.length = affine_map<()[x, y, n] -> (n)>} loc("y"), %n: i64 loc("n")) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %size = arith.index_cast %n : i64 to index
  %mid = memref.alloc(%size) : memref<?xf32> loc("mid")
  scf.parallel (%g, %h) = (%c0, %c0) to (%size, %c1) step (%c1, %c1) {
    scf.for %l = %c0 to %c1 step %c1 {
      %i = arith.addi %g, %l : index
      %0 = memref.load %x[%i] : memref<?xf32>
      memref.store %0, %mid[%i] : memref<?xf32>
    } {loopy.local_axis}
  }
  scf.for %i = %c1 to %size step %c1 {
    %before = arith.subi %i, %c1 : index
    %0 = memref.load %mid[%i] : memref<?xf32>
    %1 = memref.load %y[%before] : memref<?xf32>
    %2 = arith.addf %0, %1 : f32
    memref.store %2, %y[%i] : memref<?xf32>
  }
  scf.parallel (%g) = (%c0) to (%size) step (%c1) {
    %0 = memref.load %y[%g] : memref<?xf32>
    %1 = arith.negf %0 : f32
    memref.store %1, %y[%g] : memref<?xf32>
  }
  memref.dealloc %mid : memref<?xf32>
  return
}

// An array without a known length gets a parameter for it.
// CHECK-LABEL: int updates(
// ACC:           int64_t x_length, int64_t total_length,
// CHECK:         uint32_t total_part = 0;
// THREADS:       uint32_t columns_part[4];
// THREADS:       #pragma omp parallel for reduction(+:total_part) reduction(+:columns_part)
// TARGET:        #pragma omp target teams distribute parallel for reduction(+:total_part)
// ACC:           #pragma acc parallel loop gang vector reduction(+:total_part)
// CHECK:           total_part = total_part + value;
// THREADS-NEXT:    columns_part[i_1] = columns_part[i_1] + value;
// TARGET-NEXT:     #pragma omp atomic update
// ACC-NEXT:        #pragma acc atomic update
// ACC-NEXT:        columns[i_1 + 2] += value;
// THREADS-NEXT:    #pragma omp atomic update
// CHECK:           bins[value] += 1;
// CHECK:           } while (!loopy_compare_exchange_i32(place, &old, next));
// THREADS:       columns[idx] = (uint32_t)columns[idx] + tmp;
func.func @updates(%x: memref<?xi32> loc("x"), %total: memref<?xi32> loc("total"),
                   %columns: memref<?xi32> loc("columns"), %bins: memref<?xi32> loc("bins"),
                   %peaks: memref<?xi32> loc("peaks")) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %one = arith.constant 1 : i32
  scf.parallel (%g) = (%c0) to (%c4) step (%c1) {
    scf.for %j = %c0 to %c4 step %c1 {
      %value = memref.load %x[%g] : memref<?xi32> loc("value")
      %bin = arith.index_cast %value : i32 to index
      %column = arith.addi %j, %c2 : index
      memref.atomic_rmw addi %value, %total[%c0] : (i32, memref<?xi32>) -> i32
      memref.atomic_rmw addi %value, %columns[%column] : (i32, memref<?xi32>) -> i32
      memref.atomic_rmw addi %one, %bins[%bin] : (i32, memref<?xi32>) -> i32
      memref.atomic_rmw maxs %value, %peaks[%bin] : (i32, memref<?xi32>) -> i32
    }
  }
  return
}

// CHECK-LABEL: int large_private(
// THREADS:       #pragma omp parallel
// THREADS-NEXT:  {
// THREADS-NEXT:    double *restrict big = loopy_allocate(1000000, sizeof(double));
// THREADS-NEXT:    #pragma omp for
// THREADS:         free(big);
// ACC:           double *restrict big = loopy_allocate(big_length, sizeof(double));
// ACC:           for (int64_t worker = 0; worker < workers; ++worker) {
// ACC:             for (int64_t group = worker; group < 100; group += workers) {
func.func @large_private(%y: memref<?xf64> loc("y")) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c100 = arith.constant 100 : index
  scf.parallel (%g) = (%c0) to (%c100) step (%c1) {
    %big = memref.alloc() : memref<1000000xf64> loc("big")
    %0 = memref.load %y[%g] : memref<?xf64>
    memref.store %0, %big[%g] : memref<1000000xf64>
    %1 = memref.load %big[%g] : memref<1000000xf64>
    memref.store %1, %y[%g] : memref<?xf64>
    memref.dealloc %big : memref<1000000xf64>
  }
  return
}

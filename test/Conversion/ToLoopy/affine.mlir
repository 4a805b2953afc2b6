// Converted nests, plain and transformed, give what upstream's lowering gives.
// RUN: loopy-opt %s --convert-affine-to-loopy --verify-diagnostics -o %t.mlir
// RUN: FileCheck %s --implicit-check-not=affine.for --implicit-check-not=affine.parallel < %t.mlir
// RUN: loopy-opt %t.mlir --lower-to-scf -o %t.plain.mlir
// RUN: loopy-opt %t.mlir --canonicalize --cse \
// RUN:   --split-iname="kernel=test_gemm_nest iname=i0 inner-length=2 outer-tag=g.0 inner-tag=l.0" \
// RUN:   --split-iname="kernel=test_lu_nest iname=i1 inner-length=2" \
// RUN:   --tag-inames="kernel=test_carried_nest tags=i0:g.0" --lower-to-scf -o %t.tiled.mlir
// RUN: %python %S/Inputs/compare.py %s %t.plain.mlir %t.tiled.mlir

// A loop that carries a dependence does not become parallel.
// RUN: not loopy-opt %t.mlir --tag-inames="kernel=test_stencil_nest tags=i0:g.0" --lower-to-scf 2>&1 \
// RUN:   | FileCheck %s --check-prefix=RACE
// RACE: error: --tag-inames: tagging 'i0' would change the result

// CHECK-LABEL: loopy.kernel @test_gemm_nest attributes
// CHECK: %s0 = loopy.instruction within(%i0, %i1) {
// CHECK: %s1 = loopy.instruction within(%i0, %i1, %i2) after(%s0) {
func.func @test_gemm(%a: memref<?x6xf32> {test.shape = [5, 6]}, %b: memref<6x7xf32>, %c: memref<5x7xf32>,
                     %beta: f32 {test.value = 0.5}) {
  %zero = arith.constant 0 : index
  %n = memref.dim %a, %zero : memref<?x6xf32>
  affine.for %i = 0 to min affine_map<()[n] -> (n, 5)>()[%n] {
    affine.for %j = 0 to 7 {
      %old = affine.load %c[%i, %j] : memref<5x7xf32>
      %scaled = arith.mulf %old, %beta : f32
      affine.store %scaled, %c[%i, %j] : memref<5x7xf32>
      affine.for %k = 0 to 6 {
        %x = affine.load %a[%i, %k] : memref<?x6xf32>
        %y = affine.load %b[%k, %j] : memref<6x7xf32>
        %z = affine.load %c[%i, %j] : memref<5x7xf32>
        %p = arith.mulf %x, %y : f32
        %s = arith.addf %z, %p : f32
        affine.store %s, %c[%i, %j] : memref<5x7xf32>
      }
    }
  }
  return
}

// Even and odd elements never meet, so only the last store depends on another.
// CHECK-LABEL: loopy.kernel @test_independent_nest attributes
// CHECK: %s0 = loopy.instruction within(%i0) {
// CHECK: %s1 = loopy.instruction within(%i0) {
// CHECK: %s2 = loopy.instruction within(%i0) after(%s1) {
func.func @test_independent(%x: memref<12xi32>, %y: memref<5xi32>, %v: i32 {test.value = 9}) {
  affine.for %i = 0 to 5 {
    affine.store %v, %x[2 * %i] : memref<12xi32>
    %k = arith.index_cast %i : index to i32
    affine.store %k, %x[2 * %i + 1] : memref<12xi32>
    %next = affine.load %x[2 * %i + 3] : memref<12xi32>
    affine.store %next, %y[%i] : memref<5xi32>
  }
  return
}

func.func @test_lu(%a: memref<?x?xf64> {test.shape = [6, 6]}, %n: index {test.value = 6}) {
  affine.for %k = 0 to %n {
    %pivot = affine.load %a[%k, %k] : memref<?x?xf64>
    affine.for %i = affine_map<(k) -> (k + 1)>(%k) to %n {
      %x = affine.load %a[%i, %k] : memref<?x?xf64>
      %factor = arith.divf %x, %pivot : f64
      affine.store %factor, %a[%i, %k] : memref<?x?xf64>
      affine.for %j = affine_map<(k) -> (k + 1)>(%k) to %n {
        %u = affine.load %a[%k, %j] : memref<?x?xf64>
        %old = affine.load %a[%i, %j] : memref<?x?xf64>
        %p = arith.mulf %factor, %u : f64
        %new = arith.subf %old, %p : f64
        affine.store %new, %a[%i, %j] : memref<?x?xf64>
      }
    }
  }
  return
}

func.func @test_stencil(%x: memref<10xf32>, %y: memref<10xf32>) {
  affine.for %t = 0 to 3 {
    affine.parallel (%i) = (1) to (9) {
      %l = affine.load %x[%i - 1] : memref<10xf32>
      %r = affine.load %x[%i + 1] : memref<10xf32>
      %s = arith.addf %l, %r : f32
      affine.store %s, %y[%i] : memref<10xf32>
    }
    affine.for %i = 1 to 9 {
      %v = affine.load %y[9 - %i] : memref<10xf32>
      affine.store %v, %x[%i] : memref<10xf32>
    }
  }
  return
}

// The second load is used after the first store.
func.func @test_swap(%x: memref<9xf32>) {
  affine.for %i = 0 to 4 {
    %a = affine.load %x[%i] : memref<9xf32>
    %b = affine.load %x[8 - %i] : memref<9xf32>
    affine.store %a, %x[8 - %i] : memref<9xf32>
    affine.store %b, %x[%i] : memref<9xf32>
  }
  return
}

// CHECK-LABEL: loopy.kernel @test_carried_nest attributes
func.func @test_carried(%a: memref<4x5xf32>, %y: memref<4xf32>, %out: memref<2xi64>, %n: index {test.value = 9}) {
  %one = arith.constant 1.0 : f32
  affine.for %i = 0 to 4 {
    %sum = affine.for %j = 0 to affine_map<(i) -> (i)>(%i) iter_args(%acc = %one) -> f32 {
      %x = affine.load %a[%i, %j] : memref<4x5xf32>
      %new = arith.addf %acc, %x : f32
      affine.yield %new : f32
    }
    affine.store %sum, %y[%i] : memref<4xf32>
  }
  %first = arith.constant 1 : i64
  %fibonacci:2 = affine.for %i = 0 to %n iter_args(%p = %first, %q = %n) -> (i64, index) {
    %r = arith.index_cast %p : i64 to index
    %s = arith.addi %r, %q : index
    %t = arith.index_cast %q : index to i64
    affine.yield %t, %s : i64, index
  }
  %last = arith.index_cast %fibonacci#1 : index to i64
  affine.store %fibonacci#0, %out[0] : memref<2xi64>
  affine.store %last, %out[1] : memref<2xi64>
  return
}

func.func @test_steps(%x: memref<40xi64>, %m: index {test.value = -3}, %n: index {test.value = 29}) {
  affine.for %i = max affine_map<()[m] -> (m + 5, 1)>()[%m] to %n step 8 {
    affine.for %j = affine_map<(i) -> (i)>(%i) to min affine_map<(i)[n] -> (i + 8, n)>(%i)[%n] step 3 {
      %k = affine.apply affine_map<(j)[m] -> ((j + m * 4) mod 5 + (j - 9) floordiv 4 + (j - 9) ceildiv 2)>(%j)[%m]
      %least = affine.min affine_map<(k) -> (k, 7)>(%k)
      %v = arith.index_cast %least : index to i64
      affine.store %v, %x[%j] : memref<40xi64>
    }
    affine.for %never = 3 to 3 {
      %v = arith.constant 7 : i64
      affine.store %v, %x[%never] : memref<40xi64>
    }
  }
  return
}

// The condition is read once, though the branch changes it.
func.func @test_branches(%x: memref<8xf32>, %y: memref<8xf32>, %bins: memref<8xi32>, %counts: memref<4xf32>) {
  %one = arith.constant 1.0 : f32
  %zero = arith.constant 0.0 : f32
  affine.for %i = 0 to 8 {
    %left = affine.if affine_set<(i) : (i - 1 >= 0, i mod 2 == 0)>(%i) -> f32 {
      %v = affine.load %y[%i - 1] : memref<8xf32>
      affine.yield %v : f32
    } else {
      affine.yield %one : f32
    }
    %v = affine.load %x[%i] : memref<8xf32>
    %large = arith.cmpf ogt, %v, %one : f32
    scf.if %large {
      affine.store %zero, %x[%i] : memref<8xf32>
      affine.store %left, %y[%i] : memref<8xf32>
    } else {
      %bin = affine.load %bins[%i] : memref<8xi32>
      %k = arith.index_cast %bin : i32 to index
      %old = memref.load %counts[%k] : memref<4xf32>
      %new = arith.addf %old, %left : f32
      memref.store %new, %counts[%k] : memref<4xf32>
    }
  }
  return
}

func.func @test_scratch(%a: memref<3x4xf32>) {
  affine.for %i = 0 to 3 {
    %row = memref.alloca() : memref<4xf32>
    affine.for %j = 0 to 4 {
      %v = affine.load %a[%i, %j] : memref<3x4xf32>
      affine.store %v, %row[3 - %j] : memref<4xf32>
    }
    affine.for %j = 0 to 4 {
      %v = affine.load %row[%j] : memref<4xf32>
      affine.store %v, %a[%i, %j] : memref<3x4xf32>
    }
  }
  return
}

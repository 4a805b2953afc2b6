// RUN: loopy-opt %s --convert-affine-to-loopy | FileCheck %s

func.func @shift(%x: memref<65xf32>, %y: memref<64xf32>) {
  affine.for %i = 0 to 64 {
    %0 = affine.load %x[%i + 1] : memref<65xf32>
    affine.store %0, %y[%i] : memref<64xf32>
  }
  return
}

// CHECK-DAG: loopy.kernel @shift
// CHECK-DAG: loopy.invoke @shift

// What conversion cannot see of a function's arguments is checked when it runs.
// RUN: loopy-opt %s --convert-linalg-to-loopy --lower-to-scf --expand-strided-metadata --lower-affine --arith-expand \
// RUN:   --convert-scf-to-cf --convert-to-llvm --reconcile-unrealized-casts -o %t
// RUN: mlir-runner %t -e columns --entry-point-result=f32 | FileCheck %s
// RUN: not --crash stdbuf -o0 mlir-runner %t -e shifted --entry-point-result=f32 | FileCheck %s --check-prefix=SHIFTED
// RUN: not --crash stdbuf -o0 mlir-runner %t -e short --entry-point-result=f32 | FileCheck %s --check-prefix=SHORT

!part = memref<?x?xf32, strided<[?, ?], offset: ?>>

func.func @convolve(%x: !part, %w: !part, %y: !part) {
  linalg.conv_2d ins(%x, %w : !part, !part) outs(%y : !part)
  return
}

// The image is the first columns of a matrix of ones, and the sums go to later ones.
func.func @try(%width: index, %first: index) -> f32 {
  %one = arith.constant 1.0 : f32
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %m = memref.alloca() : memref<3x8xf32>
  linalg.fill ins(%one : f32) outs(%m : memref<3x8xf32>)
  %all = memref.cast %m : memref<3x8xf32> to !part
  %x = memref.subview %all[0, 0] [%c3, %width] [1, 1] : !part to !part
  %w = memref.subview %all[0, 0] [%c2, %c2] [1, 1] : !part to !part
  %y = memref.subview %all[0, %first] [%c2, %c2] [1, 1] : !part to !part
  call @convolve(%x, %w, %y) : (!part, !part, !part) -> ()
  %v = memref.load %y[%c0, %c0] : !part
  return %v : f32
}

// CHECK: 5.0
func.func @columns() -> f32 {
  %c3 = arith.constant 3 : index
  %v = call @try(%c3, %c3) : (index, index) -> f32
  return %v : f32
}

// SHIFTED: cannot invoke 'convolve_conv_2d': the memrefs for 'a0' and 'a2' overlap
func.func @shifted() -> f32 {
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %v = call @try(%c3, %c2) : (index, index) -> f32
  return %v : f32
}

// SHORT: cannot invoke 'convolve_conv_2d': an assumption does not hold
func.func @short() -> f32 {
  %c2 = arith.constant 2 : index
  %v = call @try(%c2, %c2) : (index, index) -> f32
  return %v : f32
}

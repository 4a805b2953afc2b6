// The loops in one that stays are converted, and its variable is their argument.
// RUN: loopy-opt %s --convert-affine-to-loopy --verify-diagnostics -o %t.mlir
// RUN: FileCheck %s < %t.mlir
// RUN: loopy-opt %t.mlir --lower-to-scf -o %t.lowered.mlir
// RUN: %python %S/Inputs/compare.py %s %t.lowered.mlir

func.func private @between() {
  return
}

// CHECK-LABEL: func.func @test_rows
// CHECK: affine.for
// CHECK:   func.call @between
// CHECK:   loopy.invoke @test_rows_nest
func.func @test_rows(%a: memref<5x5xf32>) {
  // expected-remark @below {{kernels have no 'func.call'}}
  affine.for %i = 1 to 5 {
    // expected-note @below {{because of this}}
    func.call @between() : () -> ()
    affine.for %j = 0 to affine_map<(i) -> (i)>(%i) {
      %v = affine.load %a[%i - 1, %j] : memref<5x5xf32>
      affine.store %v, %a[%i, %j + 1] : memref<5x5xf32>
    }
  }
  return
}

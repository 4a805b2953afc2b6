// Memrefs in any layout reach a kernel. The values are those of the `linalg` ops in the comments.
// RUN: loopy-opt %s --lower-to-scf -o %t.mlir
// RUN: FileCheck %s --implicit-check-not=loopy. < %t.mlir
// RUN: sed -e '/^loopy.kernel/,/^}/d' -e '/ loopy.invoke/d' -e 's|// [S]AME: ||' %s > %t.expected.mlir
// RUN: %python %S/Inputs/compare.py %t.expected.mlir %t.mlir

!Strided = memref<3x4xf32, strided<[?, ?], offset: ?>>

loopy.kernel @copy {
  %n = loopy.variable scalar : i32
  %x = loopy.variable in : f32[3, %n]
  %y = loopy.variable out : f32[3, %n]
  %i = loopy.iname
  %j = loopy.iname
  loopy.domain (%i, %j) [%n] "[n] -> { [i, j] : 0 <= i < 3 and 0 <= j < n }"
  loopy.assume [%n] "[n] -> { : n mod 2 = 0 }"
  %move = loopy.instruction within(%i, %j) {
    %v = loopy.load %x[%i, %j] : f32
    loopy.store %v, %y[%i, %j] : f32
  }
}

loopy.kernel @from_columns {
  %x = loopy.variable in : f32[3, 4] axes [N0, N1]
  %y = loopy.variable out : f32[3, 4]
  %i = loopy.iname
  %j = loopy.iname
  loopy.domain (%i, %j) "{ [i, j] : 0 <= i < 3 and 0 <= j < 4 }"
  %move = loopy.instruction within(%i, %j) {
    %v = loopy.load %x[%i, %j] : f32
    loopy.store %v, %y[%i, %j] : f32
  }
}

// CHECK-LABEL: func.func @test_direct
// CHECK-NOT: {{memref.alloc|cf.assert|scf.if}}
// CHECK: call @copy
func.func @test_direct(%x: memref<3x4xf32>, %y: memref<3x4xf32>) {
  %n = arith.constant 4 : i32
  loopy.invoke @copy(%n, %x, %y) : i32, memref<3x4xf32>, memref<3x4xf32>
  // SAME: linalg.copy ins(%x : memref<3x4xf32>) outs(%y : memref<3x4xf32>)
  return
}

// CHECK-LABEL: func.func @test_own_layout
// CHECK-NOT: memref.alloc
// CHECK: call @from_columns
// CHECK: memref.alloc
// CHECK: call @from_columns
// CHECK: memref.dealloc
func.func @test_own_layout(%t: memref<4x3xf32>, %y: memref<3x4xf32>, %z: memref<3x4xf32>) {
  %x = memref.transpose %t (i, j) -> (j, i) : memref<4x3xf32> to memref<3x4xf32, strided<[1, 3]>>
  loopy.invoke @from_columns(%x, %y) : memref<3x4xf32, strided<[1, 3]>>, memref<3x4xf32>
  loopy.invoke @from_columns(%y, %z) : memref<3x4xf32>, memref<3x4xf32>
  // SAME: linalg.copy ins(%x : memref<3x4xf32, strided<[1, 3]>>) outs(%y : memref<3x4xf32>)
  // SAME: linalg.copy ins(%y : memref<3x4xf32>) outs(%z : memref<3x4xf32>)
  return
}

// CHECK-LABEL: func.func @test_decided_when_run
// CHECK: cf.assert {{.*}}, "cannot invoke 'copy': an assumption does not hold"
// CHECK: cf.assert {{.*}}, "cannot invoke 'copy': the memref for 'x' is too short along axis 1"
// CHECK: scf.if
func.func @test_decided_when_run(%a: memref<3x4xf32>, %b: memref<7x9xf32>, %n: i32 {test.value = 4}) {
  %x = memref.cast %a : memref<3x4xf32> to !Strided
  %part = memref.subview %b[1, 2] [3, 4] [2, 2] : memref<7x9xf32> to memref<3x4xf32, strided<[18, 2], offset: 11>>
  %y = memref.cast %part : memref<3x4xf32, strided<[18, 2], offset: 11>> to !Strided
  loopy.invoke @copy(%n, %x, %y) : i32, !Strided, !Strided
  // SAME: linalg.copy ins(%x : !Strided) outs(%y : !Strided)
  return
}

func.func @test_corner(%x: memref<3x4xf32>, %b: memref<?x?xf32> {test.shape = [5, 6]}) {
  %n = arith.constant 4 : i32
  loopy.invoke @copy(%n, %x, %b) : i32, memref<3x4xf32>, memref<?x?xf32>
  // SAME: %y = memref.subview %b[0, 0] [3, 4] [1, 1] : memref<?x?xf32> to memref<3x4xf32, strided<[?, 1]>>
  // SAME: linalg.copy ins(%x : memref<3x4xf32>) outs(%y : memref<3x4xf32, strided<[?, 1]>>)
  return
}

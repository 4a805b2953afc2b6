// Transforming and lowering a kernel leaves the ops around it as they are, though they could be folded or lowered.
// DEFINE: %{check} = loopy-opt %s --allow-unregistered-dialect --fold-constants \
// DEFINE:   --split-iname="iname=i inner-length=4 outer-tag=g.0 inner-tag=l.0"
// RUN: %{check} --lower-to-openmp | FileCheck %s
// RUN: %{check} --lower-to-gpu | FileCheck %s
// RUN: %{check} --lower-to-nvvm | FileCheck %s
// RUN: %{check} --lower-to-spirv | FileCheck %s

// CHECK:      "other.thing"() {value = 3 : i32}
// CHECK-NEXT: func.func @foreign(%[[X:.*]]: memref<8xindex>, %[[N:.*]]: index) {
// CHECK-NEXT:   %[[ZERO:.*]] = arith.constant 0 : index
// CHECK-NEXT:   %[[SAME:.*]] = arith.addi %[[N]], %[[ZERO]]
// CHECK-NEXT:   scf.parallel
// CHECK-NEXT:     memref.store %[[SAME]], %[[X]]
"other.thing"() {value = 3 : i32} : () -> ()
func.func @foreign(%x: memref<8xindex>, %n: index) {
  %zero = arith.constant 0 : index
  %same = arith.addi %n, %zero : index
  scf.parallel (%i) = (%zero) to (%n) step (%n) {
    memref.store %same, %x[%i] : memref<8xindex>
  }
  return
}

// CHECK: func.func @clear(
loopy.kernel @clear {
  %x = loopy.variable out : f32[8]
  %i = loopy.iname
  loopy.domain (%i) "{ [i] : 0 <= i < 8 }"
  %write = loopy.instruction within(%i) {
    %zero = arith.constant 0.0 : f32
    loopy.store %zero, %x[%i] : f32
  }
}

// CHECK: func.func @caller(
// CHECK:   call @clear(
func.func @caller(%x: memref<8xf32>) {
  loopy.invoke @clear(%x) : memref<8xf32>
  return
}

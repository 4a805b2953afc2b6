// RUN: loopy-opt %s --convert-linalg-to-loopy | FileCheck %s

func.func @apply(%a: memref<?x?xf32>, %x: memref<?xf32>, %y: memref<?xf32>) {
  linalg.matvec ins(%a, %x : memref<?x?xf32>, memref<?xf32>) outs(%y : memref<?xf32>)
  return
}

// CHECK-DAG: loopy.kernel @apply
// CHECK-DAG: loopy.invoke @apply

// Converted ops, plain and transformed, give what upstream's lowering gives.
// RUN: loopy-opt %s --convert-linalg-to-loopy=chains=false --verify-diagnostics -o %t.mlir
// RUN: FileCheck %s --implicit-check-not=linalg. < %t.mlir
// RUN: loopy-opt %t.mlir --lower-to-scf -o %t.plain.mlir
// RUN: loopy-opt %t.mlir --canonicalize --cse \
// RUN:   --split-iname="kernel=test_matmul_matmul iname=i0 inner-length=4 outer-tag=g.0 inner-tag=l.0" \
// RUN:   --split-iname="kernel=test_matmul_matmul iname=i2 inner-length=2" \
// RUN:   --add-prefetch="kernel=test_matmul_matmul var-name=a0 sweep-inames=i2_inner \
// RUN:     fetch-outer-inames=i0_outer,i0_inner,i1,i2_outer" \
// RUN:   --split-iname="kernel=test_strided_add iname=i1 inner-length=2 outer-tag=g.0 inner-tag=unr" \
// RUN:   --lower-to-scf -o %t.tiled.mlir
// RUN: loopy-opt %s --convert-linalg-to-loopy --verify-diagnostics --auto-schedule=target=cpu --lower-to-scf -o %t.chains.mlir
// RUN: %python %S/Inputs/compare.py %s %t.plain.mlir %t.tiled.mlir %t.chains.mlir

#same = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#line = affine_map<(i) -> (i)>

// CHECK-LABEL: loopy.kernel @test_matmul_matmul attributes {sym_visibility = "private"}
// CHECK:   %a0 = loopy.variable in : f32[%arg0_dim0, %arg0_dim1]
// CHECK:   %a1 = loopy.variable in : f32[%arg0_dim1, %arg1_dim1]
// CHECK:   %a2 = loopy.variable inout : f32[%arg0_dim0, %arg1_dim1]
// CHECK:   loopy.instruction within(%i0, %i1)
// CHECK:     loopy.reduce sum over(%i2)
// CHECK: loopy.invoke @test_matmul_matmul
func.func @test_matmul(%a: memref<?x?xf32> {test.shape = [9, 5]}, %b: memref<?x?xf32> {test.shape = [5, 7]},
                       %c: memref<?x?xf32> {test.shape = [9, 7]}) {
  linalg.matmul ins(%a, %b : memref<?x?xf32>, memref<?x?xf32>) outs(%c : memref<?x?xf32>)
  return
}

func.func @test_empty_reduction(%a: memref<?x?xf32> {test.shape = [3, 0]}, %x: memref<?xf32> {test.shape = [0]},
                                %y: memref<3xf32>) {
  linalg.matvec ins(%a, %x : memref<?x?xf32>, memref<?xf32>) outs(%y : memref<3xf32>)
  return
}

func.func @test_named(%a: memref<2x3x4xi8>, %b: memref<2x4x5xi8>, %c: memref<2x3x5xi32>, %t: memref<5x2x3xi32>,
                      %r: memref<3xi32>, %w: memref<3x6xi32>, %d: memref<i32>, %v: i32 {test.value = 2}) {
  linalg.fill ins(%v : i32) outs(%c : memref<2x3x5xi32>)
  linalg.batch_matmul ins(%a, %b : memref<2x3x4xi8>, memref<2x4x5xi8>) outs(%c : memref<2x3x5xi32>)
  linalg.transpose ins(%c : memref<2x3x5xi32>) outs(%t : memref<5x2x3xi32>) permutation = [2, 0, 1]
  linalg.reduce { arith.maxsi } ins(%c : memref<2x3x5xi32>) outs(%r : memref<3xi32>) dimensions = [0, 2]
  linalg.broadcast ins(%r : memref<3xi32>) outs(%w : memref<3x6xi32>) dimensions = [1]
  linalg.dot ins(%r, %r : memref<3xi32>, memref<3xi32>) outs(%d : memref<i32>)
  linalg.map { arith.muli } ins(%d, %d : memref<i32>, memref<i32>) outs(%d : memref<i32>)
  return
}

// The call checks that the image is large enough.
// CHECK-LABEL: loopy.kernel @test_windows_conv_2d_nhwc_hwcf attributes
// CHECK: loopy.assume
func.func @test_windows(%x: memref<?x?x?x?xf32> {test.shape = [2, 9, 8, 3]},
                        %w: memref<?x?x?x?xf32> {test.shape = [3, 2, 3, 2]},
                        %y: memref<?x?x?x?xf32> {test.shape = [2, 4, 6, 2]}, %window: memref<2x2xf32>,
                        %z: memref<2x3x5x2xf32>) {
  linalg.conv_2d_nhwc_hwcf {strides = dense<[2, 1]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}
    ins(%x, %w : memref<?x?x?x?xf32>, memref<?x?x?x?xf32>) outs(%y : memref<?x?x?x?xf32>)
  linalg.pooling_nhwc_max ins(%y, %window : memref<?x?x?x?xf32>, memref<2x2xf32>) outs(%z : memref<2x3x5x2xf32>)
  return
}

// CHECK-LABEL: loopy.kernel @test_strided_add
// CHECK:   %a0 = loopy.variable in : f64[%arg0_dim0, %arg0_dim1]
// CHECK: func.func @test_strided
func.func @test_strided(%a: memref<?x?xf64> {test.shape = [6, 11]}, %b: memref<3x4xf64>, %c: memref<8x8xf64>,
                        %k: index {test.value = 2}) {
  %x = memref.subview %a[%k, 1] [3, 4] [1, 2] : memref<?x?xf64> to memref<3x4xf64, strided<[?, 2], offset: ?>>
  %y = memref.subview %c[1, 3] [3, 4] [2, 1] : memref<8x8xf64> to memref<3x4xf64, strided<[16, 1], offset: 11>>
  linalg.add ins(%x, %b : memref<3x4xf64, strided<[?, 2], offset: ?>>, memref<3x4xf64>)
    outs(%y : memref<3x4xf64, strided<[16, 1], offset: 11>>)
  return
}

// CHECK-LABEL: loopy.kernel @test_argmax_generic
// CHECK: loopy.reduce commutative over(%i1) : f32, i64
func.func @test_argmax(%a: memref<4x6xf32>, %best: memref<4xf32>, %where: memref<4xi64>) {
  linalg.generic {indexing_maps = [#same, #row, #row], iterator_types = ["parallel", "reduction"]}
    ins(%a : memref<4x6xf32>) outs(%best, %where : memref<4xf32>, memref<4xi64>) {
  ^bb0(%x: f32, %old: f32, %oldPlace: i64):
    %j = linalg.index 1 : index
    %place = arith.index_cast %j : index to i64
    %wins = arith.cmpf ogt, %x, %old : f32
    %new = arith.select %wins, %x, %old : f32
    %newPlace = arith.select %wins, %place, %oldPlace : i64
    linalg.yield %new, %newPlace : f32, i64
  }
  return
}

func.func @test_gather(%rows: memref<7xi32>, %table: memref<?xf32> {test.shape = [3]}, %y: memref<7xf32>,
                       %scale: f32 {test.value = 2.5}) {
  %zero = arith.constant 0 : index
  %size = memref.dim %table, %zero : memref<?xf32>
  linalg.generic {indexing_maps = [#line, #line], iterator_types = ["parallel"]}
    ins(%rows : memref<7xi32>) outs(%y : memref<7xf32>) {
  ^bb0(%row: i32, %old: f32):
    %k = arith.index_cast %row : i32 to index
    %inside = arith.cmpi slt, %k, %size : index
    %value = scf.if %inside -> f32 {
      %x = memref.load %table[%k] : memref<?xf32>
      %e = math.exp %x : f32
      %scaled = arith.mulf %e, %scale : f32
      scf.yield %scaled : f32
    } else {
      scf.yield %scale : f32
    }
    linalg.yield %value : f32
  }
  return
}

func.func @test_complex_and_bool(%z: memref<3x4xcomplex<f32>>, %x: memref<4xcomplex<f32>>,
                                 %y: memref<3xcomplex<f32>>, %flags: memref<5x2xi1>, %all: memref<5xi1>) {
  linalg.matvec ins(%z, %x : memref<3x4xcomplex<f32>>, memref<4xcomplex<f32>>) outs(%y : memref<3xcomplex<f32>>)
  linalg.reduce { arith.ori } ins(%flags : memref<5x2xi1>) outs(%all : memref<5xi1>) dimensions = [1]
  return
}

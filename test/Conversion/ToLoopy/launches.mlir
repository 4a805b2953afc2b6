// Each launch of a function gets what it would as a kernel of its own: padded tiles, asynchronous copies of what an
// earlier launch wrote, and its bound on registers.
// RUN: loopy-compile %s --convert-linalg-to-loopy --emit=ptx --chip=sm_90 | FileCheck %s
// RUN: loopy-opt %s --convert-linalg-to-loopy --auto-schedule=chip=sm_90 | FileCheck %s --check-prefix=TILES

// CHECK-LABEL: .entry twice_launch1(
// CHECK-NOT:   .entry
// CHECK:       .minnctapersm 2
// CHECK-NOT:   .entry
// A row of the tile has 68 floats, so 16 rows take 4352 bytes.
// CHECK:       cp.async.ca.shared.global [%rd{{[0-9]+}}+4352]

// 192 tiles of 128 rows would leave most multiprocessors half idle.
// TILES: %t0_tile = loopy.variable temp local : f32[2, 64, 32]

!x = tensor<4096x768xf32>
!w = tensor<768x768xf32>

func.func @twice(%x: !x, %w: !w) -> !x {
  %zeros = arith.constant dense<0.0> : !x
  %once = linalg.matmul ins(%x, %w : !x, !w) outs(%zeros : !x) -> !x
  %twice = linalg.matmul ins(%once, %w : !x, !w) outs(%zeros : !x) -> !x
  return %twice : !x
}

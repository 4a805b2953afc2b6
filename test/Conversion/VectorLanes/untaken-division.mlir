// A division in a branch that no lane takes does not run, even if its divisor is the same in all lanes.

// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: %python -c "import numpy; numpy.save('x.npy', numpy.ones(64))"
// RUN: loopy-run %s --arg arg0=x.npy --arg arg1=0 | FileCheck %s
// RUN: loopy-compile %s --emit=llvm | FileCheck %s --check-prefix=LANES
// CHECK: [2, 2, 2, ..., 2, 2, 2]
// LANES: @llvm.sqrt.v

func.func @untaken(%x: memref<?xf64>, %m: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %one = arith.constant 1 : i32
  %seven = arith.constant 7 : i32
  scf.for %i = %c0 to %c64 step %c1 {
    %old = memref.load %x[%i] : memref<?xf64>
    %root = math.sqrt %old : f64
    %whole = arith.fptosi %root : f64 to i32
    %isLess = arith.cmpi slt, %whole, %m : i32
    %term = scf.if %isLess -> i32 {
      %rest = arith.remsi %seven, %m : i32
      scf.yield %rest : i32
    } else {
      scf.yield %one : i32
    }
    %real = arith.sitofp %term : i32 to f64
    %new = arith.addf %root, %real : f64
    memref.store %new, %x[%i] : memref<?xf64>
  } {loopy.local_axis}
  return
}

// Functions in the lowered form compile for the CPU as they are.

// RUN: loopy-compile %s -o %t.so
// RUN: loopy-run %t.so --random --kernel grid --arg n=3 --threads 2 > %t.out
// RUN: loopy-run %t.so --random --kernel atomics --arg n=1000 --threads 2 >> %t.out
// RUN: loopy-run %t.so --random --kernel erf --arg x=0.5 --arg p=5 >> %t.out
// RUN: loopy-run %t.so --random --kernel short_floats --arg x=0.3 --arg y=1 >> %t.out
// RUN: loopy-run %s --convert-scf-to-openmp --random --kernel grid --arg n=3 >> %t.out
// RUN: FileCheck %s < %t.out

// CHECK:      out: int64[12] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]
// CHECK-NEXT: out: float64[3] = [1001, 2.716924, -999]
// CHECK-NEXT: out: float64[5] = [0.5204999, 1e-20, 0.7071068, 0.03125, 243]
// CHECK-NEXT: brain: bfloat16[1] = [1.296875]
// CHECK-NEXT: half: float16[1] = [0.3000488]
// CHECK-NEXT: out: int64[12] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]

func.func @grid(%out: memref<12xi64> loc("out"), %n: index loc("n")) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %c5 = arith.constant 5 : index
  %scratch = memref.alloc(%n) : memref<?xindex>
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    memref.store %i, %scratch[%i] : memref<?xindex>
  }
  scf.parallel (%i, %j, %k) = (%c0, %c1, %c0) to (%n, %c5, %c2) step (%c1, %c2, %c1) {
    %row = memref.load %scratch[%i] : memref<?xindex>
    %start = arith.muli %row, %c4 : index
    %column = arith.addi %j, %k : index
    %number = arith.addi %start, %column : index
    %at = arith.subi %number, %c1 : index
    %value = arith.index_cast %number : index to i64
    memref.store %value, %out[%at] : memref<12xi64>
  }
  memref.dealloc %scratch : memref<?xindex>
  return
}

func.func @atomics(%out: memref<3xf64> loc("out"), %n: index loc("n")) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %one = arith.constant 1.0 : f64
  %factor = arith.constant 1.001 : f64
  memref.store %one, %out[%c0] : memref<3xf64>
  memref.store %one, %out[%c1] : memref<3xf64>
  memref.store %one, %out[%c2] : memref<3xf64>
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    %sum = memref.atomic_rmw addf %one, %out[%c0] : (f64, memref<3xf64>) -> f64
    %product = memref.atomic_rmw mulf %factor, %out[%c1] : (f64, memref<3xf64>) -> f64
    %difference = memref.generic_atomic_rmw %out[%c2] : memref<3xf64> {
    ^bb0(%old: f64):
      %new = arith.subf %old, %one : f64
      memref.atomic_yield %new : f64
    }
  }
  return
}

// The kernel has the name of a function that it calls through LLVM.
func.func private @hypot(f64, f64) -> f64
func.func @erf(%out: memref<5xf64> loc("out"), %x: f64 loc("x"), %p: i64 loc("p")) {
  %c0 = arith.constant 0 : index
  %tiny = arith.constant 1.0e-20 : f64
  %three = arith.constant 3 : i64
  %erf = math.erf %x : f64
  %expm1 = math.expm1 %tiny : f64
  %hypot = func.call @hypot(%x, %x) : (f64, f64) -> f64
  %fpowi = math.fpowi %x, %p : f64, i64
  %power = math.ipowi %three, %p : i64
  %ipowi = arith.sitofp %power : i64 to f64
  %all = vector.from_elements %erf, %expm1, %hypot, %fpowi, %ipowi : vector<5xf64>
  vector.store %all, %out[%c0] : memref<5xf64>, vector<5xf64>
  return
}

func.func @short_floats(%brain: memref<1xbf16> loc("brain"), %half: memref<1xf16> loc("half"),
                        %x: f64 loc("x"), %y: bf16 loc("y")) {
  %c0 = arith.constant 0 : index
  %b = arith.truncf %x : f64 to bf16
  %sum = arith.addf %b, %y : bf16
  memref.store %sum, %brain[%c0] : memref<1xbf16>
  %h = arith.truncf %x : f64 to f16
  memref.store %h, %half[%c0] : memref<1xf16>
  return
}

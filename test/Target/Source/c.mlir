// RUN: loopy-compile %s --emit=c -o %t.c
// RUN: FileCheck %s < %t.c
// RUN: %if gcc %{ gcc -std=c99 -Wall -Werror -fsyntax-only %t.c %}

// CHECK-LABEL: int expressions(const int32_t *restrict a, uint32_t *restrict b, float *restrict y, int32_t n) {
// CHECK-NEXT:    for (int64_t row = 0; row < n; ++row) {
// CHECK-NEXT:      b[row] = a[row * n - 1] * 3u - (b[row] + n);
// CHECK-NEXT:      const float half_ = (y[row] - 0.1f) / -INFINITY;
// CHECK-NEXT:      y[loopy_floor_div_i64(row, n)] = row > 0 ? y[row - 1] : sqrtf(half_);
// CHECK-NEXT:    }
// CHECK-NEXT:    return 0;
func.func @expressions(%a: memref<?xi32> loc("a"), %b: memref<?xi32> {loopy.unsigned} loc("b"),
                       %y: memref<?xf32> loc("y"), %n32: i32 loc("n")) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %back = arith.constant -1 : index
  %three = arith.constant 3 : i32
  %tenth = arith.constant 0.1 : f32
  %low = arith.constant 0xFF800000 : f32
  %n = arith.index_cast %n32 : i32 to index
  "scf.for"(%c0, %n, %c1) ({
  ^body(%row: index loc("row")):
    %start = arith.muli %row, %n : index
    %last = arith.addi %start, %back : index
    %0 = memref.load %a[%last] : memref<?xi32>
    %1 = arith.muli %0, %three : i32
    %2 = memref.load %b[%row] : memref<?xi32>
    %3 = arith.addi %2, %n32 : i32
    %4 = arith.subi %1, %3 : i32
    memref.store %4, %b[%row] : memref<?xi32>
    %5 = memref.load %y[%row] : memref<?xf32>
    %6 = arith.subf %5, %tenth : f32
    %half = arith.divf %6, %low : f32 loc("half")
    %inside = arith.cmpi sgt, %row, %c0 : index
    %7 = scf.if %inside -> f32 {
      %before = arith.subi %row, %c1 : index
      %8 = memref.load %y[%before] : memref<?xf32>
      scf.yield %8 : f32
    } else {
      %9 = math.sqrt %half : f32
      scf.yield %9 : f32
    }
    %place = arith.floordivsi %row, %n : index
    memref.store %7, %y[%place] : memref<?xf32>
    scf.yield
  }) : (index, index, index) -> ()
  return
}

// A load stays before a store that it precedes.
// CHECK-LABEL: int swap(
// CHECK-NEXT:    const float tmp = x[0];
// CHECK-NEXT:    x[0] = x[1];
// CHECK-NEXT:    x[1] = tmp;
func.func @swap(%x: memref<?xf32> loc("x")) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %first = memref.load %x[%c0] : memref<?xf32>
  %second = memref.load %x[%c1] : memref<?xf32>
  memref.store %second, %x[%c0] : memref<?xf32>
  memref.store %first, %x[%c1] : memref<?xf32>
  return
}

// So does a loop's bound, and loop variables change all at once.
// CHECK-LABEL: int fibonacci(
// CHECK:         const int64_t tmp = x[0];
// CHECK-NEXT:    for (int64_t i = 0; i < tmp; ++i) {
// CHECK-NEXT:      x[0] = acc;
// CHECK-NEXT:      const int64_t next_acc = acc_1;
// CHECK-NEXT:      const int64_t next_acc_1 = (uint64_t)acc + acc_1;
// CHECK-NEXT:      acc = next_acc;
// CHECK-NEXT:      acc_1 = next_acc_1;
func.func @fibonacci(%x: memref<?xi64> loc("x")) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %count = memref.load %x[%c0] : memref<?xi64>
  %0:2 = scf.for %i = %zero to %count step %one iter_args(%a = %zero, %b = %one) -> (i64, i64) : i64 {
    memref.store %a, %x[%c0] : memref<?xi64>
    %sum = arith.addi %a, %b : i64
    scf.yield %b, %sum : i64, i64
  }
  return
}

// CHECK-LABEL: int branches(
// CHECK-NEXT:    static const double table[2] = {0.30000000000000004, -1e-300};
// CHECK-NEXT:    if ((p & 1) != 0) {
// CHECK-NEXT:      double held = table[0];
// CHECK-NEXT:      x[0] = held;
// CHECK-NEXT:    } else if (!((q & 1) != 0)) {
// CHECK-NEXT:      const double tmp = x[1];
// CHECK-NEXT:      const double tmp_1 = x[0];
// CHECK-NEXT:      x[0] = tmp;
// CHECK-NEXT:      x[1] = tmp_1;
// CHECK-NEXT:    }
memref.global "private" constant @table : memref<2xf64> = dense<[0.30000000000000004, -1.0e-300]>
func.func @branches(%x: memref<?xf64> loc("x"), %p8: i8 loc("p"), %q8: i8 loc("q")) {
  %c0 = arith.constant 0 : index
  %true = arith.constant true
  %held = memref.alloca() : memref<1xf64> loc("held")
  %table = memref.get_global @table : memref<2xf64>
  %p = arith.trunci %p8 : i8 to i1
  scf.if %p {
    %0 = memref.load %table[%c0] : memref<2xf64>
    memref.store %0, %held[%c0] : memref<1xf64>
    %1 = memref.load %held[%c0] : memref<1xf64>
    memref.store %1, %x[%c0] : memref<?xf64>
  } else {
    %q = arith.trunci %q8 : i8 to i1
    %not = arith.xori %q, %true : i1
    scf.if %not {
      %pair = vector.load %x[%c0] : memref<?xf64>, vector<2xf64>
      %lanes:2 = vector.to_elements %pair : vector<2xf64>
      %turned = vector.from_elements %lanes#1, %lanes#0 : vector<2xf64>
      vector.store %turned, %x[%c0] : memref<?xf64>, vector<2xf64>
    }
  }
  return
}

// CHECK-LABEL: int main_(float *restrict int_1, float int_, float v_Bool, float v_INT_MAX, float exp_,
// CHECK-NEXT:      float x____exit_1__, float float4_, float v_loopy_min_i32, float x, float x_1) {
func.func @main(%0: memref<?xf32> loc("int"), %1: f32 loc("int_"), %2: f32 loc("_Bool"), %3: f32 loc("INT_MAX"),
                %4: f32 loc("exp"), %5: f32 loc("x) {\0Aexit(1);"), %6: f32 loc("float4"),
                %7: f32 loc("loopy_min_i32"), %8: f32 loc("x"), %9: f32 loc("x")) {
  %c0 = arith.constant 0 : index
  memref.store %1, %0[%c0] : memref<?xf32>
  return
}

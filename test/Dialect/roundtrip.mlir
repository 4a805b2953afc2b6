// RUN: loopy-opt %s | loopy-opt | FileCheck %s
// RUN: loopy-opt %s --emit-bytecode | loopy-opt | FileCheck %s
// RUN: loopy-opt %s --mlir-print-op-generic | loopy-opt | FileCheck %s

// CHECK-LABEL: loopy.kernel @matmul
loopy.kernel @matmul {
  // CHECK: %a = loopy.variable in : f32[%n, %m + 1] axes [N0, N1]
  %a = loopy.variable in : f32[%n, %m + 1] axes [N0, N1]
  // CHECK: %b = loopy.variable in : f32[?, %n * 2 - 1]
  %b = loopy.variable in : f32[?, 2 * %n - 1]
  %c = loopy.variable out : f32[%n, %n]
  %n = loopy.variable scalar : i32
  %m = loopy.variable scalar : ui32
  // CHECK: %tile = loopy.variable temp local : f32[16, 16] strides [17, 1] {base_storage = "pool"}
  %tile = loopy.variable temp local : f32[16, 16] strides [17, 1] {base_storage = "pool"}
  // CHECK: %w = loopy.variable const : i32[3] = dense<[1, 2, 1]> : tensor<3xi32>
  %w = loopy.variable const : i32[3] = dense<[1, 2, 1]> : tensor<3xi32>
  // CHECK: %i = loopy.iname g.0
  %i = loopy.iname g.0
  %j = loopy.iname
  // CHECK: %k = loopy.iname unr slabs [0, 1]
  %k = loopy.iname unr slabs [0, 1]
  // CHECK: loopy.domain (%i, %j) [%n] "[n] -> { [i, j] : 0 <= i < n and 0 <= j < n }"
  loopy.domain (%i, %j) [%n] "[n] -> { [i, j] : 0 <= i, j < n }"
  // CHECK: loopy.domain (%k) outer (%i) "[i] -> { [k] : 0 <= k <= i }"
  loopy.domain (%k) outer (%i) affine_set<(d0)[s0] : (d0 >= 0, s0 - d0 >= 0)>
  loopy.assume [%n] "[n] -> { : n >= 1 }"
  // CHECK: loopy.priority (%j, %k)
  loopy.priority (%j, %k)
  // CHECK: %left = loopy.rule (%{{.*}}: index) attributes {parameters = ["p"]}
  %left = loopy.rule (%p: index) {
    %x = loopy.load %a[%i, %p] : f32
    loopy.yield %x : f32
  }
  // CHECK: %product = loopy.instruction within(%i, %j) attributes {priority = 2 : i64} if {
  %product = loopy.instruction within(%i, %j) attributes {priority = 2} if {
    %below = arith.cmpi sle, %j, %i : index
    loopy.yield %below : i1
  } do {
    // CHECK: loopy.reduce sum over(%k) : f32
    %sum = loopy.reduce sum over(%k) : f32 {
      %x = loopy.apply %left(%k) : (index) -> f32
      %y = loopy.load %b[%k, %j] : f32
      %p = arith.mulf %x, %y : f32
      loopy.yield %p : f32
    }
    // CHECK: loopy.store %{{.*}}, %c[%i, %j] : f32
    loopy.store %sum, %c[%i, %j] : f32
  }
  // CHECK: loopy.instruction name "a" after(%product)
  %wait = loopy.instruction name "a" after(%product) {
    // CHECK-NEXT: loopy.barrier global
    loopy.barrier global
  }
}

// CHECK-LABEL: loopy.kernel function @wrap
loopy.kernel function @wrap {
  %x = loopy.variable inout : f32[4]
  %shift = loopy.variable scalar : i32
  %p = loopy.iname
  loopy.domain (%p) "{ [p] : 0 <= p < 4 }"
  %turn = loopy.instruction within(%p) {
    %by = loopy.load %shift : i32
    %four = arith.constant 4 : i32
    // CHECK: loopy.mod %{{.*}}, %{{.*}} : i32
    %rest = loopy.mod %by, %four : i32
    %real = arith.sitofp %rest : i32 to f32
    %old = loopy.load %x[%p] : f32
    // CHECK: loopy.math "hypot"
    %new = loopy.math "hypot"(%old, %real) : (f32, f32) -> f32
    loopy.store %new, %x[%p] : f32
  }
}

// CHECK-LABEL: loopy.kernel @rows
loopy.kernel @rows {
  %a = loopy.variable inout : f32[3, 4]
  %share = loopy.variable temp private : f32
  %i = loopy.iname
  %j = loopy.iname
  loopy.domain (%i, %j) "{ [i, j] : 0 <= i < 3 and 0 <= j < 4 }"
  %each = loopy.instruction within(%i) {
    // CHECK: loopy.subarray %a[%i, %j] sweep(%j)
    %row = loopy.subarray %a[%i, %j] sweep(%j)
    %one = arith.constant 1 : i32
    // CHECK: loopy.call @wrap
    loopy.call @wrap(%row, %one) : !loopy.subarray, i32
  }
  %combine = loopy.instruction {
    %mine = loopy.load %share : f32
    // CHECK: loopy.group_reduce sum axes [0]
    %all = loopy.group_reduce sum axes [0] (%mine) : (f32) -> f32
    loopy.store %all, %share : f32
  }
  %prefix = loopy.instruction {
    %mine = loopy.load %share : f32
    // CHECK: loopy.group_scan sum axes [0]
    %all, %before = loopy.group_scan sum axes [0] (%mine) : (f32) -> (f32, f32)
    loopy.store %before, %share : f32
  }
  %walk = loopy.instruction within(%i) {
    %word = arith.constant 7 : i32
    // CHECK: loopy.random "philox2x32_f32"
    %r:4 = loopy.random "philox2x32_f32"(%word, %word, %word) : (i32, i32, i32) -> (f32, f32, i32, i32)
    // CHECK: loopy.scan exclusive sum along(%i)
    %position = loopy.scan exclusive sum along(%i) (%r#0) : f32
    loopy.store %position, %share : f32
  }
}

// CHECK-LABEL: loopy.kernel @ordered
loopy.kernel @ordered {
  %t = loopy.iname
  loopy.domain (%t) "{ [t] : 0 <= t < 3 }"
  %step = loopy.instruction within(%t) {
  }
  // CHECK: loopy.schedule
  loopy.schedule {
    loopy.launch {
      loopy.loop %t {
        // CHECK: loopy.run %step
        loopy.run %step
      }
    }
  }
}

func.func @host(%a: memref<3x4xf32>) {
  // CHECK: loopy.invoke @rows
  loopy.invoke @rows(%a) : memref<3x4xf32>
  return
}

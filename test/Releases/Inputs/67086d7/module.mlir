module {
  loopy.kernel function @scale {
    %v = loopy.variable in : f64[3]
    %w = loopy.variable out : f64[3]
    %q = loopy.iname
    loopy.domain (%q) "{ [q] : 0 <= q <= 2 }"
    %cst = arith.constant 2.000000e+00 : f64
    %insn = loopy.instruction within(%q) {
      %0 = loopy.load %v[%q] : f64
      %1 = arith.mulf %cst, %0 : f64
      loopy.store %1, %w[%q] : f64
    }
  }
  loopy.kernel @mix {
    %x = loopy.variable in : f64[%n]
    %z = loopy.variable out : f64[3]
    %n = loopy.variable scalar : i32
    %picked = loopy.variable out : f64[7]
    %y = loopy.variable out : f64[%n]
    %weights = loopy.variable const : i32[3] = dense<[1, -2, 3]> : tensor<3xi32>
    %i = loopy.iname
    %k_outer = loopy.iname
    %k_inner = loopy.iname unr
    %j = loopy.iname
    %a = loopy.iname
    %b = loopy.iname
    loopy.domain (%i, %k_outer, %k_inner) [%n] "[n] -> { [i, k_outer, k_inner] : i < n and k_inner >= 0 and -4k_outer <= k_inner <= 3 and k_inner <= i - 4k_outer }"
    loopy.domain (%j) "{ [j] : 0 <= j <= 6 and (j <= 2 or j >= 5) }"
    loopy.domain (%a, %b) "{ [a, b] : 0 <= a <= 2 and 0 <= b <= 2 }"
    loopy.priority (%i, %k_outer)
    loopy.assume [%n] "[n] -> {  : n >= 7 }"
    %c3 = arith.constant 3 : index
    %near = loopy.rule (%arg0: index) attributes {parameters = ["p"]} {
      %0 = loopy.load %x[%arg0] : f64
      %1 = loopy.mod %arg0, %c3 : index
      %2 = loopy.load %weights[%1] : i32
      %3 = arith.sitofp %2 : i32 to f64
      %4 = arith.mulf %0, %3 : f64
      loopy.yield %4 : f64
    }
    %c0_i32 = arith.constant 0 : i32
    %cst = arith.constant -1.000000e+00 : f64
    %sums = loopy.instruction within(%i) {
      %0 = loopy.reduce sum over(%k_outer, %k_inner) : f64 {
        %c4 = arith.constant 4 : index
        %1 = arith.muli %k_outer, %c4 : index
        %2 = arith.addi %k_inner, %1 : index
        %3 = loopy.apply %near(%2) : (index) -> f64
        loopy.yield %3 : f64
      }
      loopy.store %0, %y[%i] : f64
    }
    %insn = loopy.instruction within(%j) {
      %0 = arith.index_cast %j : index to i32
      %1 = arith.cmpi sgt, %0, %c0_i32 : i32
      %2 = scf.if %1 -> (f64) {
        %3 = loopy.load %x[%j] : f64
        scf.yield %3 : f64
      } else {
        scf.yield %cst : f64
      }
      loopy.store %2, %picked[%j] : f64
    }
    %insn_0 = loopy.instruction {
      %0 = loopy.subarray %x[%a] sweep(%a)
      %1 = loopy.subarray %z[%b] sweep(%b)
      loopy.call @scale(%0, %1) : !loopy.subarray, !loopy.subarray
    }
  }
  func.func private @host(%n: i32, %x: memref<?xf64>, %z: memref<3xf64>, %picked: memref<7xf64>, %y: memref<?xf64>) {
    loopy.invoke @mix(%x, %z, %n, %picked, %y) : memref<?xf64>, memref<3xf64>, i32, memref<7xf64>, memref<?xf64>
    return
  }
}

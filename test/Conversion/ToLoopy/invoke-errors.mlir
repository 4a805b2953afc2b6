// RUN: loopy-opt %s --lower-to-gpu --split-input-file --verify-diagnostics

loopy.kernel @k {
  %x = loopy.variable in : f32[4]
}
func.func @main(%x: memref<3xf32>) {
  // expected-error @below {{cannot invoke 'k': the memref for 'x' is too short along axis 0}}
  loopy.invoke @k(%x) : memref<3xf32>
  return
}

// -----
loopy.kernel @k {
  %n = loopy.variable scalar : i32
  loopy.assume [%n] "[n] -> { : n >= 4 }"
}
func.func @main() {
  %n = arith.constant 3 : i32
  // expected-error @below {{cannot invoke 'k': an assumption does not hold}}
  loopy.invoke @k(%n) : i32
  return
}

// -----
loopy.kernel @k {
  %x = loopy.variable out : f32[4]
  %i = loopy.iname g.0
  loopy.domain (%i) "{ [i] : 0 <= i < 4 }"
  %clear = loopy.instruction within(%i) {
    %zero = arith.constant 0.0 : f32
    loopy.store %zero, %x[%i] : f32
  }
}
func.func @main(%x: memref<4xf32, strided<[2]>>) {
  // expected-error @below {{cannot invoke 'k': the device memory for 'x' is not in the kernel's layout}}
  loopy.invoke @k(%x) : memref<4xf32, strided<[2]>>
  return
}

// -----
loopy.kernel @k {
  %x = loopy.variable out : f32[4] strides [2]
  %i = loopy.iname g.0
  loopy.domain (%i) "{ [i] : 0 <= i < 4 }"
  %clear = loopy.instruction within(%i) {
    %zero = arith.constant 0.0 : f32
    loopy.store %zero, %x[%i] : f32
  }
}
func.func @main() {
  %all = memref.alloca() : memref<8xf32>
  %x = memref.subview %all[0] [4] [2] : memref<8xf32> to memref<4xf32, strided<[2]>>
  // expected-error @below {{cannot invoke 'k': operand 0 is a strided view of memory that the host uses}}
  loopy.invoke @k(%x) : memref<4xf32, strided<[2]>>
  return
}

// -----
loopy.kernel @k {
  %x = loopy.variable out : f32[4]
}
func.func @main(%x: tensor<4xf32>) {
  // expected-error @below {{needs a result for each tensor that the kernel writes, and these last; see 'x'}}
  loopy.invoke @k(%x) : tensor<4xf32>
  return
}

// -----
loopy.kernel @k {
  %x = loopy.variable out : f32[4]
}
func.func @main(%x: memref<4xf32>) {
  // expected-error @below {{lists 'x' as read-only, but the kernel writes it}}
  loopy.invoke @k(%x) {read_only = array<i64: 0>} : memref<4xf32>
  return
}

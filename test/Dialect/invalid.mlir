// RUN: loopy-opt %s --split-input-file --verify-diagnostics

loopy.kernel @k {
  // expected-error @below {{needs a named result}}
  %0 = loopy.iname
}

// -----
loopy.kernel @k {
  // expected-error @below {{unknown tag 'g.x'}}
  %i = loopy.iname g.x
}

// -----
loopy.kernel @k {
  %i = loopy.iname
  // expected-error @below {{is no isl set}}
  loopy.domain (%i) "{ [i] : i < }"
}

// -----
loopy.kernel @k {
  %i = loopy.iname
  // expected-error @below {{expected an integer set}}
  loopy.domain (%i) 3
}

// -----
loopy.kernel @k {
  // expected-error @below {{expected scalar, in, out, inout, temp or const}}
  %x = loopy.variable input : f32
}

// -----
loopy.kernel @k {
  // expected-error @below {{expected N0, N1, ..., vec or sep}}
  %x = loopy.variable in : f32[2] axes [C]
}

// -----
loopy.kernel @k {
  // expected-error @below {{has the unsupported type 'i7'}}
  %x = loopy.variable in : i7[2]
}

// -----
loopy.kernel @k {
  // expected-error @below {{is a scalar and cannot have axes}}
  %x = loopy.variable scalar : i32[2]
}

// -----
loopy.kernel @k {
  // expected-error @below {{is no temporary and cannot have an address space}}
  %x = loopy.variable in local : i32[2]
}

// -----
loopy.kernel @k {
  // expected-error @below {{has a layout that does not fit its 1 axes}}
  %x = loopy.variable in : i32[2] strides [1, 2]
}

// -----
loopy.kernel @k {
  // expected-error @below {{may leave only the slowest axis of an argument without an extent}}
  %x = loopy.variable in : i32[?, 2] axes [N0, N1]
}

// -----
loopy.kernel @k {
  // expected-error @below {{has the negative extent -2}}
  %x = loopy.variable in : i32[-2]
}

// -----
loopy.kernel @k {
  %n = loopy.variable scalar : f32
  // expected-error @below {{parameter 'n' is no integer scalar argument}}
  %x = loopy.variable in : i32[%n]
}

// -----
loopy.kernel @k {
  // expected-error @below {{must have contents exactly if it is 'const'}}
  %x = loopy.variable const : i32[2]
}

// -----
loopy.kernel @k {
  // expected-error @below {{has contents of another shape or type}}
  %x = loopy.variable const : i32[2] = dense<1> : tensor<3xi32>
}

// -----
loopy.kernel @k {
  // expected-error @below {{needs two slab sizes that are not negative}}
  %i = loopy.iname slabs [1]
}

// -----
loopy.kernel @k {
  %i = loopy.iname
  // expected-error @below {{binds 1 inames and 0 parameters, but its set has 2 and 0}}
  loopy.domain (%i) "{ [i, j] }"
}

// -----
loopy.kernel @k {
  %n = loopy.variable scalar : i32
  // expected-error @below {{lists the parameter 'n' twice}}
  loopy.assume [%n, %n] "[a, b] -> { : a < b }"
}

// -----
loopy.kernel @k {
  %i = loopy.iname
  // expected-error @below {{lists the iname 'i' twice}}
  loopy.priority (%i, %i)
}

// -----
loopy.kernel @k {
  %zero = arith.constant 0 : index
  // expected-error @below {{expects inames, but got another index value}}
  loopy.priority (%zero)
}

// -----
loopy.kernel @k {
  // expected-error @below {{the iname 'i' is in no domain}}
  %i = loopy.iname
}

// -----
loopy.kernel @k {
  %i = loopy.iname
  loopy.domain (%i) "{ [i] }"
  // expected-error @below {{the iname 'i' is in two domains}}
  loopy.domain (%i) "{ [i] }"
}

// -----
loopy.kernel @k {
  // expected-note @below {{first used here}}
  %x = loopy.variable scalar : i32
  // expected-error @below {{the name 'x' is used twice}}
  %y = loopy.variable name "x" scalar : i32
}

// -----
loopy.kernel @k {
  // expected-error @below {{has an empty name}}
  %y = loopy.variable name "" scalar : i32
}

// -----
// expected-error @below {{has no check called 'style'}}
loopy.kernel @k unchecked ["style"] {
  %x = loopy.variable scalar : i32
}

// -----
loopy.kernel @k {
  %one = arith.constant 1 : i32
  // expected-error @below {{cannot stand here in a kernel}}
  %two = arith.addi %one, %one : i32
}

// -----
loopy.kernel @k {
  // expected-error @below {{dependencies form a cycle: 'hen' and 'egg'}}
  %hen = loopy.instruction after(%egg) {
    loopy.barrier local
  }
  %egg = loopy.instruction after(%hen) {
    loopy.barrier local
  }
}

// -----
loopy.kernel @k {
  // expected-error @below {{rules form a cycle: 'f'}}
  %f = loopy.rule () {
    %v = loopy.apply %f() : () -> f32
    loopy.yield %v : f32
  }
}

// -----
loopy.kernel @k {
  %f = loopy.rule (%p: f32) {
    loopy.yield %p : f32
  }
  %s = loopy.instruction {
    // expected-error @below {{has other types than the rule 'f'}}
    %v = loopy.apply %f() : () -> f32
  }
}

// -----
loopy.kernel @k {
  // expected-error @below {{must yield one value}}
  %f = loopy.rule (%p: f32) {
    loopy.yield %p, %p : f32, f32
  }
}

// -----
loopy.kernel @k {
  // expected-error @below {{must name each of its parameters}}
  %f = loopy.rule (%p: f32) attributes {parameters = []} {
    loopy.yield %p : f32
  }
}

// -----
loopy.kernel @k {
  %x = loopy.variable in : f32[2]
  %s = loopy.instruction {
    // expected-error @below {{gives 'x' 0 subscripts, not 1}}
    %v = loopy.load %x : f32
  }
}

// -----
loopy.kernel @k {
  %x = loopy.variable in : f32
  %s = loopy.instruction {
    // expected-error @below {{uses 'x' as 'f64', but it holds 'f32'}}
    %v = loopy.load %x : f64
  }
}

// -----
loopy.kernel @k {
  %x = loopy.variable in : f32
  %s = loopy.instruction {
    %v = loopy.load %x : f32
    // expected-error @below {{writes the read-only variable 'x'}}
    loopy.store %v, %x : f32
  }
}

// -----
loopy.kernel @k {
  %x = loopy.variable in : f32[2]
  %i = loopy.iname
  loopy.domain (%i) "{ [i] : 0 <= i < 2 }"
  %s = loopy.instruction {
    // expected-error @below {{instruction 's' uses the iname 'i', but is not within it}}
    %v = loopy.load %x[%i] : f32
  }
}

// -----
loopy.kernel @k {
  %i = loopy.iname
  loopy.domain (%i) "{ [i] : 0 <= i < 2 }"
  %s = loopy.instruction within(%i) {
    // expected-error @below {{instruction 's' reduces over 'i', which it is already within}}
    %v = loopy.reduce sum over(%i) : index {
      loopy.yield %i : index
    }
  }
}

// -----
loopy.kernel @k {
  %i = loopy.iname
  loopy.domain (%i) "{ [i] : 0 <= i < 2 }"
  %s = loopy.instruction {
    // expected-error @below {{must yield its result types}}
    %v = loopy.reduce sum over(%i) : f32 {
      loopy.yield %i : index
    }
  }
}

// -----
loopy.kernel @k {
  %i = loopy.iname
  loopy.domain (%i) "{ [i] : 0 <= i < 2 }"
  %s = loopy.instruction {
    // expected-error @below {{cannot compute 'any' on ('index')}}
    %v = loopy.reduce any over(%i) : index {
      loopy.yield %i : index
    }
  }
}

// -----
loopy.kernel @k {
  %one = arith.constant 1 : i32
  %s = loopy.instruction {
    // expected-error @below {{has operands that do not fit its results}}
    %v = loopy.group_reduce sum axes [0](%one) : (i32) -> f32
  }
}

// -----
loopy.kernel @k {
  %one = arith.constant 1 : i32
  %s = loopy.instruction {
    // expected-error @below {{needs local axes between 0 and 2}}
    %v = loopy.group_reduce sum axes [3](%one) : (i32) -> i32
  }
}

// -----
loopy.kernel @k {
  %yes = arith.constant true
  %s = loopy.instruction if {
    loopy.yield %yes : i1
  } do {
    // expected-error @below {{cannot have a predicate}}
    %v = loopy.group_reduce all axes [0](%yes) : (i1) -> i1
  }
}

// -----
loopy.kernel @k {
  %one = arith.constant 1 : i32
  // expected-error @below {{has a predicate that does not yield one i1}}
  %s = loopy.instruction if {
    loopy.yield %one : i32
  } do {
    loopy.barrier local
  }
}

// -----
loopy.kernel @k {
  %s = loopy.instruction {
    // expected-error @below {{cannot be part of an expression}}
    %m = memref.alloc() : memref<f32>
  }
}

// -----
loopy.kernel @k {
  %s = loopy.instruction {
    // expected-error @below {{has the unsupported type 'vector<2xi32>'}}
    %v = arith.constant dense<1> : vector<2xi32>
  }
}

// -----
loopy.kernel @k {
  %one = arith.constant 1 : i32
  %s = loopy.instruction {
    // expected-error @below {{cannot end the body of an instruction}}
    loopy.yield %one : i32
  }
}

// -----
loopy.kernel @k {
  // expected-error @below {{must hold stores, or end in one call or one barrier}}
  %s = loopy.instruction {
    loopy.barrier local
    loopy.barrier local
  }
}

// -----
loopy.kernel @k {
  %s = loopy.instruction {
    // expected-error @below {{names no function: @f}}
    loopy.call @f()
  }
}

// -----
loopy.kernel function @f {
  %x = loopy.variable scalar : i32
}
loopy.kernel @k {
  %s = loopy.instruction {
    // expected-error @below {{passes 0 arguments, but 'f' takes 1}}
    loopy.call @f()
  }
}

// -----
loopy.kernel function @f {
  %y = loopy.variable out : i32
}
loopy.kernel @k {
  %x = loopy.variable in : i32
  %s = loopy.instruction {
    %part = loopy.subarray %x sweep()
    // expected-error @below {{passes something that does not fit the argument 'y' of 'f'}}
    loopy.call @f(%part) : !loopy.subarray
  }
}

// -----
func.func @main() {
  // expected-error @below {{names no kernel: @k}}
  loopy.invoke @k()
  return
}

// -----
loopy.kernel @k {
  %x = loopy.variable in : i32[2]
}
func.func @main(%x: memref<2xf32>) {
  // expected-error @below {{passes 'memref<2xf32>' for the argument 'x'}}
  loopy.invoke @k(%x) : memref<2xf32>
  return
}

// -----
loopy.kernel @k {
  %a = loopy.instruction {
    loopy.barrier global
  }
  %b = loopy.instruction after(%a) {
    loopy.barrier global
  }
  loopy.schedule {
    // expected-error @below {{comes before its dependency 'a'}}
    loopy.run %b
    loopy.run %a
  }
}

// -----
loopy.kernel @k {
  %a = loopy.instruction {
    loopy.barrier global
  }
  loopy.schedule {
    loopy.run %a
    // expected-error @below {{must name an instruction that runs nowhere else}}
    loopy.run %a
  }
}

// -----
loopy.kernel @k {
  %i = loopy.iname
  loopy.domain (%i) "{ [i] : 0 <= i < 2 }"
  %a = loopy.instruction within(%i) {
    loopy.barrier global
  }
  loopy.schedule {
    // expected-error @below {{is not in exactly the sequential loops of 'a'}}
    loopy.run %a
  }
}

// -----
loopy.kernel @k {
  %a = loopy.instruction {
    loopy.barrier local
  }
  loopy.schedule {
    // expected-error @below {{must be in one launch, or in none if it is a global barrier}}
    loopy.run %a
  }
}

// -----
loopy.kernel @k {
  loopy.schedule {
    // expected-error @below {{has no place here in a schedule}}
    loopy.launch {
      loopy.barrier local
    }
  }
}

// -----
loopy.kernel @k {
  %a = loopy.instruction {
    loopy.barrier global
  }
  %b = loopy.instruction {
    loopy.barrier global
  }
  // expected-error @below {{leaves out 'b'}}
  loopy.schedule {
    loopy.run %a
  }
}

// -----
// The schedule is verified first, and must not trust the instruction.
loopy.kernel @k {
  loopy.schedule {
    loopy.launch {
      loopy.run %a
    }
  }
  // expected-error @below {{expected 2 regions}}
  %a = "loopy.instruction"() <{name = "a", operandSegmentSizes = array<i32: 0, 0, 0, 0>}> : () -> !loopy.instruction
}

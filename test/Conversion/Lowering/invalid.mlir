// RUN: loopy-opt %s --lower-to-scf --split-input-file --verify-diagnostics -o /dev/null

loopy.kernel @k {
  %z = loopy.variable inout : complex<f32>
  %s = loopy.instruction {
    %v = loopy.load %z : complex<f32>
    // expected-error @below {{'erf' is not supported on complex numbers}}
    %w = loopy.math "erf"(%v) : (complex<f32>) -> complex<f32>
    loopy.store %w, %z : complex<f32>
  }
}

// -----
loopy.kernel @k {
  %x = loopy.variable inout : i32
  %s = loopy.instruction {
    %v = loopy.load %x : i32
    // expected-error @below {{'arith.mului_extended' is not supported in a kernel}}
    %low, %high = arith.mului_extended %v, %v : i32
    loopy.store %high, %x : i32
  }
}

// -----
loopy.kernel @hypot {
  %x = loopy.variable inout : f64
  %s = loopy.instruction {
    %v = loopy.load %x : f64
    // expected-error @below {{cannot call the function 'hypot', because something else has its name}}
    %w = loopy.math "hypot"(%v, %v) : (f64, f64) -> f64
    loopy.store %w, %x : f64
  }
}

// -----
loopy.kernel @k {
  %z = loopy.variable inout : complex<f32>
  %i = loopy.iname g.0
  loopy.domain (%i) "{ [i] : 0 <= i < 4 }"
  %s = loopy.instruction within(%i) {
    %v = loopy.load %z : complex<f32>
    %w = complex.mul %v, %v : complex<f32>
    // expected-error @below {{an atomic update of a complex number can only add or subtract}}
    loopy.store %w, %z atomic update : complex<f32>
  }
}

// -----
loopy.kernel @k {
  %x = loopy.variable inout : i32
  %y = loopy.variable inout : i32
  %i = loopy.iname g.0
  loopy.domain (%i) "{ [i] : 0 <= i < 4 }"
  %s = loopy.instruction within(%i) {
    %v = loopy.load %x : i32
    // expected-error @below {{an atomic instruction can update only one element}}
    loopy.store %v, %x atomic update : i32
    loopy.store %v, %y atomic update : i32
  }
}

// -----
loopy.kernel @k unchecked ["races"] {
  %x = loopy.variable inout : i32
  %next = loopy.variable in : i32[4]
  %i = loopy.iname g.0
  loopy.domain (%i) "{ [i] : 0 <= i < 4 }"
  %s = loopy.instruction within(%i) {
    %v = loopy.load %x : i32
    %at = arith.index_cast %v : i32 to index
    %w = loopy.load %next[%at] : i32
    // expected-error @below {{this atomic update loads or calls depending on the old value}}
    loopy.store %w, %x atomic update : i32
  }
}

// -----
loopy.kernel @k {
  %y = loopy.variable out : f32
  %wide = loopy.variable temp : f64 {base_storage = "pool"}
  // expected-error @below {{'narrow' reads what a type of another width wrote to the base storage 'pool'}}
  %narrow = loopy.variable temp : f32 {base_storage = "pool"}
  %put = loopy.instruction {
    %one = arith.constant 1.0 : f64
    loopy.store %one, %wide : f64
  }
  %get = loopy.instruction after(%put) {
    %v = loopy.load %narrow : f32
    loopy.store %v, %y : f32
  }
}

// -----
loopy.kernel @k {
  %n = loopy.variable scalar : i32
  %y = loopy.variable out : i32
  // expected-error @below {{the table 'w' needs constant strides}}
  %w = loopy.variable const : i32[2] strides [%n] = dense<1> : tensor<2xi32>
  %get = loopy.instruction {
    %zero = arith.constant 0 : index
    %v = loopy.load %w[%zero] : i32
    loopy.store %v, %y : i32
  }
}

// -----
loopy.kernel @k {
  %y = loopy.variable out : i32
  %i = loopy.iname
  loopy.domain (%i) "{ [i] : 0 <= i < 4 }"
  %s = loopy.instruction {
    %one = arith.constant 1 : i32
    %v = loopy.reduce sum over(%i) : i32 {
      loopy.yield %one : i32
    }
    loopy.store %v, %y : i32
  }
  // expected-error @below {{a kernel with calls, reductions or 'l.auto' cannot have a schedule yet}}
  loopy.schedule {
    loopy.launch {
      loopy.run %s
    }
  }
}

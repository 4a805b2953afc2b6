// RUN: loopy-opt %s --lower-to-spirv --split-input-file --verify-diagnostics

gpu.module @shuffle {
  gpu.func @launch(%x: i32) kernel {
    // expected-error @below {{cannot lower 'gpu.shuffle' to SPIR-V}}
    %y, %valid = gpu.shuffle xor %x, %x, %x : i32
    gpu.return
  }
}

// -----

gpu.module @wide {
  // expected-error @below {{cannot lower 'gpu.func' to SPIR-V for the type 'i128'}}
  gpu.func @launch(%x: i128) kernel {
    gpu.return
  }
}

// -----

gpu.module @unknown {
  func.func private @zeta(f64) -> f64
  gpu.func @launch(%x: f64) kernel {
    // expected-error @below {{SPIR-V has no function 'zeta'}}
    %y = func.call @zeta(%x) : (f64) -> f64
    gpu.return
  }
}

// -----

gpu.module @reduction {
  gpu.func @launch(%x: f32) kernel {
    %lanes = vector.broadcast %x : f32 to vector<4xf32>
    // expected-error @below {{cannot lower 'vector.reduction' to SPIR-V for vectors}}
    %sum = vector.reduction <add>, %lanes : vector<4xf32> into f32
    gpu.return
  }
}

// -----

gpu.module @copy {
  gpu.func @launch(%x: memref<?xf32>, %y: memref<?xf32>) kernel {
    // expected-error @below {{cannot lower 'memref.copy' to SPIR-V}}
    memref.copy %x, %y : memref<?xf32> to memref<?xf32>
    gpu.return
  }
}

// -----

gpu.module @helper {
  // expected-error @below {{cannot lower 'gpu.func' to SPIR-V unless it is a kernel}}
  gpu.func @function() {
    gpu.return
  }
}

// -----

gpu.module @attribution {
  // expected-error @below {{with several blocks or private attributions}}
  gpu.func @launch() private(%own: memref<4xf32, #gpu.address_space<private>>) kernel {
    gpu.return
  }
}

// RUN: loopy-opt %s --split-input-file --verify-diagnostics

loopy.kernel @k {
  %i = loopy.iname
  loopy.domain (%i) "{[i]: 0 <= i < 4}"
  %insn = loopy.instruction {
    %x = arith.constant 1 : i32
    // expected-error @below {{scans along 'i', but is not within it}}
    %r = loopy.scan sum along(%i) (%x) : i32
  }
}

// -----

loopy.kernel @k {
  %i = loopy.iname
  loopy.domain (%i) "{[i]: 0 <= i < 4}"
  %insn = loopy.instruction {
    %x = arith.constant 1 : i32
    // expected-error @below {{must have a combiner and a neutral element exactly if}}
    %r = loopy.scan custom along() (%x) : i32
  }
}

// -----

loopy.kernel @k {
  %i = loopy.iname
  loopy.domain (%i) "{[i]: 0 <= i < 4}"
  %insn = loopy.instruction {
    %x = arith.constant 1 : i32
    // expected-error @below {{has a combiner or a neutral element that does not fit}}
    %r = loopy.scan custom along() (%x) : i32 with {
      loopy.yield %x : i32
    }, {
      loopy.yield %x : i32
    }
  }
}

// -----

loopy.kernel @k {
  %i = loopy.iname
  loopy.domain (%i) "{[i]: 0 <= i < 4}"
  %insn = loopy.instruction {
    %x = arith.constant 1 : i32
    // expected-error @below {{must give each value twice}}
    %r = loopy.group_scan sum axes [0] (%x) : (i32) -> i32
  }
}

// -----

loopy.kernel @k {
  %i = loopy.iname
  loopy.domain (%i) "{[i]: 0 <= i < 4}"
  %insn = loopy.instruction {
    %x = arith.constant 1 : i32
    // expected-error @below {{names no generator}}
    %r = loopy.random "dice"(%x) : (i32) -> i32
  }
}

// -----

loopy.kernel @k {
  %i = loopy.iname
  loopy.domain (%i) "{[i]: 0 <= i < 4}"
  %insn = loopy.instruction {
    %x = arith.constant 1 : i32
    // expected-error @below {{must have the type}}
    %r = loopy.random "philox2x32"(%x) : (i32) -> i32
  }
}

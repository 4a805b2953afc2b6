// What cannot be converted stays as it is, with a remark.
// RUN: loopy-opt %s --convert-linalg-to-loopy --convert-affine-to-loopy --verify-diagnostics -o %t
// RUN: loopy-opt %s | diff - %t

#line = affine_map<(i) -> (i)>
func.func private @log(index)

// expected-note @below {{because of this}}
func.func @structured(%t: tensor<4xi128>, %y: memref<4xf32>, %v: i128, %which: i1, %z: memref<4xf32>) {
  // expected-remark @below {{'linalg.fill' is not converted: kernels have no 'tensor<4xi128>'}}
  %r = linalg.fill ins(%v : i128) outs(%t : tensor<4xi128>) -> tensor<4xi128>
  // expected-remark @below {{kernels have no 'func.call'}}
  linalg.generic {indexing_maps = [#line], iterator_types = ["parallel"]} outs(%y : memref<4xf32>) {
  ^bb0(%old: f32):
    %i = linalg.index 0 : index
    // expected-note @below {{because of this}}
    func.call @log(%i) : (index) -> ()
    linalg.yield %old : f32
  }

  // expected-note @below {{because of this}}
  %either = arith.select %which, %y, %z : memref<4xf32>
  // expected-remark @below {{a memref that it writes may overlap another one}}
  linalg.copy ins(%y : memref<4xf32>) outs(%either : memref<4xf32>)
  return
}

func.func @nests(%x: memref<?xf32>, %y: memref<?xf32>, %n: index, %v: f32, %wide: memref<4xi128>, %which: i1) {
  // expected-remark @below {{'affine.for' is not converted: kernels have no 'func.call'}}
  affine.for %i = 0 to %n {
    // expected-note @below {{because of this}}
    func.call @log(%i) : (index) -> ()
  }
  // expected-remark @below {{a loop bound is not affine in the nest}}
  affine.for %i = 0 to affine_map<()[n] -> (n * n)>()[%n] {
    affine.store %v, %x[%i] : memref<?xf32>
  }
  // expected-remark @below {{an 'affine.parallel' has results}}
  %sum = affine.parallel (%i) = (0) to (%n) reduce ("addf") -> f32 {
    affine.yield %v : f32
  }
  // expected-remark @below {{kernels have no 'memref<4xi128>'}}
  affine.for %i = 0 to 4 {
    // expected-note @below {{because of this}}
    %w = affine.load %wide[%i] : memref<4xi128>
  }
  // expected-remark @below {{the arguments do not bound the size of a buffer}}
  affine.for %i = 0 to 4 {
    // expected-note @below {{because of this}}
    %scratch = memref.alloca(%i) : memref<?xf32>
  }
  // expected-remark @below {{it chooses between memrefs}}
  affine.for %i = 0 to 4 {
    // expected-note @below {{because of this}}
    %either = arith.select %which, %x, %y : memref<?xf32>
  }
  // expected-remark @below {{'arith.mulsi_extended' is not supported in a kernel}}
  affine.for %i = 0 to 4 {
    %k = arith.index_cast %i : index to i32
    // expected-note @below {{because of this}}
    %low, %high = arith.mulsi_extended %k, %k : i32
    %real = arith.sitofp %high : i32 to f32
    affine.store %real, %x[%i] : memref<?xf32>
  }
  return
}

// What cannot be converted stays as it is, with a remark.
// RUN: loopy-opt %s --convert-linalg-to-loopy --convert-affine-to-loopy --verify-diagnostics -o %t
// RUN: loopy-opt %s | diff - %t

#line = affine_map<(i) -> (i)>
memref.global @table : memref<4xf32>
func.func private @log(index)

func.func @structured(%t: tensor<4xf32>, %x: memref<8xf32>, %y: memref<4xf32>, %far: memref<4xf32, 3>, %v: f32,
                      %which: i1, %z: memref<4xf32>) {
  // expected-remark @below {{'linalg.fill' is not converted: kernels have no 'tensor<4xf32>'; bufferize first}}
  %r = linalg.fill ins(%v : f32) outs(%t : tensor<4xf32>) -> tensor<4xf32>
  // expected-remark @below {{kernels have no 'memref<4xf32, 3>'}}
  linalg.fill ins(%v : f32) outs(%far : memref<4xf32, 3>)
  // expected-remark @below {{it is no structured op}}
  linalg.softmax dimension(0) ins(%y : memref<4xf32>) outs(%z : memref<4xf32>)
  // expected-remark @below {{kernels have no 'func.call'}}
  linalg.generic {indexing_maps = [#line], iterator_types = ["parallel"]} outs(%y : memref<4xf32>) {
  ^bb0(%old: f32):
    %i = linalg.index 0 : index
    // expected-note @below {{because of this}}
    func.call @log(%i) : (index) -> ()
    linalg.yield %old : f32
  }

  %low = memref.subview %x[0] [4] [1] : memref<8xf32> to memref<4xf32, strided<[1]>>
  // expected-note @below {{because of this}}
  %high = memref.subview %x[1] [4] [1] : memref<8xf32> to memref<4xf32, strided<[1], offset: 1>>
  // expected-remark @below {{a memref that it writes may overlap another one}}
  linalg.copy ins(%low : memref<4xf32, strided<[1]>>) outs(%high : memref<4xf32, strided<[1], offset: 1>>)
  // expected-note @below {{because of this}}
  %either = arith.select %which, %y, %z : memref<4xf32>
  // expected-remark @below {{may overlap}}
  linalg.copy ins(%y : memref<4xf32>) outs(%either : memref<4xf32>)
  %once = memref.get_global @table : memref<4xf32>
  // expected-note @below {{because of this}}
  %again = memref.get_global @table : memref<4xf32>
  // expected-remark @below {{may overlap}}
  linalg.copy ins(%once : memref<4xf32>) outs(%again : memref<4xf32>)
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
  // expected-remark @below {{it allocates a memref of dynamic size}}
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

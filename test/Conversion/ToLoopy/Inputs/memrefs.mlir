#line = affine_map<(i) -> (i)>
!global = memref<?xf32, #gpu.address_space<global>>
memref.global "private" constant @taps : memref<3xf32> = dense<[0.25, 0.5, 0.25]>

func.func @blocks(%m: memref<4x8xf32>) {
  %left = memref.subview %m[0, 0] [4, 4] [1, 1] : memref<4x8xf32> to memref<4x4xf32, strided<[8, 1]>>
  %right = memref.subview %m[0, 4] [4, 4] [1, 1] : memref<4x8xf32> to memref<4x4xf32, strided<[8, 1], offset: 4>>
  linalg.matmul ins(%left, %left : memref<4x4xf32, strided<[8, 1]>>, memref<4x4xf32, strided<[8, 1]>>)
    outs(%right : memref<4x4xf32, strided<[8, 1], offset: 4>>)
  return
}

func.func @spaces(%x: !global, %y: !global) {
  %c0 = arith.constant 0 : index
  %n = memref.dim %x, %c0 : !global
  %scratch = memref.alloc(%n) : memref<?xf32, #gpu.address_space<workgroup>>
  linalg.mul ins(%x, %x : !global, !global) outs(%scratch : memref<?xf32, #gpu.address_space<workgroup>>)
  linalg.add ins(%x, %scratch : !global, memref<?xf32, #gpu.address_space<workgroup>>) outs(%y : !global)
  memref.dealloc %scratch : memref<?xf32, #gpu.address_space<workgroup>>
  return
}

func.func @histogram(%keys: memref<?xi32>, %counts: memref<4xi32>, %most: memref<4xi32>) {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1 : i32
  %n = memref.dim %keys, %c0 : memref<?xi32>
  scf.forall (%i) in (%n) {
    %key = memref.load %keys[%i] : memref<?xi32>
    %bin = arith.index_cast %key : i32 to index
    %place = arith.index_cast %i : index to i32
    %old = memref.atomic_rmw addi %one, %counts[%bin] : (i32, memref<4xi32>) -> i32
    %before = memref.atomic_rmw maxs %place, %most[%bin] : (i32, memref<4xi32>) -> i32
  }
  return
}

func.func @rows(%starts: memref<5xi32>, %values: memref<?xf32>, %sums: memref<4xf32>) {
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  scf.forall (%i) in (4) {
    %next = arith.addi %i, %c1 : index
    %a = memref.load %starts[%i] : memref<5xi32>
    %b = memref.load %starts[%next] : memref<5xi32>
    %first = arith.index_cast %a : i32 to index
    %end = arith.index_cast %b : i32 to index
    %sum = scf.for %k = %first to %end step %c1 iter_args(%total = %zero) -> f32 {
      %v = memref.load %values[%k] : memref<?xf32>
      %more = arith.addf %total, %v : f32
      scf.yield %more : f32
    }
    memref.store %sum, %sums[%i] : memref<4xf32>
  }
  return
}

func.func @swaps(%x: memref<200xf32>, %steps: index) -> memref<200xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %taps = memref.get_global @taps : memref<3xf32>
  %a = memref.alloc() : memref<200xf32>
  %b = memref.alloc() : memref<200xf32>
  memref.copy %x, %a : memref<200xf32> to memref<200xf32>
  memref.copy %x, %b : memref<200xf32> to memref<200xf32>
  %last:2 = scf.for %t = %c0 to %steps step %c1 iter_args(%old = %a, %new = %b) -> (memref<200xf32>, memref<200xf32>) {
    %inner = memref.subview %new[1] [198] [1] : memref<200xf32> to memref<198xf32, strided<[1], offset: 1>>
    linalg.fill ins(%zero : f32) outs(%inner : memref<198xf32, strided<[1], offset: 1>>)
    linalg.conv_1d ins(%old, %taps : memref<200xf32>, memref<3xf32>) outs(%inner : memref<198xf32, strided<[1], offset: 1>>)
    scf.yield %new, %old : memref<200xf32>, memref<200xf32>
  }
  memref.dealloc %last#1 : memref<200xf32>
  return %last#0 : memref<200xf32>
}

// The loop is the first to use the scratch memory and the output, and it carries what it fills them with.
func.func @fills(%y: memref<4xf32>, %z: memref<4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %one = arith.constant 1.0 : f32
  %before = memref.alloc() : memref<4xf32>
  %last = scf.for %i = %c0 to %c3 step %c1 iter_args(%v = %one) -> f32 {
    %later = arith.cmpi sgt, %i, %c0 : index
    scf.if %later {
      linalg.add ins(%z, %before : memref<4xf32>, memref<4xf32>) outs(%z : memref<4xf32>)
    }
    linalg.fill ins(%v : f32) outs(%before : memref<4xf32>)
    linalg.fill ins(%v : f32) outs(%y : memref<4xf32>)
    %twice = arith.addf %v, %v : f32
    scf.yield %twice : f32
  }
  memref.dealloc %before : memref<4xf32>
  return
}

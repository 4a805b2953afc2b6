// One kernel in the lowered form that uses each kind of memory.

!local = memref<8xf32, #gpu.address_space<workgroup>>
!bytes = memref<4xi8, #gpu.address_space<workgroup>>

module attributes {gpu.container_module} {
  gpu.module @all_device {
    memref.global "private" constant @small : memref<3xf32> = dense<[0.5, 1.5, 2.5]>
    memref.global "private" constant @large : memref<40000xi16> = dense<-3>
    func.func private @lgammaf(f32) -> f32

    gpu.func @all_launch0(%x: memref<?xf32>, %half: memref<?xf16>, %n: index)
        workgroup(%shared: !local) kernel attributes {known_block_size = array<i32: 8, 1, 1>} {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %c7 = arith.constant 7 : index
      %i = gpu.thread_id x
      %own = memref.load %x[%i] : memref<?xf32>
      memref.store %own, %shared[%i] : !local
      gpu.barrier
      %mirror = arith.subi %c7, %i : index
      %other = memref.load %shared[%mirror] : !local
      %table = memref.get_global @small : memref<3xf32>
      %sum = scf.for %k = %c0 to %n step %c1 iter_args(%partial = %other) -> f32 {
        %at = arith.remsi %k, %c3 : index
        %weight = memref.load %table[%at] : memref<3xf32>
        %product = arith.mulf %weight, %own fastmath<contract> : f32
        %next = arith.subf %partial, %product fastmath<contract> : f32
        scf.yield %next : f32
      }
      memref.store %sum, %x[%i] : memref<?xf32>
      %h = arith.truncf %sum : f32 to f16
      %hh = arith.mulf %h, %h : f16
      memref.store %hh, %half[%i] : memref<?xf16>
      gpu.return
    }

    gpu.func @all_launch1(%x: memref<?xf32>, %wide: memref<?xf64>, %tiny: memref<?xi8>, %count: memref<?xi64>)
        workgroup(%shared: !bytes) kernel {
      %c0 = arith.constant 0 : index
      %c2 = arith.constant 2 : index
      %i = gpu.thread_id x
      %private = memref.alloca() : memref<5xf32>
      %lanes = vector.load %x[%c0] : memref<?xf32>, vector<5xf32>
      %sines = math.sin %lanes : vector<5xf32>
      vector.store %sines, %private[%c0] : memref<5xf32>, vector<5xf32>
      %slot = arith.floordivsi %i, %c2 : index
      %sine = memref.load %private[%slot] : memref<5xf32>
      %gamma = func.call @lgammaf(%sine) : (f32) -> f32
      %double = arith.extf %gamma : f32 to f64
      %power = math.exp %double : f64
      memref.atomic_rmw addf %power, %wide[%c0] : (f64, memref<?xf64>) -> f64
      %table = memref.get_global @large : memref<40000xi16>
      %entry = memref.load %table[%i] : memref<40000xi16>
      %byte = arith.trunci %entry : i16 to i8
      memref.atomic_rmw addi %byte, %tiny[%slot] : (i8, memref<?xi8>) -> i8
      memref.atomic_rmw assign %byte, %shared[%c0] : (i8, !bytes) -> i8
      %long = arith.index_cast %i : index to i64
      memref.atomic_rmw maxs %long, %count[%c0] : (i64, memref<?xi64>) -> i64
      gpu.return
    }
  }

  func.func @all(%x: memref<?xf32> loc("x"), %half: memref<?xf16> loc("half"),
                 %wide: memref<?xf64> loc("wide"), %tiny: memref<?xi8> loc("tiny"),
                 %count: memref<?xi64> loc("count"), %n: i32 loc("n"), %size: i32 loc("size")) {
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    %trips = arith.index_cast %n : i32 to index
    %items = arith.index_cast %size : i32 to index
    gpu.launch_func @all_device::@all_launch0 blocks in (%c1, %c1, %c1) threads in (%c8, %c1, %c1)
        args(%x : memref<?xf32>, %half : memref<?xf16>, %trips : index)
    gpu.launch_func @all_device::@all_launch1 blocks in (%c1, %c1, %c1) threads in (%items, %c1, %c1)
        args(%x : memref<?xf32>, %wide : memref<?xf64>, %tiny : memref<?xi8>, %count : memref<?xi64>)
    return
  }
}

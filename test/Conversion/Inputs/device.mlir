// Two kernels in the GPU form, which use all that a back end has to handle.
module attributes {gpu.container_module} {
  gpu.module @mix_device {
    memref.global "private" constant @table : memref<4xf64> = dense<[1.0, 2.0, 3.0, 5.0]>
    func.func private @hypot(f64, f64) -> f64
    gpu.func @mix_launch0(%x: memref<?xf64>, %flag: i8, %y: memref<?xf64>, %scale: f32)
        workgroup(%tile: memref<64xf64, #gpu.address_space<workgroup>>)
        kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c4 = arith.constant 4 : index
      %c63 = arith.constant 63 : index
      %one = arith.constant 1 : i32
      %width = arith.constant 32 : i32
      %own = memref.alloca() : memref<400xf64>
      %table = memref.get_global @table : memref<4xf64>
      %group = gpu.block_id y
      %item = gpu.thread_id x
      %value = memref.load %x[%item] : memref<?xf64>
      memref.store %value, %tile[%item] : memref<64xf64, #gpu.address_space<workgroup>>
      memref.store %value, %own[%item] : memref<400xf64>
      gpu.barrier
      %mirror = arith.subi %c63, %item : index
      %other = memref.load %tile[%mirror] : memref<64xf64, #gpu.address_space<workgroup>>
      %kept = memref.load %own[%group] : memref<400xf64>
      %quarter = arith.floordivsi %group, %c4 : index
      %weight = memref.load %table[%quarter] : memref<4xf64>
      %product = arith.mulf %other, %weight fastmath<contract> : f64
      %sum = arith.addf %product, %kept fastmath<contract> : f64
      %neighbour, %valid = gpu.shuffle xor %sum, %one, %width : f64
      %sine = math.sin %neighbour : f64
      %length = func.call @hypot(%sine, %sum) : (f64, f64) -> f64
      %total = memref.atomic_rmw addf %length, %y[%c0] : (f64, memref<?xf64>) -> f64
      %root = math.sqrt %scale : f32
      %factor = arith.extf %root : f32 to f64
      %scaled = memref.atomic_rmw mulf %factor, %y[%c1] : (f64, memref<?xf64>) -> f64
      gpu.return
    }
  }
  func.func @mix(%x: memref<?xf64>, %flag: i8, %y: memref<?xf64>, %scale: f32, %rows: index) {
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    gpu.launch_func @mix_device::@mix_launch0 blocks in (%c1, %rows, %c1) threads in (%c64, %c1, %c1)
        args(%x : memref<?xf64>, %flag : i8, %y : memref<?xf64>, %scale : f32)
    return
  }

  gpu.module @large_device {
    memref.global "private" constant @table : memref<2xf32> = dense<[7.0, 8.0]>
    gpu.func @large_launch0(%y: memref<?xf32>)
        workgroup(%a: memref<3xf32, #gpu.address_space<workgroup>>,
                  %b: memref<15000xf32, #gpu.address_space<workgroup>>) kernel {
      %c0 = arith.constant 0 : index
      %table = memref.get_global @table : memref<2xf32>
      %item = gpu.thread_id x
      %value = memref.load %table[%item] : memref<2xf32>
      memref.store %value, %a[%item] : memref<3xf32, #gpu.address_space<workgroup>>
      memref.store %value, %b[%item] : memref<15000xf32, #gpu.address_space<workgroup>>
      gpu.barrier
      %first = memref.load %a[%c0] : memref<3xf32, #gpu.address_space<workgroup>>
      %second = memref.load %b[%c0] : memref<15000xf32, #gpu.address_space<workgroup>>
      %sum = arith.addf %first, %second : f32
      %total = memref.atomic_rmw addf %sum, %y[%item] : (f32, memref<?xf32>) -> f32
      gpu.return
    }
  }
  func.func @large(%y: memref<?xf32>, %size: index) {
    %c1 = arith.constant 1 : index
    gpu.launch_func @large_device::@large_launch0 blocks in (%c1, %c1, %c1) threads in (%size, %c1, %c1)
        args(%y : memref<?xf32>)
    return
  }
}

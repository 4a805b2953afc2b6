#same = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#column = affine_map<(i, j) -> (j)>
#line = affine_map<(i) -> (i)>

func.func @dense(%x: tensor<?x?xf32>, %w: tensor<?x5xf32>, %b: tensor<5xf32>) -> tensor<?x5xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %n = tensor.dim %x, %c0 : tensor<?x?xf32>
  %empty = tensor.empty(%n) : tensor<?x5xf32>
  %start = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x5xf32>) -> tensor<?x5xf32>
  %product = linalg.matmul ins(%x, %w : tensor<?x?xf32>, tensor<?x5xf32>) outs(%start : tensor<?x5xf32>) -> tensor<?x5xf32>
  %wide = linalg.broadcast ins(%b : tensor<5xf32>) outs(%empty : tensor<?x5xf32>) dimensions = [0]
  %scores = linalg.add ins(%product, %wide : tensor<?x5xf32>, tensor<?x5xf32>) outs(%empty : tensor<?x5xf32>) -> tensor<?x5xf32>
  %shares = linalg.softmax dimension(1) ins(%scores : tensor<?x5xf32>) outs(%empty : tensor<?x5xf32>) -> tensor<?x5xf32>
  return %shares : tensor<?x5xf32>
}

func.func @extrema(%x: tensor<5x?xf32>, %first: tensor<5xf32>) -> (tensor<5xf32>, tensor<5xf32>) {
  %both:2 = linalg.generic {indexing_maps = [#same, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<5x?xf32>) outs(%first, %first : tensor<5xf32>, tensor<5xf32>) {
  ^bb0(%v: f32, %a: f32, %b: f32):
    %most = arith.maximumf %v, %a : f32
    %least = arith.minnumf %b, %v : f32
    linalg.yield %most, %least : f32, f32
  } -> (tensor<5xf32>, tensor<5xf32>)
  return %both#0, %both#1 : tensor<5xf32>, tensor<5xf32>
}

// The first maximum or NaN, and the last minimum that is a number.
func.func @places(%x: tensor<5x?xf32>) -> (tensor<5xi32>, tensor<5xi64>) {
  %low = arith.constant dense<0xFF800000> : tensor<5xf32>
  %high = arith.constant dense<0x7F800000> : tensor<5xf32>
  %start = arith.constant dense<0> : tensor<5xi32>
  %none = arith.constant dense<-1> : tensor<5xi64>
  %first:2 = linalg.generic {indexing_maps = [#same, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<5x?xf32>) outs(%start, %low : tensor<5xi32>, tensor<5xf32>) {
  ^bb0(%v: f32, %at: i32, %best: f32):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i32
    %more = arith.cmpf ugt, %v, %best : f32
    %open = arith.cmpf ord, %best, %best : f32
    %wins = arith.andi %more, %open : i1
    %value = arith.select %wins, %v, %best : f32
    %place = arith.select %wins, %here, %at : i32
    linalg.yield %place, %value : i32, f32
  } -> (tensor<5xi32>, tensor<5xf32>)
  %last:2 = linalg.generic {indexing_maps = [#same, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<5x?xf32>) outs(%high, %none : tensor<5xf32>, tensor<5xi64>) {
  ^bb0(%v: f32, %best: f32, %at: i64):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i64
    %wins = arith.cmpf ole, %v, %best : f32
    %value = arith.select %wins, %v, %best : f32
    %place = arith.select %wins, %here, %at : i64
    linalg.yield %value, %place : f32, i64
  } -> (tensor<5xf32>, tensor<5xi64>)
  return %first#0, %last#1 : tensor<5xi32>, tensor<5xi64>
}

func.func @lookups(%table: tensor<?x3xf32>, %rows: tensor<4xi32>, %scale: f32) -> (tensor<4x3xf32>, tensor<4x1x3xf32>, f32) {
  %weights = arith.constant dense<[1.0, -2.0, 0.5]> : tensor<3xf32>
  %empty = tensor.empty() : tensor<4x3xf32>
  %scaled = linalg.generic {indexing_maps = [#row, #column, #same], iterator_types = ["parallel", "parallel"]}
      ins(%rows, %weights : tensor<4xi32>, tensor<3xf32>) outs(%empty : tensor<4x3xf32>) {
  ^bb0(%row: i32, %weight: f32, %unused: f32):
    %i = arith.index_cast %row : i32 to index
    %j = linalg.index 1 : index
    %v = tensor.extract %table[%i, %j] : tensor<?x3xf32>
    %w = arith.mulf %weight, %scale : f32
    %product = arith.mulf %v, %w : f32
    linalg.yield %product : f32
  } -> tensor<4x3xf32>
  %lists = tensor.expand_shape %rows [[0, 1]] output_shape [4, 1] : tensor<4xi32> into tensor<4x1xi32>
  %gathered = tensor.gather %table[%lists] gather_dims([0]) : (tensor<?x3xf32>, tensor<4x1xi32>) -> tensor<4x1x3xf32>
  %c1 = arith.constant 1 : index
  %one = tensor.extract %scaled[%c1, %c1] : tensor<4x3xf32>
  return %scaled, %gathered, %one : tensor<4x3xf32>, tensor<4x1x3xf32>, f32
}

func.func @shapes(%x: tensor<?x6xf32>, %y: tensor<?x6xf32>) -> (tensor<?x2x4xf32>, tensor<?xf32>, tensor<?x6xf32>) {
  %c0 = arith.constant 0 : index
  %joined = tensor.concat dim(0) %x, %y, %x : (tensor<?x6xf32>, tensor<?x6xf32>, tensor<?x6xf32>) -> tensor<?x6xf32>
  %padded = tensor.pad %joined low[1, 2] high[0, 0] {
  ^bb0(%i: index, %j: index):
    %one = index.constant 1
    %same = index.mul %j, %one
    %k = index.casts %same : index to i32
    %v = arith.sitofp %k : i32 to f32
    tensor.yield %v : f32
  } : tensor<?x6xf32> to tensor<?x8xf32>
  %n = tensor.dim %padded, %c0 : tensor<?x8xf32>
  %split = tensor.expand_shape %padded [[0], [1, 2]] output_shape [%n, 2, 4] : tensor<?x8xf32> into tensor<?x2x4xf32>
  %part = tensor.extract_slice %padded[0, 1] [%n, 3] [1, 2] : tensor<?x8xf32> to tensor<?x3xf32>
  %flat = tensor.collapse_shape %part [[0, 1]] : tensor<?x3xf32> into tensor<?xf32>
  return %split, %flat, %x : tensor<?x2x4xf32>, tensor<?xf32>, tensor<?x6xf32>
}

func.func @window(%x: tensor<?xf32>, %w: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %sums = linalg.conv_1d ins(%x, %w : tensor<?xf32>, tensor<?xf32>) outs(%y : tensor<?xf32>) -> tensor<?xf32>
  return %sums : tensor<?xf32>
}

func.func @tiles(%x: tensor<?x7xf32>) -> tensor<?x7xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?x7xf32>
  %empty = tensor.empty(%n) : tensor<?x7xf32>
  %all = scf.forall (%i) = (0) to (%n) step (4) shared_outs(%out = %empty) -> tensor<?x7xf32> {
    %rows = affine.min affine_map<(i)[n] -> (4, n - i)>(%i)[%n]
    %tile = tensor.extract_slice %x[%i, 0] [%rows, 7] [1, 1] : tensor<?x7xf32> to tensor<?x7xf32>
    %room = tensor.extract_slice %out[%i, 0] [%rows, 7] [1, 1] : tensor<?x7xf32> to tensor<?x7xf32>
    %done = linalg.softmax dimension(1) ins(%tile : tensor<?x7xf32>) outs(%room : tensor<?x7xf32>) -> tensor<?x7xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %done into %out[%i, 0] [%rows, 7] [1, 1] : tensor<?x7xf32> into tensor<?x7xf32>
    }
  }
  return %all : tensor<?x7xf32>
}

func.func private @smooth(%x: tensor<9xf32>) -> tensor<9xf32> {
  %left = tensor.extract_slice %x[0] [7] [1] : tensor<9xf32> to tensor<7xf32>
  %right = tensor.extract_slice %x[2] [7] [1] : tensor<9xf32> to tensor<7xf32>
  %sum = linalg.add ins(%left, %right : tensor<7xf32>, tensor<7xf32>) outs(%left : tensor<7xf32>) -> tensor<7xf32>
  %new = tensor.insert_slice %sum into %x[1] [7] [1] : tensor<7xf32> into tensor<9xf32>
  return %new : tensor<9xf32>
}

func.func @recurrence(%x: tensor<9xf32>, %steps: index) -> (tensor<9xf32>, tensor<9xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %last:2 = scf.for %t = %c0 to %steps step %c1 iter_args(%now = %x, %before = %x) -> (tensor<9xf32>, tensor<9xf32>) {
    %smooth = func.call @smooth(%now) : (tensor<9xf32>) -> tensor<9xf32>
    %next = linalg.sub ins(%smooth, %before : tensor<9xf32>, tensor<9xf32>) outs(%before : tensor<9xf32>) -> tensor<9xf32>
    scf.yield %next, %now : tensor<9xf32>, tensor<9xf32>
  }
  return %last#0, %last#1 : tensor<9xf32>, tensor<9xf32>
}

func.func @updates(%x: tensor<6xf32>, %at: index, %negates: i1) -> (tensor<6xf32>, tensor<6xf32>, tensor<2xf32>) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %squares = linalg.mul ins(%x, %x : tensor<6xf32>, tensor<6xf32>) outs(%x : tensor<6xf32>) -> tensor<6xf32>
  %first = tensor.extract %squares[%c0] : tensor<6xf32>
  %third = tensor.extract %squares[%c2] : tensor<6xf32>
  %once = tensor.insert %third into %squares[%c0] : tensor<6xf32>
  %twice = tensor.insert %first into %once[%at] : tensor<6xf32>
  %either = scf.if %negates -> tensor<6xf32> {
    %less = linalg.negf ins(%once : tensor<6xf32>) outs(%x : tensor<6xf32>) -> tensor<6xf32>
    scf.yield %less : tensor<6xf32>
  } else {
    scf.yield %x : tensor<6xf32>
  }
  %pair = tensor.from_elements %first, %third : tensor<2xf32>
  return %twice, %either, %pair : tensor<6xf32>, tensor<6xf32>, tensor<2xf32>
}

// Nothing gives the second half a value.
func.func @half_defined(%x: tensor<4xf32>) -> tensor<4xf32> {
  %empty = tensor.empty() : tensor<8xf32>
  %half = tensor.insert_slice %x into %empty[0] [4] [1] : tensor<4xf32> into tensor<8xf32>
  %sums = linalg.add ins(%half, %half : tensor<8xf32>, tensor<8xf32>) outs(%empty : tensor<8xf32>) -> tensor<8xf32>
  %again = tensor.insert_slice %x into %sums[4] [4] [1] : tensor<4xf32> into tensor<8xf32>
  %middle = tensor.extract_slice %again[2] [4] [1] : tensor<8xf32> to tensor<4xf32>
  return %middle : tensor<4xf32>
}

// Each iteration changes its tensor in place, and then yields another.
func.func @changing(%x: tensor<6xf32>) -> tensor<6xf32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c6 = arith.constant 6 : index
  %ones = arith.constant dense<1.0> : tensor<2xf32>
  %last = scf.for %i = %c0 to %c6 step %c2 iter_args(%now = %x) -> tensor<6xf32> {
    %set = tensor.insert_slice %ones into %now[%i] [2] [1] : tensor<2xf32> into tensor<6xf32>
    %next = linalg.add ins(%set, %x : tensor<6xf32>, tensor<6xf32>) outs(%x : tensor<6xf32>) -> tensor<6xf32>
    scf.yield %next : tensor<6xf32>
  }
  return %last : tensor<6xf32>
}

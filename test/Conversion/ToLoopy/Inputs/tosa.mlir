func.func @residual(%x: tensor<?x6xf32>, %y: tensor<?x6xf32>) -> tensor<?x3x2xf32> {
  %sum = tosa.add %x, %y : (tensor<?x6xf32>, tensor<?x6xf32>) -> tensor<?x6xf32>
  %peak = tosa.reduce_max %sum {axis = 1 : i32} : (tensor<?x6xf32>) -> tensor<?x1xf32>
  %less = tosa.sub %sum, %peak : (tensor<?x6xf32>, tensor<?x1xf32>) -> tensor<?x6xf32>
  %soft = tosa.tanh %less : (tensor<?x6xf32>) -> tensor<?x6xf32>
  %both = tosa.maximum %soft, %x : (tensor<?x6xf32>, tensor<?x6xf32>) -> tensor<?x6xf32>
  %shape = tosa.const_shape {values = dense<[-1, 2, 3]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %split = tosa.reshape %both, %shape : (tensor<?x6xf32>, !tosa.shape<3>) -> tensor<?x2x3xf32>
  %turned = tosa.transpose %split {perms = array<i32: 0, 2, 1>} : (tensor<?x2x3xf32>) -> tensor<?x3x2xf32>
  return %turned : tensor<?x3x2xf32>
}

func.func @pooled(%x: tensor<?x6x6x2xf32>, %w: tensor<3x3x2x1xf32>, %b: tensor<2xf32>) -> tensor<?x3x3x2xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %sums = tosa.depthwise_conv2d %x, %w, %b, %zero, %zero
      {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>}
      : (tensor<?x6x6x2xf32>, tensor<3x3x2x1xf32>, tensor<2xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<?x6x6x2xf32>
  %soft = tosa.sigmoid %sums : (tensor<?x6x6x2xf32>) -> tensor<?x6x6x2xf32>
  %means = tosa.avg_pool2d %soft, %zero, %zero
      {acc_type = f32, kernel = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>}
      : (tensor<?x6x6x2xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<?x3x3x2xf32>
  return %means : tensor<?x3x3x2xf32>
}

func.func @picked(%x: tensor<2x5x3xf32>, %at: tensor<2x4xi32>) -> (tensor<2x6x2xf32>, tensor<2x3xi32>) {
  %rows = tosa.gather %x, %at : (tensor<2x5x3xf32>, tensor<2x4xi32>) -> tensor<2x4x3xf32>
  %back = tosa.reverse %rows {axis = 1 : i32} : (tensor<2x4x3xf32>) -> tensor<2x4x3xf32>
  %joined = tosa.concat %back, %x {axis = 1 : i32} : (tensor<2x4x3xf32>, tensor<2x5x3xf32>) -> tensor<2x9x3xf32>
  %start = tosa.const_shape {values = dense<[0, 2, 1]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %size = tosa.const_shape {values = dense<[2, 6, 2]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %part = tosa.slice %joined, %start, %size : (tensor<2x9x3xf32>, !tosa.shape<3>, !tosa.shape<3>) -> tensor<2x6x2xf32>
  %best = tosa.argmax %joined {axis = 1 : i32} : (tensor<2x9x3xf32>) -> tensor<2x3xi32>
  return %part, %best : tensor<2x6x2xf32>, tensor<2x3xi32>
}

// Five convolutions in the style of VGG, and a classifier, on 512 images of CIFAR-10's size.
!zero = tensor<1xf32>

func.func @convnet(
    %image: tensor<512x32x32x3xf32>,
    %w1: tensor<64x3x3x3xf32>, %b1: tensor<64xf32>,
    %w2: tensor<64x3x3x64xf32>, %b2: tensor<64xf32>,
    %w3: tensor<128x3x3x64xf32>, %b3: tensor<128xf32>,
    %w4: tensor<128x3x3x128xf32>, %b4: tensor<128xf32>,
    %w5: tensor<256x3x3x128xf32>, %b5: tensor<256xf32>,
    %w6: tensor<1x4096x10xf32>, %b6: tensor<1x1x10xf32>) -> tensor<1x512x10xf32> {
  %z = "tosa.const"() <{values = dense<0.0> : !zero}> : () -> !zero

  %sum1 = tosa.conv2d %image, %w1, %b1, %z, %z
      {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>}
      : (tensor<512x32x32x3xf32>, tensor<64x3x3x3xf32>, tensor<64xf32>, !zero, !zero) -> tensor<512x32x32x64xf32>
  %relu1 = tosa.clamp %sum1 {min_val = 0.0 : f32, max_val = 0x7F800000 : f32}
      : (tensor<512x32x32x64xf32>) -> tensor<512x32x32x64xf32>

  %sum2 = tosa.conv2d %relu1, %w2, %b2, %z, %z
      {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>}
      : (tensor<512x32x32x64xf32>, tensor<64x3x3x64xf32>, tensor<64xf32>, !zero, !zero) -> tensor<512x32x32x64xf32>
  %relu2 = tosa.clamp %sum2 {min_val = 0.0 : f32, max_val = 0x7F800000 : f32}
      : (tensor<512x32x32x64xf32>) -> tensor<512x32x32x64xf32>
  %pool2 = tosa.max_pool2d %relu2
      {kernel = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>}
      : (tensor<512x32x32x64xf32>) -> tensor<512x16x16x64xf32>

  %sum3 = tosa.conv2d %pool2, %w3, %b3, %z, %z
      {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>}
      : (tensor<512x16x16x64xf32>, tensor<128x3x3x64xf32>, tensor<128xf32>, !zero, !zero) -> tensor<512x16x16x128xf32>
  %relu3 = tosa.clamp %sum3 {min_val = 0.0 : f32, max_val = 0x7F800000 : f32}
      : (tensor<512x16x16x128xf32>) -> tensor<512x16x16x128xf32>

  %sum4 = tosa.conv2d %relu3, %w4, %b4, %z, %z
      {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>}
      : (tensor<512x16x16x128xf32>, tensor<128x3x3x128xf32>, tensor<128xf32>, !zero, !zero) -> tensor<512x16x16x128xf32>
  %relu4 = tosa.clamp %sum4 {min_val = 0.0 : f32, max_val = 0x7F800000 : f32}
      : (tensor<512x16x16x128xf32>) -> tensor<512x16x16x128xf32>
  %pool4 = tosa.max_pool2d %relu4
      {kernel = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>}
      : (tensor<512x16x16x128xf32>) -> tensor<512x8x8x128xf32>

  %sum5 = tosa.conv2d %pool4, %w5, %b5, %z, %z
      {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>}
      : (tensor<512x8x8x128xf32>, tensor<256x3x3x128xf32>, tensor<256xf32>, !zero, !zero) -> tensor<512x8x8x256xf32>
  %relu5 = tosa.clamp %sum5 {min_val = 0.0 : f32, max_val = 0x7F800000 : f32}
      : (tensor<512x8x8x256xf32>) -> tensor<512x8x8x256xf32>
  %pool5 = tosa.max_pool2d %relu5
      {kernel = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>}
      : (tensor<512x8x8x256xf32>) -> tensor<512x4x4x256xf32>

  %shape = tosa.const_shape {values = dense<[1, 512, 4096]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %flat = tosa.reshape %pool5, %shape : (tensor<512x4x4x256xf32>, !tosa.shape<3>) -> tensor<1x512x4096xf32>
  %product = tosa.matmul %flat, %w6, %z, %z
      : (tensor<1x512x4096xf32>, tensor<1x4096x10xf32>, !zero, !zero) -> tensor<1x512x10xf32>
  %scores = tosa.add %product, %b6 : (tensor<1x512x10xf32>, tensor<1x1x10xf32>) -> tensor<1x512x10xf32>
  return %scores : tensor<1x512x10xf32>
}

// The feed-forward block of BERT-base with its residual and layer norm, on 4096 tokens.
!x = tensor<1x4096x768xf32>
!hidden = tensor<1x4096x3072xf32>
!row = tensor<1x4096x1xf32>
!features = tensor<1x1x768xf32>
!number = tensor<1x1x1xf32>
!zero = tensor<1xf32>
!shift = tensor<1xi8>

func.func @feed_forward(%x: !x, %w1: tensor<1x768x3072xf32>, %b1: tensor<1x1x3072xf32>, %w2: tensor<1x3072x768xf32>,
                        %b2: !features, %gain: !features, %offset: !features) -> !x {
  %z = "tosa.const"() <{values = dense<0.0> : !zero}> : () -> !zero
  %s = "tosa.const"() <{values = dense<0> : !shift}> : () -> !shift
  %half = "tosa.const"() <{values = dense<0.5> : !number}> : () -> !number
  %one = "tosa.const"() <{values = dense<1.0> : !number}> : () -> !number
  %root = "tosa.const"() <{values = dense<0.707106781> : !number}> : () -> !number
  %share = "tosa.const"() <{values = dense<0.00130208333> : !number}> : () -> !number
  %epsilon = "tosa.const"() <{values = dense<1.0e-5> : !number}> : () -> !number

  %0 = tosa.matmul %x, %w1, %z, %z : (!x, tensor<1x768x3072xf32>, !zero, !zero) -> !hidden
  %1 = tosa.add %0, %b1 : (!hidden, tensor<1x1x3072xf32>) -> !hidden
  %2 = tosa.mul %1, %root, %s : (!hidden, !number, !shift) -> !hidden
  %3 = tosa.erf %2 : (!hidden) -> !hidden
  %4 = tosa.add %3, %one : (!hidden, !number) -> !hidden
  %5 = tosa.mul %1, %half, %s : (!hidden, !number, !shift) -> !hidden
  %gelu = tosa.mul %4, %5, %s : (!hidden, !hidden, !shift) -> !hidden

  %6 = tosa.matmul %gelu, %w2, %z, %z : (!hidden, tensor<1x3072x768xf32>, !zero, !zero) -> !x
  %7 = tosa.add %6, %b2 : (!x, !features) -> !x
  %y = tosa.add %7, %x : (!x, !x) -> !x

  %8 = tosa.reduce_sum %y {axis = 2 : i32} : (!x) -> !row
  %mean = tosa.mul %8, %share, %s : (!row, !number, !shift) -> !row
  %centred = tosa.sub %y, %mean : (!x, !row) -> !x
  %9 = tosa.mul %centred, %centred, %s : (!x, !x, !shift) -> !x
  %10 = tosa.reduce_sum %9 {axis = 2 : i32} : (!x) -> !row
  %variance = tosa.mul %10, %share, %s : (!row, !number, !shift) -> !row
  %11 = tosa.add %variance, %epsilon : (!row, !number) -> !row
  %12 = tosa.rsqrt %11 : (!row) -> !row
  %13 = tosa.mul %centred, %12, %s : (!x, !row, !shift) -> !x
  %14 = tosa.mul %13, %gain, %s : (!x, !features, !shift) -> !x
  %15 = tosa.add %14, %offset : (!x, !features) -> !x
  return %15 : !x
}

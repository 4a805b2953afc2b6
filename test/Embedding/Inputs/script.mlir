module attributes {transform.with_named_sequence} {
  loopy.kernel @f {
    %i = loopy.iname
    loopy.domain (%i) "{ [i] : 0 <= i < 8 }"
    %idle = loopy.instruction within(%i) {
    }
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %f = transform.loopy.match %root ["f"] : (!transform.any_op) -> !transform.op<"loopy.kernel">
    transform.loopy.split_iname %f (iname = "i", inner_length = 2) : (!transform.op<"loopy.kernel">) -> ()
    transform.yield
  }
}

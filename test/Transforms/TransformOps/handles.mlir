// What handles and results hold after a transformation.
// RUN: loopy-opt %s --transform-interpreter --verify-diagnostics | FileCheck %s

!any = !transform.any_op
!kernel = !transform.op<"loopy.kernel">
!iname = !transform.op<"loopy.iname">
!instruction = !transform.op<"loopy.instruction">
!size = !transform.param<i64>

module attributes {transform.with_named_sequence} {
  loopy.kernel @fill {
    %x = loopy.variable out : i32[8, 8]
    %i = loopy.iname
    // expected-remark @below {{kept}}
    %j = loopy.iname
    loopy.domain (%i, %j) "{ [i, j] : 0 <= i, j < 8 }"
    %set = loopy.instruction within(%i, %j) {
      %one = arith.constant 1 : i32
      loopy.store %one, %x[%i, %j] : i32
    }
  }
  loopy.kernel @copy {
    %x = loopy.variable in : i32[8, 8]
    %y = loopy.variable out : i32[8]
    %i = loopy.iname
    loopy.domain (%i) "{ [i] : 0 <= i < 8 }"
    %get = loopy.instruction within(%i) {
      %value = loopy.load %x[%i, %i] : i32
      loopy.store %value, %y[%i] : i32
    }
  }

  transform.named_sequence @__transform_main(%root: !any {transform.readonly}) {
    %fill, %both = transform.loopy.match %root ["fill", "*"] : (!any) -> (!kernel, !kernel)
    %i, %j, %set = transform.loopy.match %fill ["i", "j", "set"] : (!kernel) -> (!iname, !iname, !instruction)

    // The handle narrows the module to its kernel, and the length is a parameter.
    %length = transform.param.constant 4 : i64 -> !size
    %halves = transform.loopy.split_iname %root (iname = %i, inner_length = %length, slabs = [0, 1])
        : (!any, !iname, !size) -> !iname
    transform.debug.emit_remark_at %j, "kept" : !iname
    %gone = transform.num_associations %i : (!iname) -> !size
    // expected-remark @below {{0 : i64}}
    transform.debug.emit_param_as_remark %gone : !size
    transform.loopy.tag_inames %fill (tags = [[%halves, "unr"]]) : (!kernel, !iname) -> ()

    // A refusal leaves the kernel to the next alternative.
    transform.alternatives %fill : !kernel {
    ^bb0(%copy: !kernel):
      transform.loopy.tag_inames %copy (tags = "j:ilp") : (!kernel) -> ()
      transform.loopy.split_iname %copy (iname = "k", inner_length = 2) : (!kernel) -> ()
    }, {
    ^bb0(%copy: !kernel):
      transform.loopy.tag_inames %copy (tags = "j:ord") : (!kernel) -> ()
    }

    %parts = transform.loopy.match %root ["*"] : (!any) -> !kernel
    %fused = transform.loopy.fuse_kernels %parts (name = "both", data_flow = [["x", 0, 1]]) : (!kernel) -> !kernel
    transform.sequence %fused : !kernel failures(suppress) {
    ^bb0(%kernel: !kernel):
      transform.loopy.untag_inames %kernel (iname = "nothing") : (!kernel) -> ()
      transform.loopy.tag_inames %kernel (tags = "i:unr_hint") : (!kernel) -> ()
    }
    transform.yield
  }
}

// CHECK: loopy.kernel @both
// CHECK-DAG: %i_outer = loopy.iname unr slabs [0, 1]
// CHECK-DAG: %i_inner = loopy.iname unr
// CHECK-DAG: %j = loopy.iname ord
// CHECK-DAG: %i = loopy.iname unr_hint
// CHECK: %get = loopy.instruction within(%i) after(%set)
// CHECK-NOT: loopy.kernel @

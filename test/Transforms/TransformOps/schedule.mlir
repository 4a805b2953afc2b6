// A schedule beside its kernel, in each command.
// RUN: loopy-opt %s --transform-interpreter | FileCheck %s
// RUN: loopy-opt %s | loopy-opt --emit-bytecode | loopy-opt --transform-interpreter | FileCheck %s
// RUN: loopy-run %s --transform-interpreter --random --arg n=37 --check
// RUN: loopy-compile %s --transform-interpreter --emit=cuda | FileCheck %s --check-prefix=CUDA

!any = !transform.any_op
!iname = !transform.op<"loopy.iname">
!instruction = !transform.op<"loopy.instruction">
!variable = !transform.op<"loopy.variable">

module attributes {transform.with_named_sequence} {
  loopy.kernel @smooth {
    %n = loopy.variable scalar : i32
    %x = loopy.variable in : f32[%n + 1]
    %y = loopy.variable out : f32[%n]
    %i = loopy.iname
    loopy.domain (%i) [%n] "[n] -> { [i] : 0 <= i < n }"
    %add = loopy.instruction within(%i) {
      %one = arith.constant 1 : index
      %next = arith.addi %i, %one : index
      %left = loopy.load %x[%i] : f32
      %right = loopy.load %x[%next] : f32
      %sum = arith.addf %left, %right : f32
      loopy.store %sum, %y[%i] : f32
    }
  }

  transform.named_sequence @__transform_main(%root: !any {transform.readonly}) {
    %i, %x, %add = transform.loopy.match %root ["i", "x", "writes:y"]
        : (!any) -> (!iname, !variable, !instruction)
    %outer, %inner = transform.loopy.split_iname %root (iname = %i, inner_length = 16, within = %add)
        : (!any, !iname, !instruction) -> (!iname, !iname)
    %axis = transform.loopy.add_prefetch %root (var_name = %x, sweep_inames = %inner)
        : (!any, !variable, !iname) -> !iname
    transform.loopy.tag_inames %root (tags = [[%outer, "g.0"], [%inner, "l.0"], [%axis, "l.auto"]])
        : (!any, !iname, !iname, !iname) -> ()
    transform.yield
  }
}

// CHECK-DAG: %i_outer = loopy.iname g.0
// CHECK-DAG: %i_inner = loopy.iname l.0
// CHECK-DAG: %x_dim_0 = loopy.iname l.auto
// CHECK: transform.loopy.split_iname %{{.*}} (iname = %{{.*}}, inner_length = 16, within = %{{.*}})

// CUDA: __shared__

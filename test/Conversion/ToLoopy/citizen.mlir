// Converted code goes through upstream's passes, and gets memory that its kernels can reach.
// RUN: loopy-opt %s --convert-linalg-to-loopy --auto-schedule -o %t.mlir
// RUN: loopy-opt %t.mlir --cse --symbol-dce | FileCheck %s --check-prefix=TENSORS --implicit-check-not=unused
// RUN: loopy-opt %t.mlir --lower-to-gpu | FileCheck %s --check-prefix=DEVICE
// RUN: loopy-opt %t.mlir --one-shot-bufferize=bufferize-function-boundaries --buffer-deallocation-pipeline -o %t.buffers.mlir
// RUN: FileCheck %s --check-prefix=BUFFERS < %t.buffers.mlir
// RUN: loopy-run %t.buffers.mlir --kernel=classifier --random --check

// A chain on memrefs fuses as well.
// RUN: loopy-opt %s --one-shot-bufferize=bufferize-function-boundaries --buffer-deallocation-pipeline \
// RUN:   --convert-linalg-to-loopy --auto-schedule --lower-to-gpu | FileCheck %s --check-prefix=DEVICE

// What passes between kernels moves to the device.
// RUN: loopy-opt %s --one-shot-bufferize=bufferize-function-boundaries --buffer-deallocation-pipeline \
// RUN:   --convert-linalg-to-loopy=chains=false --auto-schedule --lower-to-gpu | FileCheck %s --check-prefix=APART

// RUN: loopy-opt %s --convert-linalg-to-loopy="ops=linalg.mat*,linalg.add functions=class*" | FileCheck %s --check-prefix=SOME
// RUN: loopy-opt %s --transform-interpreter | FileCheck %s --check-prefix=SCRIPT
// RUN: not loopy-opt %s --transform-interpreter=entry-point=nothing 2>&1 | FileCheck %s --check-prefix=NOTHING
// RUN: loopy-opt %t.mlir --inline -o /dev/null

!scores = tensor<8x32xf32>
!any = !transform.any_op

module attributes {transform.with_named_sequence} {
  // TENSORS:      func.func @classifier
  // TENSORS-NEXT:   tensor.empty
  // TENSORS-NEXT:   loopy.invoke @classifier_matmul({{.*}} -> tensor<8x32xf32>
  // TENSORS-NEXT:   return
  // BUFFERS: loopy.invoke @classifier_matmul({{.*}}) {read_only = array<i64: 0, 1, 2>}
  // DEVICE:     func.func private @classifier_matmul
  // DEVICE:       gpu.launch_func
  // DEVICE-NOT:   gpu.launch_func
  // DEVICE:     func.func @classifier
  // DEVICE-NOT:   memref.alloc
  // DEVICE:       gpu.alloc
  // APART:     func.func @classifier
  // APART-NOT:   memref.alloc
  // APART:       gpu.dealloc
  // SOME:      func.func @classifier
  // SOME:        linalg.fill
  // SOME:        loopy.invoke @classifier_matmul
  // SOME-NEXT:   linalg.softmax
  // SOME:      func.func @other
  // SOME-NEXT:   linalg.add
  // SCRIPT: loopy.kernel @classifier_matmul
  // SCRIPT:   %i0_inner = loopy.iname
  // SCRIPT: linalg.add
  func.func @classifier(%x: tensor<8x16xf32>, %w: tensor<16x32xf32>, %b: !scores) -> !scores {
    %zero = arith.constant 0.0 : f32
    %empty = tensor.empty() : !scores
    %start = linalg.fill ins(%zero : f32) outs(%empty : !scores) -> !scores
    %product = linalg.matmul ins(%x, %w : tensor<8x16xf32>, tensor<16x32xf32>) outs(%start : !scores) -> !scores
    %scores = linalg.add ins(%product, %b : !scores, !scores) outs(%empty : !scores) -> !scores
    %shares = linalg.softmax dimension(1) ins(%scores : !scores) outs(%empty : !scores) -> !scores
    return %shares : !scores
  }

  // A result that nothing reads takes its kernel with it.
  func.func @other(%x: !scores) {
    %unused = linalg.add ins(%x, %x : !scores, !scores) outs(%x : !scores) -> !scores
    return
  }

  // The host reads this memory, so the device works on a copy.
  // DEVICE-LABEL: func.func @peek
  // DEVICE: %[[HOST:.*]] = memref.alloc
  // DEVICE: %[[COPY:.*]] = gpu.alloc
  // DEVICE: memref.memory_space_cast
  // DEVICE: call @peek_
  // DEVICE: gpu.memcpy %[[HOST]], %[[COPY]]
  // DEVICE: gpu.dealloc %[[COPY]]
  // DEVICE: memref.load %[[HOST]]
  func.func @peek(%x: memref<64xf32, #gpu.address_space<global>>) -> f32 {
    %c3 = arith.constant 3 : index
    %y = memref.alloc() : memref<64xf32>
    linalg.exp ins(%x : memref<64xf32, #gpu.address_space<global>>) outs(%y : memref<64xf32>)
    %v = memref.load %y[%c3] : memref<64xf32>
    return %v : f32
  }

  transform.named_sequence @__transform_main(%root: !any {transform.readonly}) {
    %products = transform.structured.match ops{["linalg.matmul"]} in %root : (!any) -> !any
    %kernels = transform.loopy.convert_linalg_to_loopy %products : (!any) -> !transform.op<"loopy.kernel">
    transform.loopy.split_iname %kernels (iname = "i0", inner_length = 4) : (!transform.op<"loopy.kernel">) -> ()
    transform.yield
  }

  transform.named_sequence @nothing(%root: !any {transform.readonly}) {
    %loads = transform.structured.match ops{["memref.load"]} in %root : (!any) -> !any
    // NOTHING: error: the target holds nothing that can be converted
    %kernels = transform.loopy.convert_linalg_to_loopy %loads : (!any) -> !any
    transform.yield
  }
}

// What the definitions of all transformation passes share.

#ifndef LOOPY_PASS_BASE_TD
#define LOOPY_PASS_BASE_TD

include "mlir/Pass/PassBase.td"

// A pass that transforms kernels. Its example is test/Examples/FLAG.knl.
class Loopy_Pass<string flag, list<Option> ownOptions = []>
    : Pass<flag, "::mlir::ModuleOp"> {
  let options = ownOptions # [
    Option<"kernel", "kernel", "std::string", "",
           "The kernel or function to change; by default each that has what the pass names">
  ];
}

#endif

// What the definitions of all transformation passes share.

#ifndef LOOPY_PASS_BASE_TD
#define LOOPY_PASS_BASE_TD

include "mlir/Pass/PassBase.td"

// A pass on kernels that is a transform op too. Its example is test/Examples/FLAG.knl.
class Loopy_Pass<string flag, list<Option> ownOptions = [], list<Option> lastOptions = []>
    : Pass<flag> {
  let options = ownOptions # [
    Option<"kernel", "kernel", "std::string", "",
           "The kernel or function to change; by default each that has what the pass names">
  ] # lastOptions;
}

// One that changes them. A record `X` needs an `XTransformation` in C++.
class Loopy_Transformation<string flag, list<Option> ownOptions = []>
    : Loopy_Pass<flag, ownOptions, [
  Option<"restate", "restate", "bool", "false",
         "A change of the result is meant, and the result after this pass is the kernel's meaning">
]>;

#endif

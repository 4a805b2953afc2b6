// Transformations of calls.

include "LoopyDialect/Transforms/PassBase.td"

def InlineCallableKernel : Loopy_Transformation<"inline-callable-kernel", [
    Option<"functionName", "function-name", "std::string", "",
           "The function whose calls are replaced">]> {
  let summary = "Replace the calls of a function by its instructions";
  let description = [{
    The function's inames, temporaries and instructions get the first four letters
    of its name and `_` as a prefix. An empty instruction with the call's id
    follows them. A function that nothing calls any more is removed. Lowering
    inlines all calls by itself; the pass is for schedules that go on to transform
    the function's loops.

    Arrays are passed by reference and scalars by value. It refuses recursion, a
    sub-array that is smaller than the function's argument or has another number
    of axes, and overlapping sub-arrays unless the function reads each shared
    element before it writes it.
  }];
}

// Making one kernel of several.

include "LoopyDialect/Transforms/PassBase.td"

def FuseKernels : Loopy_Transformation<"fuse-kernels", [
    ListOption<"kernels", "kernels", "std::string", "The kernels to fuse; by default all">,
    Option<"name", "name", "std::string", "", "The result's name; by default `f_and_g`">,
    ListOption<"suffixes", "suffixes", "std::string",
               "For each kernel, what its temporaries get if their names clash">,
    ListOption<"dataFlow", "data-flow", "std::string",
               "`x:0:1` says that kernel 1 uses the `x` that kernel 0 writes">,
    Option<"duplicateInitialized", "duplicate-initialized", "bool", "true",
           "Keep each kernel's copy of constant tables that are equal">,
    ListOption<"collapseInsnIds", "collapse-insn-ids", "std::string",
               "Instructions that are equal in several kernels, and are kept once">]> {
  let summary = "Replace several kernels by one that does the work of all";
  let description = [{
    Arguments and inames of one name become one, and an argument that one kernel
    reads and another writes is both input and output. Equal rules are kept once.
    Temporaries, other rules and instruction ids are renamed apart. The
    assumptions and priorities of all kernels hold.

    The result is that of the kernels called one after another: in the order of
    `data-flow`, and otherwise as listed. Shared inames that would change it are
    refused, as are arguments that differ in type, shape or layout. Kernels that
    conflict and that no `data-flow` connects still need `--add-dependency`.
  }];
}

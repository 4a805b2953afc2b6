// The passes that describe kernels and change nothing.

include "mlir/Pass/PassBase.td"

def PrintKernelStats : Pass<"print-kernel-stats"> {
  let summary = "Print exact counts of operations, accesses, barriers and footprints";
  let description = [{
    Writes to standard output, as formulas in the kernel's parameters, and as
    numbers where `params` gives their values. The kernel need not pass the
    checks of lowering.
  }];
  let dependentDialects = ["::mlir::loopy::LoopyDialect"];
  let options = [
    ListOption<"params", "params", "std::string",
               "Values of parameters: n:512,m:256">,
    Option<"subgroupSize", "subgroup-size", "int", "32",
           "The number of work-items in a sub-group">,
    Option<"countRedundantWork", "count-redundant-work", "bool", "false",
           "Count an instruction again along the hardware axes that it does not use">,
    Option<"countWithinSubscripts", "count-within-subscripts", "bool", "true",
           "Count the arithmetic in subscripts">,
    Option<"within", "within", "std::string", "",
           "The instructions to count, in the match language">,
    ListOption<"filter", "filter", "std::string",
               "The rows to keep, by globs on their fields: space:global,dtype:float*">,
    ListOption<"groupBy", "group-by", "std::string",
               "The fields to keep; rows that agree in them are added up">,
    ListOption<"tables", "tables", "std::string",
               "The tables to list, of ops, memory, sync, footprint and launches; by default all">,
    Option<"chip", "chip", "std::string", "", "The chip to predict the time of each launch for">,
    Option<"format", "format", "std::string", "\"table\"", "table or json">,
    Option<"kernel", "kernel", "std::string", "",
           "The kernel or function to count; by default each kernel">
  ];
}

def PrintDependencyGraph : Pass<"print-dependency-graph"> {
  let summary = "Print the instructions, their dependencies and their loops for Graphviz";
  let description = [{
    Writes one `digraph` for each kernel and function to standard output.
  }];
  let options = [
    Option<"kernel", "kernel", "std::string", "",
           "The kernel or function to draw; by default each">
  ];
}

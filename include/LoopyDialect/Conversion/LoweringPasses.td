// The passes that check kernels and lower them to upstream dialects.

include "LoopyDialect/Transforms/PassBase.td"

def CheckKernel : Loopy_Pass<"check-kernel"> {
  let summary = "Run the checks of lowering, and change nothing";
  let description = [{
    Looks for races, dependences carried by parallel inames, accesses without an
    order, accesses out of bounds, wrongly used hardware axes, loops that cannot
    be nested or unrolled, and temporaries that outlive their launch.
  }];
}

def LowerToSCF : Pass<"lower-to-scf", "::mlir::ModuleOp"> {
  let summary = "Lower kernels to `func` and `scf`";
  let description = [{
    Each kernel becomes a function on flat memrefs. The group axes of a launch
    are one `scf.parallel`, and its local axes are loops between barriers.
  }];
}

def LowerToOpenMP : Pass<"lower-to-openmp", "::mlir::ModuleOp"> {
  let summary = "Lower kernels to `func`, `scf` and `omp`";
  let description = [{
    As `--lower-to-scf`, with the groups shared among OpenMP threads. Each thread
    allocates its temporaries once.
  }];
}

def LowerToGPU : Pass<"lower-to-gpu", "::mlir::ModuleOp"> {
  let summary = "Lower kernels to the `gpu` dialect";
  let description = [{
    Each kernel becomes a `gpu.module` with one `gpu.func` for each launch, and a
    host function that allocates global temporaries and launches them.
  }];
  let options = [
    Option<"subgroupSize", "subgroup-size", "unsigned", "32",
           "The width of shuffles in reductions; 0 uses local memory alone">,
    Option<"matrixUnits", "matrix-units", "std::string", "",
           "The chip whose matrix instructions `--use-matrix-units` gets, such as `sm_80` or `gfx942`">
  ];
}

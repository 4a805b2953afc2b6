// The passes that tune a schedule for GPUs.

#ifndef LOOPY_GPU_PASSES_TD
#define LOOPY_GPU_PASSES_TD

include "LoopyDialect/Transforms/PassBase.td"

def PipelinePrefetch : Loopy_Transformation<"pipeline-prefetch", [
  ListOption<"temporaryNames", "temporary-names", "std::string",
             "The local temporaries that `--add-prefetch` or `--precompute` made">,
  Option<"iname", "iname", "std::string", "",
         "The sequential loop in which they are filled">
]> {
  let summary = "Fill a local temporary one iteration ahead of its uses";
  let description = [{
    The temporary gets a first axis of length 2. Each iteration of `iname` reads
    one half and fills the other for the next iteration, and a new instruction,
    `ID_first`, fills the first half before the loop. The loop then needs one
    barrier instead of two. On NVIDIA GPUs from `sm_80` on, a plain copy of 4, 8
    or 16 bytes is asynchronous, and overlaps with the iteration's computation.

    One instruction must fill the temporary, from variables that the kernel does
    not write, and each read must find what its own iteration was given. The loop
    must have no gaps, and be the innermost that the filling and the reads share.
    Python loopy has no such transformation.
  }];
}

def SetResidentGroups : Loopy_Transformation<"set-resident-groups", [
  Option<"count", "count", "int64_t", "0", "The number of groups, from 1 to 32">
]> {
  let summary = "Say how many groups should run at once on one multiprocessor";
  let description = [{
    NVIDIA's assembler then gives each work-item as many registers as that
    allows, and no more. A low count lets it start loads early, and a high one
    hides latency with other groups but may spill. It is the second argument of
    CUDA's `__launch_bounds__`, and needs a constant group size. Results do not
    change, other targets ignore it, and a `.knl` file does not keep it.
  }];
}

def UseMatrixUnits : Loopy_Transformation<"use-matrix-units", [
  Option<"rows", "rows", "std::string", "", "The iname along the rows of the result">,
  Option<"columns", "columns", "std::string", "",
         "The iname along its columns, best the one along which it is contiguous">,
  ListOption<"tile", "tile", "int64_t",
             "The rows, columns and terms that a group takes at once; by default what suits the chip">,
  Option<"stages", "stages", "int64_t", "0",
         "The tiles of each operand that local memory holds, from 2 to 8; by default as many as fit">,
  Option<"tf32", "tf32", "bool", "false", "Lets `float32` operands be rounded to 11 significant bits">
]> {
  let summary = "Compute the sums of products in a launch on the matrix units";
  let description = [{
    The instructions within `rows` and `columns` must be all of their launch. Each
    term of their sums is a factor that does not vary along the columns, times one
    that does not vary along the rows. Their other inames are batches.

    The sums stay plain sums. The pass splits both inames by 16 onto the grid,
    which is the schedule that is proved and counted, and marks the launch. On
    NVIDIA GPUs from `sm_80` on, gfx90a and gfx942, lowering then builds tiles,
    fragments and a pipeline in its place. Other targets keep that schedule, with a
    remark. A `.knl` file does not keep the mark. See
    [Matrix units](../matrix-units.md).
  }];
}

#endif

// Choosing a schedule.

include "LoopyDialect/Transforms/OptionKinds.td"

def AutoSchedule : Loopy_Transformation<"auto-schedule", [
  Text<"target", "target", "The kind of device; by default the command's, or else `cuda`">,
  Text<"chip", "chip", "The processor; by default the command's, or else the target's">,
  Names<"sizes", "sizes", "Typical values of scalar arguments and of bounds from data, as `n:4096`">,
  Names<"choices", "choices", "Other values for the numbers that the templates choose, as `group:128`">,
  Text<"emit", "emit", "A flag file to write the chosen passes to, each with its reason">,
  Switch<"explain", "explain", "Report the steps that were tried and refused">
]> {
  let summary = "Choose a schedule for each kernel that has no hardware tags";
  let description = [{
    Fuses producers into their consumers, classifies each nest by its
    dependences, strides and counts, and applies a template of public passes.
    Hints steer the choice and never affect a result. Where a loop cannot run in
    parallel, a remark names the dependence.
  }];
}

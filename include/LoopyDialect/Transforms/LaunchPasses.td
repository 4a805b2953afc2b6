// Transformations of kernels with several launches.

include "LoopyDialect/Transforms/PassBase.td"

def SaveAndReloadTemporaries : Loopy_Transformation<"save-and-reload-temporaries", [
    Option<"entrypoint", "entrypoint", "std::string", "", "Another name for `kernel`">]> {
  let summary = "Carry private and local temporaries across global barriers";
  let description = [{
    A temporary `t` whose value a later launch reads gets the global `t_save_slot`.
    That has one axis for each hardware axis of `t`'s writers (group axes only, if
    `t` is local), and then the axes of `t`. A launch that writes `t` saves it at
    its end. One that reads `t`, or writes only part of it, reloads it first. Dead
    temporaries and constant tables are not saved.

    The pass prepares the kernel as `--prepare-kernel` does, and adds the
    dependencies that keep each instruction in its launch. It belongs after the
    passes that tag inames and add barriers.
  }];
}

loopy_add_command(loopy-opt LoopyCommandLimits)

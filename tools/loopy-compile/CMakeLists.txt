loopy_add_command(loopy-compile LoopyTools)

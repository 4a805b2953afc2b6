loopy_add_command(builder-mistakes LoopyTools)

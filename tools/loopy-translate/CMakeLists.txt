loopy_add_command(loopy-translate LoopyTools)

loopy_add_command(convert-sets LoopyDialect)

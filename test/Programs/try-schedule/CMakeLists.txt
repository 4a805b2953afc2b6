loopy_add_command(try-schedule LoopyTools)

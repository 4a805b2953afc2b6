loopy_add_command(count-points LoopyPolyhedral)

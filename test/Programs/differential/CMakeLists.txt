loopy_add_command(chain-server LoopyTools)

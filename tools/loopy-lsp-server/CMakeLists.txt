loopy_add_command(loopy-lsp-server LoopyTools)

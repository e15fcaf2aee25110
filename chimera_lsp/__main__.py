from chimera_lsp.cli._main import main

main()

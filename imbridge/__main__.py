from imbridge.cli.main import main

main()

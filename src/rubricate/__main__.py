from rubricate.app.cli.main import main

main()

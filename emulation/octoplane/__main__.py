from octoplane.cli.main import main

main()

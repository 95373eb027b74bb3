from shaketable.cli.main import main

main()

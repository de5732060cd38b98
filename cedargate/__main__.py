from cedargate.cli.main import main

main()

from histoselect.cli import main

main()

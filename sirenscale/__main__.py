from sirenscale.cli import main

main()

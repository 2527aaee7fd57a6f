from askance.fronts.cli import main

main()

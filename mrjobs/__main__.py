from mrjobs.cli import main

main()

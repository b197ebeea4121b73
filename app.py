"""Starts the command line in a clone. With no arguments it opens the page on an example."""

from passlens.cli import main

if __name__ == "__main__":
    main()

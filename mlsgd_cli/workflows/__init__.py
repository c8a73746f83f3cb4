"""One module for each command: its entry for the command line and for Python, and the list of its steps."""

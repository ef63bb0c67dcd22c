"""The ways in: the command line, and the processes that we start ourselves."""

"""Private. The ways in: the command line, the Python API, and the processes that we start ourselves."""

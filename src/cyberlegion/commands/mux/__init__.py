"""The commands of `cyber-mux`."""

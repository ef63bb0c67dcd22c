"""`cyber-mux template`."""

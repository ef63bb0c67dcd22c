"""`cyber-mux send`."""

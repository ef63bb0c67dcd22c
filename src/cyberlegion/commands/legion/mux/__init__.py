"""`cyberlegion mux`."""

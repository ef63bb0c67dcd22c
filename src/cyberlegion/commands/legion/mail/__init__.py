"""`cyberlegion mail`."""

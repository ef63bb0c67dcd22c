"""`cyberlegion admin`."""

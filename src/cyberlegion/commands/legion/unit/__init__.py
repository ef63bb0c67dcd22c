"""`cyberlegion unit`."""

"""`cyberlegion agent`."""

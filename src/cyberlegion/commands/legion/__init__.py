"""The commands of `cyberlegion`."""

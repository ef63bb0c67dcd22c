"""`completion`."""

from cyberlegion.commands.completion import declared

COMMAND = declared("cyber-mux")

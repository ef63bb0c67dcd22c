"""`completion`."""

from cyberlegion.commands.completion import declared

COMMAND = declared("cyberlegion")

"""`mux mode`: the same as `cyber-mux mode`."""

from cyberlegion.commands.declare import Command
from cyberlegion.commands.mux.mode import COMMAND as SAME

COMMAND = Command(
    SAME.summary, SAME.run, shape=SAME.shape, effect="read", confined=True, examples=["cyberlegion mux mode"]
)

"""`python -m cyberlegion`."""

from cyberlegion.frontends.entry import legion

legion()

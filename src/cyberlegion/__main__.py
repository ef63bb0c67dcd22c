"""`python -m cyberlegion`."""

from cyberlegion.frontends.cli import legion

legion()

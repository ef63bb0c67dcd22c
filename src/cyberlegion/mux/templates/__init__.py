"""Templates: arrangements of panes, kept as JSON files."""

from cyberlegion.mux.templates.applying import apply, check_folders
from cyberlegion.mux.templates.catalog import find
from cyberlegion.mux.templates.model import Template

__all__ = ["Template", "apply", "check_folders", "find"]

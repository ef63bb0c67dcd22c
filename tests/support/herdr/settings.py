"""The person's `config.toml`. The stand-in reads it at each use, where herdr needs a reload."""

import os
import tomllib
from pathlib import Path


def setting(name, default):
    file = Path(os.environ["XDG_CONFIG_HOME"], "herdr/config.toml")
    table = tomllib.loads(file.read_text()) if file.exists() else {}
    *sections, key = name.split(".")
    for section in sections:
        table = table.get(section, {})
    return table.get(key, default)

"""The user's own Codex settings, read leniently: Codex will say what is wrong with its own file."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Mapping
from typing import Any

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.text import MIB, read_file
from cyberlegion.legion.harnesses.wiring import Site


def read(env: Mapping[str, str]) -> dict[str, Any]:
    path = os.path.join(Site(None, env).folder(".codex", "CODEX_HOME"), "config.toml")
    try:
        return tomllib.loads(read_file(path, MIB))
    except (CodedError, ValueError, RecursionError):
        return {}


def table(config: dict[str, Any], *keys: str) -> dict[str, Any]:
    """Empty if there is no table under those keys."""
    for key in keys:
        value = config.get(key)
        config = value if isinstance(value, dict) else {}
    return config

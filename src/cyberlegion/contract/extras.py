"""Optional packages: a missing one is an error that says how to add it to this very installation."""

from __future__ import annotations

import os
import sys

from cyberlegion.contract.errors import CodedError, command_line


def require(module: str, requirement: str) -> None:
    """Make sure that `module`, which installing `requirement` provides, can be imported."""
    try:
        __import__(module)
    except ImportError:
        message = f"this command needs the package {requirement}; install it with: {_install(requirement)}"
        raise CodedError("extra-missing", message) from None


def _install(requirement: str) -> str:
    from importlib.util import find_spec

    if os.path.exists(os.path.join(sys.prefix, "pipx_metadata.json")):
        return command_line("pipx inject", os.path.basename(sys.prefix), requirement)
    if os.path.exists(os.path.join(sys.prefix, "uv-receipt.toml")) or not find_spec("pip"):
        return command_line("uv pip install --python", sys.executable, requirement)
    return command_line("", sys.executable, "-m", "pip", "install", requirement).lstrip()

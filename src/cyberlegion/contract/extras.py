"""Optional packages: a missing one is an error that says how to add it to this very installation."""

from __future__ import annotations

import os
import sys

from cyberlegion.contract.errors import CodedError, command_line

# Each extra of pyproject.toml: the modules that we need of it, and the requirement that provides them.
EXTRAS = {
    "top": (["textual"], "textual>=8.2,<9"),
    "mcp": (["mcp.server.runner"], "mcp>=2.4,<3"),
    "link": (["nats", "nkeys"], "nats-py[nkeys]>=2.17,<3"),
}


def require(module: str) -> None:
    """Make sure that `module`, which is one of `EXTRAS`, can be imported."""
    if not _can_import(module):
        requirement = next(requirement for modules, requirement in EXTRAS.values() if module in modules)
        message = f"this command needs the package {requirement}; install it with: {_install(requirement)}"
        raise CodedError("extra-missing", message, ["cyberlegion mux doctor --missing"])


def missing() -> dict[str, str]:
    """The command that installs each extra that is not there."""
    return {
        name: _install(requirement)
        for name, (modules, requirement) in EXTRAS.items()
        if not all(map(_can_import, modules))
    }


def _can_import(module: str) -> bool:
    try:
        __import__(module)
    except ImportError:
        return False
    return True


def _install(requirement: str) -> str:
    """It names only the other package: ours is on no index, and a new install would drop other extras."""
    from importlib.util import find_spec

    if os.path.exists(os.path.join(sys.prefix, "pipx_metadata.json")):
        return command_line("pipx inject", os.path.basename(sys.prefix), requirement)
    if os.path.exists(os.path.join(sys.prefix, "uv-receipt.toml")) or not find_spec("pip"):
        return command_line("uv pip install --python", sys.executable, requirement)
    return command_line("", sys.executable, "-m", "pip", "install", requirement).lstrip()

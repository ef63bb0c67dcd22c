"""The command that installs tmux on this machine."""

from __future__ import annotations

import os
import sys

from cyberlegion.mux import programs

# The system's own package managers come first.
_COMMANDS = {
    "apt": "sudo apt install tmux",
    "dnf": "sudo dnf install tmux",
    "yum": "sudo yum install tmux",
    "pacman": "sudo pacman -S tmux",
    "zypper": "sudo zypper install tmux",
    "apk": "sudo apk add tmux",
    "brew": "brew install tmux",
    "port": "sudo port install tmux",
    "nix-env": "nix-env -iA nixpkgs.tmux",
}


def command() -> str:
    path = os.pathsep.join([os.environ.get("PATH", ""), "/usr/bin", "/sbin"])
    # macOS has an `apt` too, which is Java's.
    managers = ("brew", "port") if sys.platform == "darwin" else tuple(_COMMANDS)
    return _COMMANDS[next((name for name in managers if programs.which(name, path)), managers[0])]

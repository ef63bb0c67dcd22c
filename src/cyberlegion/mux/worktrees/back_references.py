"""`.worktreeinclude` copies that still lead to the checkout they came from, as a copied `.venv` does.

Only links, and the few files in which installers write a path, are looked at.
"""

from __future__ import annotations

import os
import re

from cyberlegion.mux.worktrees import includes
from cyberlegion.mux.worktrees.on_disk import OnDisk
from cyberlegion.mux.worktrees.record import Worktree

# Python's editable installs, in their three forms.
_EDITABLE = re.compile(r"\.(pth|egg-link)$|(^|/)_+editable[^/]*\.py$")
# Scripts name their interpreter, or their environment, near the top.
_LAUNCHER = re.compile(r"(^|/)\.?bin/[^/]+$")
_READ_BYTES = 1 << 14


def find(worktree: Worktree) -> list[str]:
    """One such copy for each top-level folder that has any."""
    copies = includes.copies(OnDisk(worktree))
    found: dict[str, str] = {}
    for path in sorted(copies, key=lambda path: (not _EDITABLE.search(path), path)):
        top = path.partition("/")[0]
        is_suspect = copies[path].startswith("link:") or _EDITABLE.search(path) or _LAUNCHER.search(path)
        if is_suspect and top not in found and _leads_back(worktree, path):
            found[top] = path
    return sorted(found.values())


def _leads_back(worktree: Worktree, path: str) -> bool:
    file = os.path.join(worktree.path, path)
    if os.path.islink(file):
        # A link to one plain file, such as a shared `.env`, loads no code.
        loads_code = os.path.isdir(file) or bool(_LAUNCHER.search(path))
        return loads_code and _names_origin(worktree, os.path.realpath(file))
    if not os.path.isfile(file):
        return False
    try:
        with open(file, "rb") as opened:
            start = opened.read(_READ_BYTES)
    except OSError:
        return False
    return b"\0" not in start and _names_origin(worktree, os.fsdecode(start))


def _names_origin(worktree: Worktree, text: str) -> bool:
    # The worktree's own path may begin with the origin's.
    text = text.replace(worktree.path, "")
    origins = "|".join(re.escape(folder) for folder in (worktree.source, worktree.main))
    return bool(re.search(rf"(?<![\w.-])({origins})(?![\w.-])", text))

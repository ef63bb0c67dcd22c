"""A worktree of a repository that the user has trusted counts as trusted, which Gemini doesn't know.

Such a unit gets a copy of the user's trust file, with its worktree added.
"""

from __future__ import annotations

import os
from collections.abc import Mapping

from cyberlegion.legion.harnesses import refusals
from cyberlegion.legion.harnesses.launching import Order
from cyberlegion.mux.repository import locate, read_note


def with_worktree(order: Order, trust_file: str) -> dict[str, str] | None:
    """The user's rules and one for the unit's worktree. None if theirs are to decide."""
    rules = refusals.setting(trust_file)
    checkout = locate(order.cwd)
    if not isinstance(rules, dict) or checkout is None:
        return None
    if order.workplace != order.cwd:
        worktree = os.path.realpath(order.workplace)
    else:
        worktree = checkout.root
        # Any folder can claim to be a worktree, so the repository must say so too.
        known = os.path.join(checkout.git_dir, read_note(checkout.git_dir, "gitdir"))
        is_listed = os.path.dirname(checkout.git_dir) == os.path.join(checkout.common_dir, "worktrees")
        if not is_listed or os.path.realpath(known) != os.path.join(worktree, ".git"):
            return None
    if _level(rules, worktree) or _level(rules, checkout.main) not in ("TRUST_FOLDER", "TRUST_PARENT"):
        return None
    return rules | {worktree: "TRUST_FOLDER"}


def _level(rules: Mapping[str, str], folder: str) -> str | None:
    """That of the longest rule that covers the folder."""
    for path in sorted(rules, key=len, reverse=True):
        top = os.path.realpath(os.path.dirname(path) if rules[path] == "TRUST_PARENT" else path)
        if os.path.commonpath([top, folder]) == top:
            return rules[path]
    return None

"""git without the hooks and settings that could pick a side, hide a file, prompt, or run on afterwards."""

from __future__ import annotations

import os

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.git import Git, of_repository
from cyberlegion.mux.repository import Checkout, checkout_at

_SETTINGS = {
    "core.hooksPath": os.devnull,
    "gc.auto": "0",
    "maintenance.auto": "false",
    # Every file is checked out, and every edit is noticed.
    "core.sparseCheckout": "false",
    "index.sparse": "false",
    "core.fsmonitor": "",
    "core.ignoreStat": "false",
    "core.trustctime": "true",
    "core.checkStat": "default",
    "core.untrackedCache": "false",
    "core.splitIndex": "false",
    "submodule.recurse": "false",
    # git takes a detached HEAD for a branch of that name.
    "branch.HEAD.mergeOptions": "",
    "rerere.enabled": "false",
    "merge.default": "text",
    "merge.directoryRenames": "conflict",
    # With this, git would read the attributes of the work that is being merged.
    "merge.renormalize": "false",
    "merge.autoStash": "false",
    "merge.verifySignatures": "false",
    "commit.gpgSign": "false",
    "log.showSignature": "false",
    "i18n.commitEncoding": "UTF-8",
    "i18n.logOutputEncoding": "UTF-8",
}


def checkout_of(repo: str) -> Checkout:
    checkout = checkout_at(repo)
    if checkout is None:
        raise CodedError("not-a-repository", f"{repo} is no longer a git repository")
    return checkout


def plain_git(checkout: Checkout) -> Git:
    # This is how git hands `-c` to its children. It outranks every file, and GIT_CONFIG_COUNT.
    ours = " ".join(f"'{key}={value}'" for key, value in _SETTINGS.items())
    settings = f"{os.environ.get('GIT_CONFIG_PARAMETERS', '')} {ours}".lstrip()
    # A replacement ref would show us another commit than the one that lands.
    return of_repository(checkout).using(GIT_CONFIG_PARAMETERS=settings, GIT_NO_REPLACE_OBJECTS="1")

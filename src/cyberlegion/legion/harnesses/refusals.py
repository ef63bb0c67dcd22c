"""Checks before a launch, for a harness that takes a hook's silence for leave to go on."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Collection, Iterable
from typing import Any

from cyberlegion.contract import jsonc
from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.access.model import Access
from cyberlegion.legion.harnesses import variables

_DAY = 24 * 3600
# Near the longest that Node's timers can wait. The gate always answers before this.
HOOK_SECONDS = 24 * _DAY


def check_relaying(harness: str, access: Access) -> None:
    if access.relays and not access.is_unattended:
        message = (
            f"{harness} doesn't tell a hook which calls would raise a dialog; "
            "give --on-ask owner with --access read or edit"
        )
        raise CodedError("access-unsupported", message, retries=[{"access": "read"}])
    if access.relays and access.ask_timeout > HOOK_SECONDS - _DAY:
        raise CodedError("usage-error", f"{harness} can wait 23 days for an answer; shorten --ask-timeout")


def check_flags(harness: str, flags: Iterable[str], refused: Collection[str]) -> None:
    for flag in flags:
        if flag in refused:
            fix = "leave it out, and use --access and --allow to say what the unit may do"
            message = f"{harness}'s {flag} would lift the unit's limits; {fix}"
            raise CodedError("usage-error", message, retries=[{"args": []}])


def hooks_are_off(harness: str, setting: str, file: str) -> CodedError:
    message = f"{harness} can't be held to limits while {setting} in {file} turns its hooks off; remove that"
    return CodedError("access-unsupported", message)


def setting(file: str, *keys: str) -> Any:
    """The value under those keys in a JSON file, or None. The harness will say if the file is broken."""
    for text in variables.texts_of([file]):
        with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
            value = json.loads(jsonc.without_trailing_commas(jsonc.without_comments(text)))
            for key in keys:
                value = value[key]
            return value
    return None

"""The access that a spawn comes to, from its flags, its definition and the settings."""

from __future__ import annotations

import os
from collections.abc import Sequence

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.legion.access import shell, tool_rules
from cyberlegion.legion.access.model import ASK, DEFAULT_ASK_TIMEOUT, EDIT, READ, Access
from cyberlegion.mux.repository import locate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cyberlegion.legion.agents.definition import Definition


def grant(
    definition: Definition | None,
    *,
    level: str | None,
    allow: Sequence[str],
    relays: bool,
    ask_timeout: float | None,
    allowed_by_setting: Sequence[str],
    check: str | None,
    home: str,
) -> tuple[Access, list[str]]:
    """The access, and a warning for each thing that was asked for and is not in it."""
    warnings: list[str] = []
    level = level or (definition.limits.access if definition else None) or ASK
    if allow and level != EDIT:
        raise CodedError(
            "usage-error",
            "--allow names commands for a unit that may edit; leave it out, or add --access edit",
            retries=[{"allow": []}, {"access": "edit"}],
        )
    for prefix in allow:
        if shell.prefix_words(prefix) is None:
            message = (
                f"--allow takes the first words of one command, such as 'npm test', not {quoted(prefix)}"
            )
            raise CodedError("usage-error", message)
    access = Access(
        level, relays=relays, ask_timeout=DEFAULT_ASK_TIMEOUT if ask_timeout is None else ask_timeout
    )
    if definition:
        warnings += _narrow(access, definition)
    prefixes = [*allow, *allowed_by_setting]
    if definition:
        warnings += _add_its_commands(prefixes, definition, access.level, check, home)
    if access.level == EDIT:
        access.allow, access.check = list(dict.fromkeys(prefixes)), check
    return access, warnings


def level_of(definition: Definition) -> str:
    """What it comes to with no flag."""
    return READ if definition.limits.permission_mode == "plan" else definition.limits.access or ASK


def _add_its_commands(
    prefixes: list[str], definition: Definition, level: str, check: str | None, home: str
) -> list[str]:
    warnings = []
    for prefix in definition.limits.allow:
        left_out = f"allow: {quoted(prefix)} of {quoted(definition.name)} was left out"
        if level != EDIT:
            warnings.append(f"{left_out}: only a unit that may edit runs commands")
        elif is_covered(prefix, [*prefixes, check or ""]) or _is_the_users_own(definition, home):
            prefixes.append(prefix)
        else:
            fix = "grant it with --allow or the setting cyberlegion.allow"
            warnings.append(f"{left_out}, since it came with a repository or a plugin; {fix}")
    return warnings


def is_covered(prefix: str, granted: Sequence[str]) -> bool:
    """Whether every command that starts with `prefix` also starts with one of `granted`."""
    words = shell.prefix_words(prefix) or []
    return any(start and words[: len(start)] == start for start in map(shell.prefix_words, granted))


def _narrow(access: Access, definition: Definition) -> list[str]:
    warnings, name = [], quoted(definition.name)
    access.tools, access.denied_tools = definition.limits.tools, definition.limits.denied_tools
    for rule in tool_rules.inexact([*(access.tools or []), *access.denied_tools]):
        warnings.append(f"the pattern of {quoted(rule)} in {name} can't be held exactly")
    if definition.limits.permission_mode == "plan":
        if access.level == EDIT:
            warnings.append(f"the access is read, since {name} has permissionMode: plan")
        access.level = READ
    elif definition.limits.permission_mode not in (None, "default", "manual"):
        warnings.append(f"the permissionMode of {name} was left out: only plan is taken up; use --access")
    return warnings


def _is_the_users_own(definition: Definition, home: str) -> bool:
    """Not one that arrived with a clone or a plugin. A home folder may itself be a repository."""
    if ":" in definition.name or f"{os.sep}plugins{os.sep}" in definition.path:
        return False
    checkout = locate(os.path.dirname(definition.path))
    return checkout is None or os.path.realpath(checkout.root) == os.path.realpath(home)

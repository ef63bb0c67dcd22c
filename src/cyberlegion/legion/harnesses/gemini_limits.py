"""What the launch of a Gemini CLI unit with limits adds, and what it refuses.

A `read` or `edit` unit has one policy, in place of its user's. It runs what the gate has stamped (see
`gemini_gate`), what only reads, and the unit's mail. So if the gate doesn't run, nothing else does.
"""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.access.model import Access
from cyberlegion.legion.harnesses import gemini_gate, refusals, toml
from cyberlegion.legion.harnesses.allowance import FOR_UNITS
from cyberlegion.legion.harnesses.launching import Order
from cyberlegion.legion.harnesses.wiring import gate_command

# Naming extensions leaves ours out.
_ESCAPING = ("-e", "--extensions", "-w", "--worktree", "--acp", "--experimental-acp")
_WIDENING = ("-y", "--yolo", "--approval-mode", "--allowed-tools", "--policy", "--admin-policy")
_PATTERNS = {"commandPrefix", "commandRegex", "argsPattern"}
_UNJUDGED = (
    "Denied, since cyberlegion's gate did not judge this call: Gemini CLI's hooks are not running. "
    "Say so in your reply."
)


def check(order: Order, access: Access, settings: Sequence[str]) -> None:
    """`settings` are Gemini's files, the weakest first."""
    refusals.check_relaying("gemini", access)
    refused = (*_ESCAPING, *_WIDENING) if access.is_unattended else _ESCAPING
    refusals.check_flags("gemini", _flags(order.args), refused)
    for file in settings:
        disabled = refusals.setting(file, "hooksConfig", "disabled")
        if isinstance(disabled, list) and "cyberlegion" in disabled:
            raise refusals.hooks_are_off("gemini", "hooksConfig.disabled", file)
    for file in reversed(settings):
        enabled = refusals.setting(file, "hooksConfig", "enabled")
        if enabled is False:
            raise refusals.hooks_are_off("gemini", "hooksConfig.enabled", file)
        if enabled:
            break


def _flags(args: Sequence[str]) -> Iterator[str]:
    """It reads `--allowedTools` as `--allowed-tools`, `--y` as `-y`, and `-dy` as `-d -y`."""
    for word in args:
        if long := re.match(r"--([\w-]{2,})", word):
            yield "--" + re.sub("[A-Z]", r"-\g<0>", long[1]).lower()
        elif short := re.match(r"--?([A-Za-z]+)", word):
            yield from (f"-{letter}" for letter in short[1])


def gate_hook(stamp: str | None) -> dict[str, Any]:
    event = f"{gemini_gate.EVENT}-{stamp}" if stamp else gemini_gate.EVENT
    timeout = refusals.HOOK_SECONDS * 1000
    return {"type": "command", "command": gate_command("gemini", event), "timeout": timeout}


def policy(stamp: str, users_policies: Mapping[str, str]) -> str:
    """A rule with a pattern spares a command Gemini's own guesses, and leaves a denied tool on offer, so
    that the model hears the gate's reason."""
    stamped = {"toolName": "*", "argsPattern": stamp, "decision": "allow", "priority": 998}
    mail = {"toolName": gemini_gate.SHELL, "commandPrefix": FOR_UNITS.starts()}
    rules = [
        *(rule | {"priority": 999} for rule in _denials(users_policies)),
        stamped | {"allowRedirection": True, "allowCommandSubstitution": True},
        mail | {"decision": "allow", "priority": 997},
        {"toolName": gemini_gate.HARMLESS, "decision": "allow", "priority": 997},
        {"toolName": "*", "argsPattern": ".", "decision": "deny", "priority": 996, "denyMessage": _UNJUDGED},
    ]
    return "rule = [\n" + "".join(f"{toml.inline(rule)},\n" for rule in rules) + "]\n"


def _denials(policies: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    """The user's rules against particular commands and arguments. One against a whole tool is the
    default to which their other rules make exceptions, and the access takes the place of those."""
    for path, text in policies.items():
        try:
            rules = tomllib.loads(text).get("rule", [])
            yield from (rule for rule in rules if rule.get("decision") == "deny" and _PATTERNS & rule.keys())
        except (tomllib.TOMLDecodeError, AttributeError, TypeError) as fault:
            message = f"can't read the rules in your {path} ({fault}); mend or remove that file"
            raise CodedError("access-unsupported", message) from None

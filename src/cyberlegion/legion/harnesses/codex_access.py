"""How Codex is launched with an access: the gate's hooks, and its own sandbox behind them.

The sandbox is a permission profile. Chosen on the command line, it outranks the user's `sandbox_mode`.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.access import tool_rules
from cyberlegion.legion.access.model import EDIT, Access
from cyberlegion.legion.harnesses import codex_config, refusals, toml
from cyberlegion.legion.harnesses.codex_gate import BEFORE, DIALOG, NOTES_VARIABLE
from cyberlegion.legion.harnesses.launching import Launch, Order
from cyberlegion.legion.harnesses.wiring import gate_command
from cyberlegion.mux.git import Git
from cyberlegion.mux.repository import checkout_at

# A call runs if its hook times out, and the timeout is part of what the user reviews. So it is a year.
_HOOK_SECONDS = 366 * 24 * 3600
# Only the questions that a hook can answer.
_ASKING = {"granular": {"sandbox_approval": True, "rules": True, "mcp_elicitations": False}}
_NOTES = "allowed"
UNTRUSTED = (
    "Codex has no record that you trust cyberlegion's gate hooks; trust them in the unit's pane, at its "
    "dialog or with /hooks. Without them, only its sandbox limits the unit"
)

# Options, features and the starts of settings that would take the gate away.
_UNGATING = ("--remote", "--search", "hooks", "features.hooks", "features.codex_hooks", "web_search")
# Those that would change the sandbox, or who is asked.
_WIDENING = (
    *("-s", "--sandbox", "-a", "--ask-for-approval", "--approve-for-me", "--full-auto", "--yolo"),
    *("--dangerously-bypass-approvals-and-sandbox", "--add-dir", "-C", "--cd", "--worktree"),
    *("sandbox", "approval", "permissions", "default_permissions", "features.unified_exec_tty"),
    *("features.image_generation", "features.use_legacy_landlock"),
)


def gate_hooks() -> dict[str, dict[str, Any]]:
    """They are the same for every unit, so that the user reviews them once."""
    return {
        event: {"type": "command", "command": gate_command("codex", event), "timeout": _HOOK_SECONDS}
        for event in (BEFORE, DIALOG)
    }


def arguments(order: Order, access: Access) -> list[str]:
    """All but the hooks."""
    _check(order.args, access)
    found: dict[str, object] = {"features.hooks": True}
    # The search runs at the provider, where no hook sees it.
    if access.is_unattended or not _has_tool(access, "WebSearch"):
        found["web_search"] = "disabled"
    if access.is_unattended or access.narrows_tools:
        # No hook sees what is typed to a running command. With no terminal, nothing can be.
        found["features.unified_exec_tty"] = False
    if access.is_unattended:
        found |= {
            "features.image_generation": False,
            "approval_policy": _ASKING if access.relays else "never",
            "approvals_reviewer": "user",
            "default_permissions": _profile(order),
            f"permissions.{_profile(order)}.filesystem": _places(order, access),
        }
    return [word for name, value in found.items() for word in ("-c", f"{name}={toml.inline(value)}")]


def unenforced(access: Access) -> list[str]:
    """Its one tool for reading is the shell."""
    readers = ("Read", "Grep", "Glob")
    denied = [name for name in readers if tool_rules.covers(access.denied_tools, [name], None, in_doubt=True)]
    if denied and any(_has_tool(access, name) for name in ("Bash", *readers)):
        return [f"disallowedTools: {', '.join(denied)} can't be held, since Codex reads with its shell"]
    return []


def equip(launch: Launch, order: Order, access: Access) -> None:
    has_notes = access.is_unattended and access.relays
    launch.env[NOTES_VARIABLE] = os.path.join(order.folder, _NOTES) if has_notes else ""
    launch.files[f"{_NOTES}/.keep"] = ""
    if access.level != EDIT:
        return

    def open_git_folders() -> None:
        key = f"permissions.{_profile(order)}.filesystem="
        index = next(index for index, word in enumerate(launch.argv) if word.startswith(key))
        launch.argv[index] = key + toml.inline(_places(order, access) | git_places(order.workplace))

    launch.with_own_worktree = open_git_folders


def _profile(order: Order) -> str:
    """Named for the unit, since Codex would merge it with one of the same name in a repository's config."""
    return "cyberlegion-" + re.sub("[^A-Za-z0-9]", "", os.path.basename(order.folder))


def _places(order: Order, access: Access) -> dict[str, str]:
    places = {":root": "read", order.hub: "write"}
    # While any path is denied, Codex also lets no `allow` rule lift the sandbox.
    places[os.path.join(order.folder, _NOTES)] = "deny"
    if access.level == EDIT:
        places[order.workplace] = "write"
        chosen = codex_config.table(codex_config.read(order.env), "sandbox_workspace_write")
        for place, key in ((":slash_tmp", "exclude_slash_tmp"), (":tmpdir", "exclude_tmpdir_env_var")):
            if not chosen.get(key):
                places[place] = "write"
    return places


def git_places(worktree: str) -> dict[str, str]:
    """What a commit or a merge there writes. Hooks and config are not among them."""
    checkout = checkout_at(worktree)
    if checkout is None or checkout.git_dir == checkout.common_dir:
        return {}
    shared = ["objects", "logs", "lfs", "reftable" if checkout.in_reftable else "refs/heads"]
    has_resolutions = os.path.isdir(os.path.join(checkout.common_dir, "rr-cache"))
    if has_resolutions or Git(worktree).ask("config", "--type=bool", "rerere.enabled") == "true":
        shared.append("rr-cache")
    places = {checkout.git_dir: "write"}
    for name in shared:
        # git makes some only when it first needs them, which it could not do from the sandbox.
        path = os.path.realpath(os.path.join(checkout.common_dir, name))
        try:
            os.makedirs(path, exist_ok=True)
        except OSError as error:
            raise CodedError(
                "git-failed", f"can't make {path} for the unit's commits: {error.strerror}"
            ) from None
        places[path] = "write"
    # These say which config and hooks git obeys when someone outside the sandbox runs it there.
    for name in ("commondir", "gitdir", "config.worktree", "modules"):
        if os.path.exists(path := os.path.join(checkout.git_dir, name)):
            places[path] = "read"
    return places


def _has_tool(access: Access, name: str) -> bool:
    if tool_rules.covers(access.denied_tools, [name], None, in_doubt=True):
        return False
    return access.tools is None or tool_rules.covers(access.tools, [name], None, in_doubt=False)


def _check(args: Sequence[str], access: Access) -> None:
    refused = [*_UNGATING, *_WIDENING] if access.is_unattended else list(_UNGATING)
    if access.narrows_tools:
        refused.append("features.unified_exec_tty")
    if not access.is_unattended and _has_tool(access, "WebSearch"):
        refused = [name for name in refused if "search" not in name]
    names = _named(args)
    settings = [name for name in names if not name.startswith("-") and name.startswith(tuple(refused))]
    refusals.check_flags("codex", names, [*refused, *settings, "features", "--"])
    if access.relays and access.ask_timeout > _HOOK_SECONDS - 3600:
        raise CodedError("usage-error", "Codex can wait a year for an answer; shorten --ask-timeout")


def _named(args: Sequence[str]) -> list[str]:
    """Each option in Codex's arguments, and each setting that they change."""
    names = []
    for word, following in zip(args, [*args[1:], ""], strict=False):
        if word.startswith("--"):
            option, _, value = word.partition("=")
        elif word.startswith("-"):
            option, value = word[:2], word[2:].removeprefix("=")
        else:
            continue
        names.append(option)
        if option in ("-c", "--config"):
            names.append(re.sub(r"[\s\"']", "", (value or following).partition("=")[0]))
        elif option in ("--enable", "--disable"):
            names.append(f"features.{value or following}")
    return names


def is_trusted(groups: Mapping[str, list[Any]], args: Sequence[str], env: Mapping[str, str]) -> bool:
    """Whether the user's config has Codex's record that they trust the gate. `groups` precede its hooks."""
    from hashlib import sha256

    states = codex_config.table(codex_config.read(env), "hooks", "state")
    for event, hook in gate_hooks().items():
        name = re.sub("(?<=.)(?=[A-Z])", "_", event).lower()
        state = codex_config.table(
            states, f"/<session-flags>/config.toml:{name}:{len(groups.get(event, []))}:0"
        )
        identity = {"event_name": name, "hooks": [hook | {"async": False}]}
        text = json.dumps(identity, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
        matches = state.get("trusted_hash") == f"sha256:{sha256(os.fsencode(text)).hexdigest()}"
        if state.get("enabled") is False or not (matches or "--dangerously-bypass-hook-trust" in args):
            return False
    return True

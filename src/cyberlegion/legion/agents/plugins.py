"""Claude Code's own folder, and the plugins that are installed there and switched on."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cyberlegion.contract import text
from cyberlegion.contract.errors import CodedError
from cyberlegion.mux import repository


@dataclass(frozen=True)
class Plugin:
    """`sources` are the files and folders that hold its definitions."""

    name: str
    root: str
    sources: list[str]


def claude_folder(home: str, env: Mapping[str, str]) -> str:
    return os.path.abspath(env.get("CLAUDE_CONFIG_DIR") or os.path.join(home, ".claude"))


def enabled(projects: Sequence[str], home: str, env: Mapping[str, str]) -> list[Plugin]:
    """`projects` are the working folder and those above it in its repository, nearest first."""
    claude = claude_folder(home, env)
    store = env.get("CLAUDE_CODE_PLUGIN_CACHE_DIR") or os.path.join(claude, "plugins")
    installed = _object(_read(store, "installed_plugins.json"), "plugins")
    if not installed:
        return []
    # A linked worktree also heeds the local settings of its main checkout.
    checkout = repository.locate(projects[0])
    with_main = [*projects, checkout.main] if checkout else projects
    files = [
        *(os.path.join(project, ".claude/settings.local.json") for project in with_main),
        *(os.path.join(project, ".claude/settings.json") for project in projects),
        os.path.join(claude, "settings.json"),
    ]
    switches: dict[str, Any] = {}
    for file in reversed(files):
        switches |= _object(_read(file), "enabledPlugins")
    markets = _read(store, "known_marketplaces.json")
    plugins = []
    for key in sorted(installed):
        if switches.get(key) and (record := _installation(installed[key], with_main)):
            name, _, market = key.partition("@")
            plugins.append(_plugin(name, record, _object(markets, market)))
    return plugins


def _installation(records: Any, projects: Sequence[str]) -> dict[str, Any] | None:
    """The one for this project, else the user's, else any. The first format had a single record."""
    usable = [
        record
        for record in (records if isinstance(records, list) else [records])
        if isinstance(record, dict) and isinstance(record.get("installPath"), str)
    ]
    return max(
        usable, key=lambda it: (it.get("projectPath") in projects, it.get("scope") == "user"), default=None
    )


def _plugin(name: str, record: dict[str, Any], market: dict[str, Any]) -> Plugin:
    root = record["installPath"]
    entry = _object(record, "entryDeclarations")
    # From a marketplace that is a local folder, a plugin is read where it lies, not from its copy.
    if _object(market, "source").get("source") == "directory" and entry.get("relativeSource"):
        root = os.path.normpath(f"{market.get('installLocation')}/{entry['relativeSource']}")
    manifest = _read(root, ".claude-plugin/plugin.json")
    # The manifest's list replaces the usual folder, and the marketplace's adds to it.
    paths = [*(_paths(manifest) or ["agents"]), *_paths(entry)]
    sources = [os.path.normpath(os.path.join(root, path)) for path in paths]
    return Plugin(str(manifest.get("name") or name), root, sources)


def _paths(declarations: dict[str, Any]) -> list[str]:
    value = declarations.get("agents")
    return [path for path in (value if isinstance(value, list) else [value]) if isinstance(path, str)]


def _read(*path: str) -> dict[str, Any]:
    """Claude Code passes over a file that it can't read, and so do we."""
    try:
        value = json.loads(text.read_file(os.path.join(*path), 16 * text.MIB))
    except (CodedError, ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _object(parent: dict[str, Any], key: str) -> dict[str, Any]:
    value = parent.get(key)
    return value if isinstance(value, dict) else {}

"""Finding agent definitions. These need no hub, only the caller's folder and environment."""

from __future__ import annotations

import os
from collections.abc import Mapping

from cyberlegion.contract.shape import Payload
from cyberlegion.legion.agents import catalog, definition
from cyberlegion.legion.agents.definition import Definition
from cyberlegion.legion.hub.location import home
from cyberlegion.legion.lifecycle import granting


def find(
    cwd: str,
    env: Mapping[str, str],
    *,
    name: str | None = None,
    file: str | None = None,
    folder: str | None = None,
) -> Definition:
    """The one in `file`, or else the one called `name`. `folder` is then the only one searched."""
    if file:
        return definition.load(os.path.join(cwd, file))
    return catalog.find(name or "", cwd, home(env), folder, env)


def scan(
    cwd: str, env: Mapping[str, str], folder: str | None = None
) -> tuple[list[Definition], list[catalog.Broken]]:
    """Those that can be used, and the files that gave none."""
    return catalog.scan(cwd, home(env), folder, env)


def describe_limits(found: Definition) -> Payload:
    limits = found.limits
    return {
        "access": granting.level_of(found),
        "allow": limits.allow,
        "tools": limits.tools,
        "disallowedTools": limits.denied_tools,
    }

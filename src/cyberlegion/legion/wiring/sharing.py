"""A file of ours in the user's home that serves every project, and so goes only with the last of them.

It lists, in comments at its end, the projects that `init` was run for. One counts while it has our hooks.
"""

from __future__ import annotations

import os
import re
from urllib.parse import quote, unquote

from cyberlegion.legion.harnesses.base import Harness
from cyberlegion.legion.harnesses.wiring import Site
from cyberlegion.legion.hub.location import home
from cyberlegion.legion.wiring.settings_file import holds_ours

_PREFIX = "# Used by: "
_LINE = re.compile(rf"^{_PREFIX}(.+)\n", re.MULTILINE)


def split(text: str) -> tuple[str, set[str]]:
    """The text without its list, and the projects in that."""
    return _LINE.sub("", text), {unquote(path, errors="surrogateescape") for path in _LINE.findall(text)}


def joined(text: str, projects: set[str]) -> str:
    return text + "".join(f"{_PREFIX}{quote(os.fsencode(path), safe='/ ')}\n" for path in sorted(projects))


def to_list(site: Site) -> set[str]:
    """The user's own settings and home folder need no line, since they are always looked at."""
    return {site.project} if site.project and site.project != home(site.env) else set()


def is_used_elsewhere(harness: Harness, site: Site, listed: set[str]) -> bool:
    """A file from 0.1.0 lists nothing, and a project may move, so those that the harness knows count too."""

    def files(project: str | None) -> set[str]:
        return {os.path.realpath(item.file) for item in harness.wiring(Site(project, site.env))}

    projects = (None, home(site.env), *listed, *harness.known_projects(site))
    others = {file for project in projects for file in files(project)}
    return any(map(holds_ours, others - files(site.project)))

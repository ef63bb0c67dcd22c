"""The live values that an argument's `offers` names, each with a few words about it. Nothing is written.

Each source takes the values that the line has so far, and imports only what it needs.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cyberlegion.commands.declare import Offer

Values = Mapping[str, Any]
Candidates = dict[str, str]

# A person is waiting at a prompt.
_PATIENCE = 0.3


def _units(values: Values, only: str | None = None) -> Candidates:
    from cyberlegion.legion.operations import team

    units = team.glance(_path(values, "space"), patience=_PATIENCE)
    # Running units are listed first, and a handle that two have had means the running one.
    return {unit.handle: unit.harness or "" for unit in reversed(units) if only in (None, unit.status)}


def _recipients(values: Values) -> Candidates:
    return {
        **_units(values),
        "@children": "The units that you spawned",
        "@all": "The other units of this repository",
    }


def _branches(values: Values) -> Candidates:
    from cyberlegion.mux.git import Git

    names = Git(os.getcwd()).ask("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads")
    return dict.fromkeys((names or "").splitlines(), "")


def _landings(values: Values) -> Candidates:
    from cyberlegion.legion.operations import landing

    rows = landing.glance(_path(values, "space"), patience=_PATIENCE)
    return {row["id"]: f"{row['source']}, {row['state']}" for row in rows}


def _plans(values: Values) -> Candidates:
    from cyberlegion.legion.operations import task_views

    return task_views.plan_names(_path(values, "space"), patience=_PATIENCE)


def _tasks(values: Values) -> Candidates:
    from cyberlegion.legion.operations import task_views

    return task_views.keys(_path(values, "space"), values.get("plan"), patience=_PATIENCE)


def _definitions(values: Values) -> Candidates:
    from cyberlegion.legion.operations import definitions

    good, _ = definitions.scan(os.getcwd(), os.environ, _path(values, "dir"))
    return {each.name: each.description or "" for each in good}


def _panes(values: Values) -> Candidates:
    from cyberlegion.mux import reaching
    from cyberlegion.mux.detect import surroundings

    panes = reaching.for_panes(surroundings(os.environ)).panes()
    labels = {pane.label: pane.ref.id for pane in panes if pane.label}
    return labels | {pane.ref.id: pane.label or pane.command or "" for pane in panes}


def _templates(values: Values) -> Candidates:
    from cyberlegion.mux.templates import catalog

    entries, _ = catalog.scan(os.getcwd(), os.environ)
    return {entry.name: entry.source for entry in entries if not entry.shadowed}


def _keys(values: Values) -> Candidates:
    from cyberlegion.mux.keys import NAMES

    return dict.fromkeys(NAMES, "")


def _path(values: Values, key: str) -> str | None:
    """The shell hands over a word before it has expanded it."""
    return os.path.expanduser(os.path.expandvars(values[key])) if key in values else None


SOURCES: dict[Offer, Callable[[Values], Candidates]] = {
    "units": _units,
    "recipients": _recipients,
    "owners": lambda values: _units(values, "standing"),
    "definitions": _definitions,
    "panes": _panes,
    "templates": _templates,
    "keys": _keys,
    "work": lambda values: _branches(values) | _units(values),
    "branches": _branches,
    "landings": _landings,
    "plans": _plans,
    "tasks": _tasks,
}

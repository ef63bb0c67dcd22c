"""Reading landings."""

from __future__ import annotations

import json
import sqlite3
from dataclasses import fields

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.landing.record import Cause, Checks, Landing, State

_OPEN = "state IN ('queued', 'checking', 'held')"


def get(hub: Hub, landing_id: str) -> Landing | None:
    return next(iter(_select(hub, "id = ?", landing_id)), None)


def open_ones(hub: Hub) -> list[Landing]:
    """Oldest first, as every list here is."""
    return _select(hub, _OPEN)


def repositories(hub: Hub) -> list[str]:
    return [repo for (repo,) in hub.rows("SELECT DISTINCT repo FROM landings")]


def homes(hub: Hub) -> list[sqlite3.Row]:
    """The `repo`, `id` and `home` of one landing for each repository and home."""
    return hub.rows("SELECT repo, max(id), home FROM landings GROUP BY repo, home")


def outlines(hub: Hub, repo: str) -> list[sqlite3.Row]:
    """All of a repository's, without their logs."""
    columns = 'id, onto, source, "commit", state, state_at, landed_as, home'
    return hub.rows(f"SELECT {columns} FROM landings WHERE repo = ? ORDER BY seq", repo)


def in_queue(hub: Hub, repo: str, onto: str) -> list[Landing]:
    """The open entries of one target."""
    return _select(hub, f"repo = ? AND onto = ? AND {_OPEN}", repo, onto)


def moves(hub: Hub, repo: str, onto: str) -> dict[str, str]:
    """Each commit to which a lander has moved the target, or is just moving it, and the tip before."""
    sql = """SELECT landed_as, landed_on FROM landings
             WHERE repo = ? AND onto = ? AND landed_as != landed_on ORDER BY seq"""
    return {row["landed_as"]: row["landed_on"] for row in hub.rows(sql, repo, onto)}


def being_checked(hub: Hub) -> set[str]:
    return {row[0] for row in hub.rows(f"SELECT id FROM landings WHERE {_OPEN} AND state = 'checking'")}


def listed(
    hub: Hub, repo: str | None, units: list[str] | None, *, ended: bool, limit: int | None
) -> tuple[list[Landing], int]:
    """The open ones, then perhaps the ended ones, latest first; and how many there are in all.

    `repo` and `units`, as authors or submitters, narrow it unless they are None.
    """
    among = "IN (SELECT value FROM json_each(?2))"
    scope = f"(?1 ISNULL OR repo = ?1) AND (?2 ISNULL OR author {among} OR submitter {among})"
    values = repo, None if units is None else json.dumps(units)
    found = _select(hub, f"{scope} AND {_OPEN}", *values)
    count = len(found)
    if ended:
        rest = f"FROM landings WHERE {scope} AND NOT {_OPEN}"
        count += hub.value(f"SELECT count(*) {rest}", *values) or 0
        latest = _select(hub, f"seq IN (SELECT seq {rest} ORDER BY seq DESC LIMIT ?3)", *values, limit or -1)
        found += reversed(latest)
    return found[:limit], count


def _select(hub: Hub, where: str, *parameters: object) -> list[Landing]:
    found = []
    for row in hub.rows(f"SELECT * FROM landings WHERE {where} ORDER BY seq", *parameters):
        values = {each.name: row[each.name] for each in fields(Landing)}
        values |= {name: json.loads(row[name]) for name in ("protect", "paths")}
        values |= {name: bool(row[name]) for name in ("squash", "quiet", "flaky")}
        values |= {"state": State(row["state"]), "cause": row["cause"] and Cause(row["cause"])}
        values["checks"] = Checks(**json.loads(row["checks"]))
        found.append(Landing(**values))
    return found

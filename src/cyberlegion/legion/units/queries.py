"""Reading the `units` table. "Running" here means as last recorded; `liveness` knows who has died since.

A handle belongs to at most one running or standing unit; the table's index holds that.
"""

from __future__ import annotations

import json

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.units import liveness
from cyberlegion.legion.units.record import Status, Unit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    # A plan's name, and the key of a task in it or None.
    OpenWork = tuple[str, str | None]

_ENDED = "status IN ('exited', 'closed')"


def get(hub: Hub, unit_id: str | None) -> Unit | None:
    return _first(hub, "id = ?", unit_id)


def refresh(hub: Hub, unit: Unit) -> bool:
    """Bring `unit` up to date. False if its record is gone."""
    for row in hub.rows("SELECT * FROM units WHERE id = ?", unit.id):
        unit.load(row)
        return True
    return False


def by_handle(hub: Hub, handle: str) -> Unit | None:
    """The unit that took this handle last."""
    return _first(hub, f"handle = ? ORDER BY {_ENDED}, named_at DESC, rowid DESC", handle)


def by_name(hub: Hub, name: str) -> Unit | None:
    """By id, else by handle."""
    return get(hub, name) or by_handle(hub, name)


def by_alias(hub: Hub, name: str) -> Unit | None:
    return get(hub, hub.value("SELECT unit FROM aliases WHERE name = ?", name))


def among(hub: Hub, ids: Iterable[str]) -> list[Unit]:
    return _select(hub, "id IN (SELECT value FROM json_each(?))", json.dumps(list(ids)))


def not_closed(hub: Hub) -> list[Unit]:
    return _select(hub, "status != 'closed'")


def listed(hub: Hub, *, everyone: bool, limit: int | None) -> tuple[list[Unit], int]:
    """The units that are not closed, running ones first, and how many there are. Only `everyone`
    includes those that were pruned, and those of other machines."""
    where = "status != 'closed' AND (? OR NOT pruned AND host ISNULL)"
    # Two queries, so that neither has to sort the whole table.
    units: list[Unit] = []
    for part in ("+status != 'exited'", "status = 'exited'"):
        room = limit - len(units) if limit else -1
        units += _select(hub, f"{where} AND {part} ORDER BY rowid LIMIT ?", everyone, room)
    return units, hub.value(f"SELECT count(*) FROM units WHERE {where}", everyone) or 0


def closed(hub: Hub, limit: int | None) -> tuple[list[Unit], int]:
    """This machine's, the latest first, and how many there are."""
    where = "status = 'closed' AND host ISNULL"
    units = _select(hub, f"{where} ORDER BY status_at DESC, rowid DESC LIMIT ?", limit or -1)
    return units, hub.value(f"SELECT count(*) FROM units WHERE {where}") or 0


def standing(hub: Hub) -> list[Unit]:
    return _select(hub, "status = 'standing' AND host ISNULL")


def blocked(hub: Hub) -> list[Unit]:
    return _select(hub, "status = 'blocked' AND host ISNULL")


def children(hub: Hub, unit_id: str) -> list[Unit]:
    return _select(hub, "spawned_by = ? ORDER BY rowid", unit_id)


def descendants(hub: Hub, unit_id: str) -> list[Unit]:
    """This machine's that are not closed, also those below one that is."""
    where = """id IN (WITH RECURSIVE tree (id) AS (
                   VALUES (?1) UNION SELECT child.id FROM units AS child, tree WHERE spawned_by = tree.id
               ) SELECT id FROM tree) AND id != ?1 AND status != 'closed' AND host ISNULL ORDER BY rowid"""
    return _select(hub, where, unit_id)


def lineage(hub: Hub, unit_id: str | None) -> list[Unit]:
    """That unit, its spawner, and so on up."""
    found: dict[str, Unit] = {}
    while unit_id not in found and (unit := get(hub, unit_id)):
        found[unit.id], unit_id = unit, unit.spawned_by
    return list(found.values())


def spawned_and_running(hub: Hub) -> list[Unit]:
    return _select(hub, f"recipe NOTNULL AND host ISNULL AND NOT {_ENDED}")


def in_repository(hub: Hub, repo: str | None) -> list[Unit]:
    return _select(hub, "host ISNULL AND repo IS ? ORDER BY rowid", repo)


def in_pane(hub: Hub, pane_key: str) -> list[Unit]:
    """Running ones first, then the latest."""
    where = "pane_key = ? AND status != 'closed' ORDER BY status = 'exited', created_at DESC"
    return _select(hub, where, pane_key)


def in_folder(hub: Hub, path: str) -> list[Unit]:
    """The running units that work in that folder or below it."""
    return _select(hub, f"instr(cwd || '/', ?) = 1 AND status != 'standing' AND NOT {_ENDED}", path + "/")


def running_in(hub: Hub, harness_process: str) -> list[Unit]:
    after_the_boot = "substr(harness_process, instr(harness_process, '|') + 1)"
    found = _select(hub, f"{after_the_boot} = ? AND NOT {_ENDED}", harness_process.partition("|")[2])
    return [unit for unit in found if liveness.is_same(unit.harness_process, harness_process)]


def in_a_turn(hub: Hub, hook_key: int) -> list[Unit]:
    """The units behind one quiet mark that may be about to finish a tool call."""
    return _select(hub, "hook_key = ? AND status IN ('working', 'blocked')", hook_key)


def asked_on(hub: Hub, thread: str, asker: str) -> list[Unit]:
    """The units that were briefed on a thread to reply to `asker`, or that it wrote to there."""
    where = """id != ?2 AND (thread = ?1 AND report_to = ?2
               OR id IN (SELECT recipient FROM messages WHERE thread = ?1 AND +sender = ?2))"""
    return _select(hub, where, thread, asker)


def ports(hub: Hub) -> tuple[set[int], set[int]]:
    """The first ports of the running units, and those of the exited ones."""
    rows = hub.rows("SELECT port, status = 'exited' FROM units WHERE port NOTNULL AND status != 'closed'")
    return {port for port, exited in rows if not exited}, {port for port, exited in rows if exited}


def to_prune(hub: Hub) -> list[Unit]:
    where = "host ISNULL AND status != 'closed' AND (pending NOTNULL OR NOT pruned) ORDER BY rowid"
    return _select(hub, where)


def with_worktrees(hub: Hub) -> list[Unit]:
    return _select(hub, "worktree NOTNULL")


def local(hub: Hub, limit: int) -> list[Unit]:
    """This machine's units that are not closed: running ones first, then the latest."""
    where = "host ISNULL AND status != 'closed' ORDER BY status = 'exited', created_at DESC LIMIT ?"
    return _select(hub, where, limit)


def on_host(hub: Hub, host: str) -> list[Unit]:
    return _select(hub, "host = ?", host)


def resolve(hub: Hub, ref: str, repo: Callable[[], str | None]) -> Unit:
    """The unit that a REF names: an id, else a handle, else a worktree branch of `repo()`.

    It may be a closed one, but only if nothing else matches.
    """
    named = by_name(hub, ref)
    if named and (named.id == ref or not named.is_closed):
        return named
    on_branch = _select(hub, "branch = ? AND repo = ? ORDER BY created_at DESC", ref, repo())
    running = [unit for unit in on_branch if not unit.status.has_ended]
    matches = running or [unit for unit in on_branch if unit.status is Status.EXITED]
    if len(matches) > 1:
        raise CodedError(
            "ambiguous-unit",
            f"{len(matches)} units are on the branch {quoted(ref)}; name one by its id",
            ["cyberlegion unit who"],
            candidates=[{"id": unit.id, "handle": unit.handle, "cwd": unit.cwd} for unit in matches],
        )
    if found := next(iter(matches), named) or next(iter(on_branch), None):
        return found
    raise CodedError(
        "unit-not-found",
        f"no unit has the id, handle or branch {quoted(ref)}",
        ["cyberlegion unit who --all" if "@" in ref else "cyberlegion unit who"],
    )


def open_work(hub: Hub, unit_id: str) -> OpenWork | None:
    """The task that it has, or else its latest unfinished plan. Hooks ask, so this is not in `tasks`."""
    sql = """SELECT name, key, 0 AS rank, state_at AS since FROM tasks JOIN plans ON plans.id = plan
             WHERE unit = ? AND attempt NOTNULL
             UNION ALL
             SELECT name, NULL, 1, created_at FROM plans WHERE made_by = ? AND EXISTS (
                 SELECT 1 FROM tasks WHERE plan = plans.id
                 AND state IN ('waiting', 'ready', 'running', 'landing', 'parked'))
             ORDER BY rank, since DESC LIMIT 1"""
    return next(((row["name"], row["key"]) for row in hub.rows(sql, unit_id, unit_id)), None)


def has_task(hub: Hub, unit_id: str) -> bool:
    """A task is claimed for a unit before that is spawned."""
    return bool(hub.value("SELECT 1 FROM tasks WHERE unit = ? AND attempt NOTNULL LIMIT 1", unit_id))


def require_open(unit: Unit) -> Unit:
    if unit.is_closed:
        raise CodedError("unit-gone", f"{quoted(unit.handle)} was closed", ["cyberlegion unit who"])
    return unit


def _select(hub: Hub, where: str, *parameters: object) -> list[Unit]:
    return [Unit(row) for row in hub.rows(f"SELECT * FROM units WHERE {where}", *parameters)]


def _first(hub: Hub, where: str, *parameters: object) -> Unit | None:
    return next(iter(_select(hub, f"{where} LIMIT 1", *parameters)), None)

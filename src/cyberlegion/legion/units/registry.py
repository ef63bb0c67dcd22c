"""The `units` table. A record outlives its unit, so that old mail keeps its names.

A handle belongs to at most one running or standing unit; the table's index holds that.
"""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.contract.times import now
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.units.record import Unit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

ENDED = ("exited", "closed")
HANDLE_LIMIT = 64


def select(hub: Hub, where: str, *parameters: object) -> list[Unit]:
    return [Unit(row) for row in hub.rows(f"SELECT * FROM units WHERE {where}", *parameters)]


def get(hub: Hub, unit_id: str | None) -> Unit | None:
    return next(iter(select(hub, "id = ?", unit_id)), None)


def by_handle(hub: Hub, handle: str) -> Unit | None:
    """The unit that took this handle last."""
    order = "status IN ('exited', 'closed'), named_at DESC, rowid DESC"
    return next(iter(select(hub, f"handle = ? ORDER BY {order} LIMIT 1", handle)), None)


def by_alias(hub: Hub, name: str) -> Unit | None:
    return get(hub, hub.value("SELECT unit FROM aliases WHERE name = ?", name))


def add_alias(hub: Hub, name: str, unit_id: str) -> None:
    hub.change("INSERT OR REPLACE INTO aliases VALUES (?, ?)", name, unit_id)


def drop_aliases(hub: Hub, unit_id: str) -> None:
    hub.change("DELETE FROM aliases WHERE unit = ?", unit_id)


def insert(hub: Hub, **columns: object) -> Unit:
    columns = {"created_at": now(), "named_at": now(), "status_at": now(), **columns}
    marks = ", ".join("?" * len(columns))
    sql = f"INSERT INTO units ({', '.join(columns)}) VALUES ({marks}) RETURNING *"
    return Unit(hub.change(sql, *columns.values())[0])


def update(hub: Hub, unit: Unit, **columns: object) -> None:
    """Change the row, and `unit` with it."""
    if columns.get("status", unit.status) != unit.status:
        columns.setdefault("status_at", now())
    if columns.get("handle", unit.handle) != unit.handle:
        columns["named_at"] = now()
    assignments = ", ".join(f"{name} = ?" for name in columns)
    hub.change(f"UPDATE units SET {assignments} WHERE id = ?", *columns.values(), unit.id)
    unit.__dict__.update(columns)


def reassign_children(hub: Hub, old_parent: str, new_parent: str) -> None:
    for column in ("spawned_by", "report_to"):
        hub.change(f"UPDATE units SET {column} = ? WHERE {column} = ?", new_parent, old_parent)


def erase(hub: Hub, unit_id: str) -> None:
    """Forget a unit that never came to be."""
    with hub.transaction():
        drop_aliases(hub, unit_id)
        hub.change("DELETE FROM units WHERE id = ?", unit_id)


def resolve(hub: Hub, ref: str, repo: Callable[[], str | None]) -> Unit:
    """The unit that a REF names: an id, else a handle, else a worktree branch of `repo()`.

    It may be a closed one, but only if nothing else matches.
    """
    named = get(hub, ref) or by_handle(hub, ref)
    if named and (named.id == ref or named.status != "closed"):
        return named
    on_branch = select(hub, "branch = ? AND repo = ? ORDER BY created_at DESC", ref, repo())
    running = [unit for unit in on_branch if unit.status not in ENDED]
    matches = running or [unit for unit in on_branch if unit.status == "exited"]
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
        ["cyberlegion unit who" + " --all" * ("@" in ref)],
    )


def require_open(unit: Unit) -> Unit:
    if unit.status == "closed":
        raise CodedError("unit-gone", f"{quoted(unit.handle)} was closed", ["cyberlegion unit who"])
    return unit


def check_name(name: str, what: str) -> None:
    """The rules for a handle, which hold for a sender's label too."""
    if len(name) > HANDLE_LIMIT:
        raise CodedError("too-large", f"a {what} has at most {HANDLE_LIMIT} characters, not {len(name)}")
    if not name.strip() or not name.isprintable() or "@" in name or name.startswith("-"):
        message = f"{quoted(name)} can't be a {what}: use printable text with no @ and no leading -"
        raise CodedError("usage-error", message)


def taken(holder: Unit) -> CodedError:
    return CodedError(
        "handle-taken",
        f"the handle {quoted(holder.handle)} belongs to unit {holder.id}; choose another, or close that one",
        ["cyberlegion unit who", command_line("cyberlegion unit close", holder.id)],
    )

"""Starting a target's lander when there is work for it. A watcher loads this, and no more of landing."""

from __future__ import annotations

import os

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.units import copies, queries
from cyberlegion.legion.wake import detaching

# The folder among the bells where landers, waiters and runners listen, each under its own role.
BELL = "landings"
ENTRY = "cyberlegion.frontends.lander"
_DUE = "state IN ('queued', 'checking', 'held') AND state != 'held'"
# A file in that folder, which a sandboxed caller leaves for the watchers.
_REQUEST = ".wanted"
_PRIME = 2**128 - 159


def key(repo: str, onto: str) -> int:
    """A number for the target. `hashlib` would cost each watcher megabytes."""
    return int.from_bytes(os.fsencode(f"{repo}\0{onto}")) % _PRIME


def role(repo: str, onto: str) -> str:
    return f"lander{key(repo, onto):x}"


def is_running(hub: Hub, repo: str, onto: str) -> bool:
    return bool(bells.listeners(hub, BELL, role(repo, onto)))


def has_work(hub: Hub, repo: str, onto: str) -> bool:
    rows = hub.rows(f"SELECT id, home FROM landings WHERE repo = ? AND onto = ? AND {_DUE}", repo, onto)
    return any(controls(hub, *row) for row in rows)


def is_busy_with(hub: Hub, author: str) -> bool:
    """Whether a live lander has that unit's work queued, or is checking it."""
    rows = hub.rows(f"SELECT DISTINCT repo, onto FROM landings WHERE author = ? AND {_DUE}", author)
    return any(is_running(hub, *row) for row in rows)


def controls(hub: Hub, landing_id: str, home: str | None) -> bool:
    """False in a copy of the hub that the entry was submitted to, while that hub still has it."""
    return not (home and copies.is_another_hub(hub, home) and copies.has(home, "landings", landing_id))


def ensure(hub: Hub, repo: str, onto: str) -> None:
    """Call it once the work has been committed. A lander that runs was rung by that.

    A sandbox would hold the lander too, so from inside one the watchers are asked.
    """
    if is_running(hub, repo, onto) or not has_work(hub, repo, onto):
        return
    try:
        if detaching.is_sandboxed(hub):
            _ask_watchers(hub)
        else:
            start(hub, repo, onto)
    except OSError as error:
        message = f"the lander could not start: {error.strerror}; its entries stay queued, so try again"
        raise CodedError("land-held", message, ["cyberlegion land list"]) from None


def is_out_of_reach(hub: Hub, repo: str, onto: str) -> bool:
    """Whether none runs, and we are in a sandbox with no watcher to ask."""
    if not detaching.is_sandboxed(hub) or is_running(hub, repo, onto):
        return False
    return not any(bells.listeners(hub, unit.id, bells.WATCHER) for unit in queries.not_closed(hub))


def start_if_asked(hub: Hub) -> None:
    """For a watcher, which is outside any sandbox.

    A check has the environment of whoever starts its lander, so a watcher must not outrun a caller who can.
    """
    try:
        os.unlink(os.path.join(hub.root, "bells", BELL, _REQUEST))
    except FileNotFoundError:
        return
    for repo, onto in hub.rows(f"SELECT DISTINCT repo, onto FROM landings WHERE {_DUE}"):
        if not is_running(hub, repo, onto) and has_work(hub, repo, onto):
            start(hub, repo, onto)


def start(hub: Hub, repo: str, onto: str) -> None:
    detaching.start(bells.Listener(hub, BELL, role(repo, onto)), ENTRY, hub.root, repo, onto)


def _ask_watchers(hub: Hub) -> None:
    open(os.path.join(hub.folder("bells", BELL), _REQUEST), "w").close()
    for unit in queries.not_closed(hub):
        bells.ring(hub, unit.id, bells.WATCHER)

"""What landing leaves in the hub and in repositories: what is wrong with it, and what can go.

Several hubs may land in one repository, and a pin doesn't say whose it is. So a pin is removed only
through its record, by the hub that controls that, and only while something else holds its work.
"""

from __future__ import annotations

import os
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cached_property

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.turns import Turns
from cyberlegion.legion.landing import queries, states
from cyberlegion.legion.landing.record import OPEN, State
from cyberlegion.legion.units import copies
from cyberlegion.legion.units import queries as unit_queries
from cyberlegion.legion.wake import lander_start
from cyberlegion.mux.git import Git
from cyberlegion.mux.landing import bench, pins
from cyberlegion.mux.landing.plain_git import checkout_of, plain_git
from cyberlegion.mux.repository import checkout_at
from cyberlegion.mux.worktrees import merging
from cyberlegion.mux.worktrees.history import beyond

# A finding's kind, what it is, and its fix.
Finding = tuple[str, str, str]

_LASTING = ("--branches", "--tags", "--remotes")
# Looking for a rebased copy takes several git processes, so only a target's latest landings get that.
_MOST_COMPARED = 20


@dataclass(frozen=True)
class _Entry:
    """A landing without its log. `is_ours` is false for a copy of another hub's."""

    id: str
    onto: str
    source: str
    commit: str
    state: State
    state_at: int
    landed_as: str | None
    is_ours: bool

    @property
    def pin(self) -> str:
        return pins.PREFIX + self.id

    def __str__(self) -> str:
        return f"landing {self.id} of {quoted(self.source)}"


class _Repository:
    def __init__(self, hub: Hub, path: str) -> None:
        self.path = path
        self.exists = checkout_at(path) is not None
        # Before the records: a pin is made before its record, and removed after that has ended.
        self.pins = pins.listed(path) if self.exists else {}
        self.entries = [
            _Entry(id, onto, source, commit, State(state), at, as_, lander_start.controls(hub, id, home))
            for id, onto, source, commit, state, at, as_, home in queries.outlines(hub, path)
        ]
        self.ours = [entry for entry in self.entries if entry.is_ours]

    @cached_property
    def git(self) -> Git:
        return plain_git(checkout_of(self.path))

    def last_holders(self) -> list[_Entry]:
        """The ended entries whose pins alone hold work that no branch has, not even as a squash."""
        pinned = [entry for entry in self.ours if entry.state not in OPEN and entry.pin in self.pins]
        if not pinned:
            return []
        landed = {it.id: it.landed_as for it in pinned if it.landed_as and self.git.commit_of(it.landed_as)}
        adrift = set(beyond(self.git, [*(self.pins[it.pin] for it in pinned), *landed.values()], *_LASTING))
        adrift_only = [entry for entry in pinned if self.pins[entry.pin] in adrift]
        return [entry for entry in adrift_only if entry.id not in landed or landed[entry.id] in adrift]

    def idle_benches(self, hub: Hub) -> list[bench.Bench]:
        wanted = {entry.onto for entry in self.entries if entry.state in OPEN}
        found = bench.benches(self.path) if self.exists else []
        return [
            each
            for each in found
            if each.onto not in wanted and not lander_start.is_running(hub, self.path, each.onto)
        ]

    def command(self, verbs: str, *values: str) -> str:
        return command_line("git -C", self.path, *verbs.split(), *values)


def problems(hub: Hub) -> Iterator[Finding]:
    ours = [each for each in queries.open_ones(hub) if lander_start.controls(hub, each.id, each.home)]
    for repo, onto in dict.fromkeys((each.repo, each.onto) for each in ours):
        if not lander_start.is_running(hub, repo, onto) and lander_start.has_work(hub, repo, onto):
            what = f"work waits to land on {quoted(onto)} in {repo}, and no lander runs"
            yield "no-lander", what, "cyberlegion unit prune"
    for each in ours:
        if each.state is State.HELD:
            what = f"landing {each.id} of {quoted(each.source)} is held: {each.why}"
            yield "held-landing", what, command_line("cyberlegion land show", each.id)
    for path in queries.repositories(hub):
        try:
            yield from _disagreements(_Repository(hub, path))
        except CodedError as error:
            what = f"the landings of {path} can't be compared with git: {error.message}"
            yield "landing-mismatch", what, command_line("git -C", path, "fsck")


def leftovers(hub: Hub) -> Iterator[Finding]:
    for path in _repositories(hub):
        try:
            yield from _left_in(hub, _Repository(hub, path))
        except CodedError:
            continue  # It is among the problems, if it has any landing.


def collect(hub: Hub, cutoff: int, needed: Container[str], *, apply: bool) -> Payload:
    """The numbers of ended landings, of their pins and of idle benches. A record goes after its pin.

    Those whose ids are `needed` stay.
    """
    counts = {"landings": 0, "pins": 0, "benches": 0}
    controlled = _repositories(hub)
    for path in dict.fromkeys([*queries.repositories(hub), *controlled]):
        try:
            repo = _Repository(hub, path)
            kept = {*repo.last_holders(), *(entry for entry in repo.entries if entry.id in needed)}
        except CodedError:
            continue  # Nothing is deleted on a guess, and `admin check` names the fault.
        old = [it for it in repo.entries if it.state not in OPEN and it.state_at <= cutoff and it not in kept]
        refs = [entry.pin for entry in old if entry.is_ours and entry.pin in repo.pins]
        for each in repo.idle_benches(hub) if path in controlled else []:
            if _last_used(each) <= cutoff and (each.remove() if apply else _is_free(each)):
                counts["benches"] += 1
        if apply and old:
            pins.unpin(path, refs)
            Turns(hub).run([entry.id for entry in old], lambda landing_id: states.forget(hub, landing_id))
        counts["landings"] += len(old)
        counts["pins"] += len(refs)
    return counts


def cancel_all(copy: Hub) -> None:
    """In a backup. Restored later, it would otherwise land work that has been withdrawn since."""
    why = "the hub is a backup, made while it was open; if it has not landed since, submit it again"
    for landing in queries.open_ones(copy):
        with copy.transaction():
            states.requeue(copy, landing)
            states.cancel(copy, landing, why)


def _repositories(hub: Hub) -> list[str]:
    """Those in which this hub, and not one that it is a copy of, has landings or units."""
    found = [repo for repo, *first in queries.homes(hub) if lander_start.controls(hub, *first)]
    units = {unit.repo: unit for unit in unit_queries.not_closed(hub) if unit.repo and not unit.host}
    found += [repo for repo, unit in units.items() if not copies.is_elsewhere(hub, unit)]
    return list(dict.fromkeys(found))


def _disagreements(repo: _Repository) -> Iterator[Finding]:
    for entry in repo.ours:
        if entry.state not in OPEN:
            continue
        cancel = command_line("cyberlegion land cancel", entry.id)
        if not repo.exists:
            yield "landing-mismatch", f"{entry} is for {repo.path}, which is no repository", cancel
        elif repo.pins.get(entry.pin) == entry.commit:
            continue
        elif not repo.git.commit_of(entry.commit):
            yield "landing-mismatch", f"git no longer has the commit of {entry}", cancel
        # The lander pins what a sandboxed submitter could not, and unpins what has just landed.
        elif entry.pin in repo.pins or entry.state is State.HELD:
            fix = repo.command("update-ref", entry.pin, entry.commit)
            yield "landing-mismatch", f"the pin of {entry} was moved or deleted", fix
    landed = [entry for entry in repo.ours if entry.state is State.LANDED and repo.exists]
    for onto in dict.fromkeys(entry.onto for entry in landed):
        for entry in _undone(repo.git, onto, [entry for entry in landed if entry.onto == onto]):
            what = f"{entry} is recorded as landed, but {quoted(onto)} no longer has its work"
            yield "landing-mismatch", what, command_line("cyberlegion land show", entry.id)


def _undone(git: Git, onto: str, landed: list[_Entry]) -> list[_Entry]:
    """A target that was rebased still has the work. One that was deleted has been merged, or given up."""
    tip = git.commit_of(f"refs/heads/{onto}")
    if tip is None:
        return []
    off = set(beyond(git, [entry.landed_as or entry.commit for entry in landed], tip))
    strays = [entry for entry in landed if (entry.landed_as or entry.commit) in off]
    return [entry for entry in strays[-_MOST_COMPARED:] if not merging.is_merged(git, entry.commit, tip)]


def _left_in(hub: Hub, repo: _Repository) -> Iterator[Finding]:
    for entry in repo.last_holders():
        what = f"only {entry.pin} holds the work of {entry}; give it a branch, or delete that ref"
        yield "unlanded-work", what, repo.command("branch", f"unlanded-{entry.id}", entry.pin)
    unknown = {
        ref: repo.pins[ref] for ref in repo.pins if not queries.get(hub, ref.removeprefix(pins.PREFIX))
    }
    adrift = set(beyond(repo.git, unknown.values(), *_LASTING)) if unknown else set()
    for ref, commit in unknown.items():
        what = f"{ref} belongs to no landing of this hub, though it may to another hub's"
        if commit in adrift:
            name = f"unlanded-{ref.removeprefix(pins.PREFIX)}"
            yield "orphan-pin", f"{what}; no branch has its work", repo.command("branch", name, ref)
        else:
            yield "orphan-pin", what, repo.command("update-ref -d", ref, commit)
    for each in repo.idle_benches(hub):
        yield "idle-bench", each.path, "cyberlegion admin gc --older-than 7d"


def _is_free(each: bench.Bench) -> bool:
    is_free = each.hold()
    each.release()
    return is_free


def _last_used(each: bench.Bench) -> int:
    """By any hub. git replaces a file in the bench's private folder at each checkout."""
    checkout = checkout_at(each.path)
    try:
        return os.stat(checkout.git_dir).st_mtime_ns // 1_000_000 if checkout else 0
    except FileNotFoundError:
        return 0

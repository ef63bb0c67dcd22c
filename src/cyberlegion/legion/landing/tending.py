"""Keeping the queues going: trying held entries again, and starting the landers that are missing."""

from __future__ import annotations

import os
from collections.abc import Sequence

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.landing import queries, states
from cyberlegion.legion.landing.record import Cause, Landing, State
from cyberlegion.legion.wake import lander_start
from cyberlegion.mux.landing.target import Target


def tend(hub: Hub, repo: str | None = None) -> None:
    """It runs no check and waits for none. With nothing held, it runs no git either."""
    targets = dict.fromkeys((each.repo, each.onto) for each in queries.open_ones(hub))
    for main, onto in targets:
        if repo in (None, main) and hub.is_writable():
            held = [entry for entry in ours(hub, main, onto) if entry.state is State.HELD]
            _requeue(hub, _worth_retrying(main, onto, held) if held else [])
            lander_start.ensure(hub, main, onto)


def ours(hub: Hub, repo: str, onto: str) -> list[Landing]:
    """The target's open entries, except those of which this hub has only a copy."""
    return [
        each for each in queries.in_queue(hub, repo, onto) if lander_start.controls(hub, each.id, each.home)
    ]


def retry_if_moved(hub: Hub, target: Target, held: Sequence[Landing]) -> None:
    if held and (tip := target.tip()):
        _requeue(hub, [entry for entry in held if entry.held_at != tip])


def _worth_retrying(repo: str, onto: str, held: Sequence[Landing]) -> list[Landing]:
    try:
        target = Target(repo, onto)
        tip = target.tip()
    except CodedError:
        return []
    return [entry for entry in held if tip and (entry.held_at != tip or _may_have_cleared(target, entry))]


def _may_have_cleared(target: Target, entry: Landing) -> bool:
    if entry.cause is Cause.OVERLAP and entry.held_at and entry.held_as:
        # A lock of git's is the only path that is given whole.
        if any(os.path.isabs(path) and os.path.lexists(path) for path in entry.paths):
            return False
        try:
            return not target.obstacle(entry.held_at, entry.held_as)
        except CodedError:
            return True  # git may have pruned the merge, which no ref holds.
    return entry.cause is not Cause.TARGET_RED


def _requeue(hub: Hub, entries: Sequence[Landing]) -> None:
    if entries:
        with hub.transaction(durable=False):
            for entry in entries:
                states.retry(hub, entry)

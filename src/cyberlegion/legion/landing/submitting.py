"""Putting landings in their queue, and taking them out. Nothing here asks who the caller is.

An open entry is never doubled. The same commit on the same terms is the entry that is there already, and
any other commit of the same source takes the place of one that is not being checked.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.landing import outcomes, pinning, queries, states
from cyberlegion.legion.landing.record import Landing, State
from cyberlegion.legion.wake import detaching, lander_start
from cyberlegion.mux.landing import pins


def submit(hub: Hub, landings: Sequence[Landing]) -> list[Landing]:
    """`pin`, then `enqueue`."""
    pin(hub, landings)
    try:
        return enqueue(hub, landings)
    except CodedError:
        _unpin([each for each in landings if not queries.get(hub, each.id)])
        raise


def pin(hub: Hub, landings: Sequence[Landing], owner: str | None = None) -> None:
    """It runs git, so call it before any transaction. What a sandbox forbids is left to the lander.

    If we are killed before they are recorded, `pinning.drop_unrecorded` finds them by their `owner`.
    """
    for repo in {each.repo for each in landings}:
        try:
            pins.pin(repo, {each.pin: each.commit for each in landings if each.repo == repo}, owner)
        except CodedError:
            if not detaching.is_sandboxed(hub):
                raise


def enqueue(hub: Hub, landings: Sequence[Landing]) -> list[Landing]:
    """The entry that stands for each. Their landers start once the transaction, ours or the caller's, ends.

    A held entry that is submitted again is tried again.
    """
    entries: list[Landing] = []
    spare: list[Landing] = []
    with hub.transaction():
        for landing in landings:
            rivals = [it for it in queries.in_queue(hub, landing.repo, landing.onto) if _rivals(it, landing)]
            if same := next((it for it in rivals if _terms(it) == _terms(landing)), None):
                if same.state is State.HELD:
                    states.retry(hub, same)
                entries.append(same)
                spare.append(landing)
                continue
            for rival in rivals:
                _give_way(hub, rival, landing)
            states.submit(hub, [landing])
            entries.append(landing)
        for repo, onto in {(each.repo, each.onto) for each in entries}:
            hub.after_commit(partial(lander_start.ensure, hub, repo, onto))
        hub.after_commit(lambda: _unpin(spare))
    return entries


def cancel(hub: Hub, landing: Landing, why: str, by: str | None = None) -> bool:
    """False if it has ended, or its target is moving to it. The unit `by` is not told of its own act."""
    if not landing.is_open or landing.landed_as:
        return False
    why = pinning.release(landing, why)
    with hub.transaction():
        if not states.cancel(hub, landing, why):
            return False
        outcomes.heard(hub, by, [landing])
    return True


def _rivals(old: Landing, new: Landing) -> bool:
    """Whoever submits quietly follows those very entries, so nobody else's takes their place."""
    return old.quiet == new.quiet and (old.author or old.source) == (new.author or new.source)


def _terms(landing: Landing) -> tuple[object, ...]:
    return landing.commit, landing.checks, landing.own_check, landing.squash, set(landing.protect)


def _give_way(hub: Hub, old: Landing, new: Landing) -> None:
    why = f"replaced by {new.id}"
    if (old.state is not State.CHECKING or old.commit == new.commit) and states.cancel(hub, old, why):
        for told in (new.submitter, new.author):
            outcomes.heard(hub, told, [old])
        hub.after_commit(lambda: pinning.release(old, why))


def _unpin(landings: Sequence[Landing]) -> None:
    for repo in {each.repo for each in landings}:
        pinning.drop([each for each in landings if each.repo == repo])

"""Looking after a hub: checking, copying, collecting and merging."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import closing

from cyberlegion.contract.shape import Payload
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.admin import backups, checking, collecting, migrating
from cyberlegion.legion.admin.migrating import records
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.location import hub_root
from cyberlegion.legion.link import state as link_state

FINDING_FIELDS = checking.FIELDS
TROUBLE_FIELDS = checking.TROUBLE_FIELDS
RESOLVED_FIELDS = records.RESOLVED_FIELDS
SKIPPED_FIELDS = records.SKIPPED_FIELDS


def check(actor: Actor) -> Payload:
    problems, leftovers = checking.problems(actor.hub), checking.leftovers(actor.hub)
    found: Payload = {
        "ok": not problems,
        "count": len(problems),
        "problems": problems,
        "leftovers": leftovers,
    }
    if troubles := checking.troubles(actor.hub):
        found["trouble"] = troubles
    if link := link_state.describe(actor.hub):
        found["link"] = link
    return found


def back_up(actor: Actor, path: str) -> Payload:
    return backups.back_up(actor.hub, actor.path(path))


def collect(actor: Actor, older_than: float, *, apply: bool) -> Mapping[str, object]:
    return collecting.collect(actor.hub, older_than, apply=apply)


def migrate(actor: Actor, source: str, target: str | None, *, dry_run: bool) -> Payload:
    """Merge the hub in the folder `source` into that in `target`, or into the caller's."""
    source = hub_root(source, actor.env, actor.cwd)
    if target is None:
        return migrating.migrate(source, actor.hub, dry_run=dry_run)
    with closing(Hub(hub_root(target, actor.env, actor.cwd))) as hub:
        return migrating.migrate(source, hub, dry_run=dry_run)

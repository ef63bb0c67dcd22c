"""`admin migrate`: merge another hub, one of ours or the TypeScript file hub, into this one.

The source is only ever read. A dry run is a real one, into a throwaway copy of the target.
"""

from __future__ import annotations

import os
from contextlib import ExitStack

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.admin.migrating import file_hub, own_hub
from cyberlegion.legion.admin.migrating.merging import merge
from cyberlegion.legion.admin.migrating.records import Report, as_text
from cyberlegion.legion.admin.migrating.snapshots import snapshot
from cyberlegion.legion.hub.database import Hub


def migrate(folder: str, target: Hub, *, dry_run: bool) -> Payload:
    # A folder can hold both kinds, if the two programs were given the same root.
    readers = [reader for reader in (file_hub, own_hub) if reader.is_in(folder)]
    _check_apart(folder, target)
    if not readers:
        cause = "it has no hub.db, agents/ or inbox/" if os.path.isdir(folder) else "it is not a folder"
        if os.path.isdir(folder) and not os.access(folder, os.R_OK | os.X_OK):
            cause = "permission denied"
        raise CodedError("path-not-found", f"can't read a hub at {folder}: {cause}; name the hub's folder")
    report = Report()
    with ExitStack() as stack:
        sources = [stack.enter_context(reader.read(folder, report)) for reader in readers]
        hub = stack.enter_context(snapshot(target.root)) if dry_run else target
        hub.check_writable()
        try:
            for source in sources:
                merge(hub, source, report)
        except CodedError as error:
            if not dry_run:
                error.details |= {"units": report.units, "messages": report.messages}
            raise
    return {"from": as_text(folder), "to": as_text(target.root), "dryRun": dry_run, **vars(report)}


def _check_apart(folder: str, target: Hub) -> None:
    source, root = os.path.realpath(folder), os.path.realpath(target.root)
    databases = (Hub(folder).path, target.path)
    if source == root or (all(map(os.path.exists, databases)) and os.path.samefile(*databases)):
        raise CodedError(
            "usage-error", f"{folder} is the hub to merge into; name another with --from or --to"
        )
    if os.path.commonpath([source, root]) == source:
        message = (
            f"the hub at {target.root} is inside {folder}, which must stay as it is; name another with --to"
        )
        raise CodedError("usage-error", message)

"""Looking at a unit's work."""

from __future__ import annotations

import json

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.lifecycle import confinement
from cyberlegion.legion.units.record import Unit
from cyberlegion.mux.repository import locate
from cyberlegion.mux.worktrees import Worktree, diffing, strays

FIELDS = "id handle base commit commits dirty count files truncated patch"
FILE_FIELDS = "path added removed renamedFrom"


def diff(actor: Actor, ref: str, most_chars: int = diffing.MOST_CHARS) -> Payload:
    """Its own work, committed and not. A patch that is cut ends by saying how long it is."""
    unit = actor.unit(ref)
    me = actor.find_me()
    if not (me and me.id == unit.id):
        confinement.require_descendant(actor, unit, "see the work of")
    work = _work(unit, most_chars)
    truncated = work.size > most_chars
    return {
        "id": unit.id,
        "handle": unit.handle,
        "base": work.base,
        "commit": work.commit,
        "commits": work.commits,
        "dirty": work.dirty,
        "count": len(work.files),
        "files": [
            {"path": it.path, "added": it.added, "removed": it.removed, "renamedFrom": it.renamed_from}
            for it in work.files
        ],
        "truncated": truncated,
        "patch": f"{work.patch}… ({work.size} chars)" if truncated else work.patch,
    }


def _work(unit: Unit, most_chars: int) -> diffing.Work:
    if unit.worktree:
        worktree = Worktree.from_dict(json.loads(unit.worktree))
        if not unit.is_closed:
            strays.refuse(worktree)
        return diffing.of_worktree(worktree, most_chars)
    checkout = locate(unit.cwd) if unit.cwd and not unit.is_standing else None
    if checkout is None:
        message = f"{quoted(unit.handle)} works in no git repository, so it has no diff"
        raise CodedError("not-a-repository", message, ["cyberlegion unit who --fields handle,repo,branch"])
    return diffing.of_checkout(checkout, most_chars)

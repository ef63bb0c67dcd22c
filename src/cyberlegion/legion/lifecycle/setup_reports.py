"""What the caller of `spawn` or `resume` is told about a unit's set-up, or its need of one."""

from __future__ import annotations

import json

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.legion.units.record import Unit
from cyberlegion.mux.worktrees import Worktree, back_references


def failure(unit: Unit) -> CodedError:
    how = f"failed with status {unit.exit_status}"
    if unit.exit_status is None:
        how = "did not finish: it was interrupted, or ran past cyberlegion.checkTimeout"
    return CodedError(
        "setup-failed",
        f"the set-up of {quoted(unit.handle)} {how}; see its last output, then correct the setting "
        "cyberlegion.setup or spawn with --no-setup",
        ["cyberlegion mux doctor"],
        details={"exitStatus": unit.exit_status, "lastOutput": unit.last_output},
        retries=[{"no_setup": True}],
    )


def warnings(unit: Unit) -> list[str]:
    """Ask once the set-up has run, since it may have mended the copies."""
    assert unit.worktree
    return [
        f"{quoted(path)}, which .worktreeinclude copied, leads back to your checkout, so the unit's tests "
        "may run your code and not its own; leave it out of .worktreeinclude, and install with "
        "`git config cyberlegion.setup COMMAND`"
        for path in back_references.find(Worktree.from_dict(json.loads(unit.worktree)))
    ]

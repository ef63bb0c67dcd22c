"""Recording what a set-up command writes in a worktree, for `prepared` to tell it from work.

What was work when the command began stays work, so a command can be run again after someone has edited.
"""

from __future__ import annotations

import json
import os
import tempfile
from contextlib import suppress
from dataclasses import asdict

from cyberlegion.mux.worktrees import changes, includes, nested_repositories, prepared
from cyberlegion.mux.worktrees.index import candid_index, status
from cyberlegion.mux.worktrees.on_disk import OnDisk, file_errors
from cyberlegion.mux.worktrees.record import Worktree

_WORK_BEFORE = "cyber-mux-preparing.json"


def begin(worktree: Worktree) -> None:
    with file_errors("look for edits"):
        on_disk = OnDisk(worktree)
        if on_disk.present:
            work = changes.edits_at(on_disk) + nested_repositories.with_own_work(on_disk)
            _write(on_disk, _WORK_BEFORE, [path.rstrip("/") for path in work])


def finish(worktree: Worktree) -> None:
    """Call as soon as the command has ended, however it did. A second call does nothing."""
    with file_errors("record what the set-up wrote"):
        on_disk = OnDisk(worktree)
        if not (on_disk.present and (note := on_disk.note(_WORK_BEFORE))):
            return
        with candid_index(on_disk.git, on_disk.private_dir) as git:
            paths = {path.rstrip("/") for _, path in status(git)}
        paths.update(includes.changed_copies(on_disk))
        paths.update(nested_repositories.with_own_work(on_disk, prepared_too=True))
        found = {path: prepared.fingerprint(on_disk, path) for path in paths.difference(json.loads(note))}
        record = prepared.Record(
            on_disk.git.commit_of("HEAD") or "",
            prepared.ignored_digest(on_disk),
            {path: value for path, value in found.items() if value},
        )
        _write(on_disk, prepared.RECORD, asdict(record))
        with suppress(FileNotFoundError):
            os.unlink(os.path.join(on_disk.private_dir, _WORK_BEFORE))


def _write(on_disk: OnDisk, name: str, value: object) -> None:
    with tempfile.NamedTemporaryFile("w", dir=on_disk.private_dir, prefix=name, delete=False) as file:
        json.dump(value, file)
    os.replace(file.name, os.path.join(on_disk.private_dir, name))

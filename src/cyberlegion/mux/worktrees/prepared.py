"""What a set-up command wrote in a worktree. It is no work, for as long as it stays as it was left.

Each such path's fingerprint is kept in the worktree's private folder; `preparing` writes that record.
Whatever can't be shown to be unchanged is work.
"""

from __future__ import annotations

import hashlib
import json
import os
from dataclasses import dataclass, field

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.git import Git
from cyberlegion.mux.repository import checkout_at, read_note
from cyberlegion.mux.worktrees import includes
from cyberlegion.mux.worktrees.index import candid_index, status
from cyberlegion.mux.worktrees.on_disk import OnDisk

RECORD = "cyber-mux-prepared.json"
_ABSENT = "absent"


@dataclass
class Record:
    """`head` is the commit that the worktree was at, and `ignored` a digest of its ignored files' names."""

    head: str = ""
    ignored: str = ""
    fingerprints: dict[str, str] = field(default_factory=dict)


class Prepared:
    """The record, compared with the worktree as it is now."""

    def __init__(self, on_disk: OnDisk) -> None:
        self._on_disk = on_disk
        try:
            self._record = Record(**json.loads(on_disk.note(RECORD)))
        except ValueError:
            self._record = Record()
        self._fingerprints = self._not_committed_since()

    @property
    def is_empty(self) -> bool:
        return not self._fingerprints

    def has(self, path: str) -> bool:
        recorded = self._fingerprints.get(path.rstrip("/"))
        return recorded is not None and recorded == fingerprint(self._on_disk, path)

    def has_edit(self, code: str, path: str) -> bool:
        """For a row of `status`. Staging changes no file, but a third version in the index is work."""
        if code == "D ":
            return self._fingerprints.get(path) == _ABSENT and self.has(path)
        # For a repository the index holds no version, only the name of a commit inside it.
        is_repository = code in ("AM", "MM") and checkout_at(os.path.join(self._on_disk.path, path))
        return bool(code == "??" or " " in code or is_repository) and self.has(path)

    def has_every_ignored_file(self) -> bool:
        return bool(self._record.ignored) and self._record.ignored == ignored_digest(self._on_disk)

    def _not_committed_since(self) -> dict[str, str]:
        """Once a path has been committed, even going back to what the set-up left is an edit."""
        record = self._record
        if not record.fingerprints:
            return {}
        compare = ["diff-tree", "-r", "-z", "--name-only", "--ignore-submodules=none", record.head, "HEAD"]
        differences = self._on_disk.git.ask(*compare, "--")
        if differences is None:
            return {}
        committed = set(differences.split("\0"))
        return {path: value for path, value in record.fingerprints.items() if path not in committed}


def fingerprint(on_disk: OnDisk, path: str) -> str | None:
    """Of a file, a link, a folder, a repository, or their absence. None if it can't be read."""
    try:
        return _fingerprint(os.path.join(on_disk.path, path.rstrip("/")))
    except (OSError, CodedError):
        return None


def ignored_digest(on_disk: OnDisk) -> str:
    return _digest_of(includes.ignored_files(on_disk))


def _fingerprint(path: str) -> str:
    if not os.path.lexists(path):
        return _ABSENT
    if os.path.islink(path) or not os.path.isdir(path):
        is_executable = os.lstat(path).st_mode & 0o100
        return f"{'x' if is_executable else '-'}{includes.digest(path)}"
    if checkout := checkout_at(path):
        return _digest_of(_repository_state(path, checkout.git_dir))
    return _digest_of([(name, _fingerprint(os.path.join(path, name))) for name in sorted(os.listdir(path))])


def _repository_state(folder: str, git_dir: str) -> list[object]:
    git = Git(folder, git_dir)
    refs = git.lines("for-each-ref", "--format=%(refname) %(objectname)", to="list refs")
    state: list[object] = [ref for ref in refs if not ref.startswith(("refs/remotes/", "refs/prefetch/"))]
    # The log shows a commit that was made and then left.
    state += [read_note(git_dir, "HEAD"), git.ask("reflog", "show", "--format=%H", "HEAD", "--")]
    if os.path.lexists(os.path.join(folder, ".git")):
        state.append(git.run("ls-files", "-z", "--stage", to="look for edits"))
        with candid_index(git, git_dir) as candid:
            state += [(path, _fingerprint(os.path.join(folder, path))) for _, path in status(candid)]
    return state


def _digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()

"""Copies of the ignored files that `.worktreeinclude` names, such as `.env`.

git can't see a change to an ignored file, so each copy's digest is kept in the worktree's private
folder. A file that the new worktree would not ignore is left out: it could end up in a commit.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import tempfile

from cyberlegion.contract.text import MIB, read_file
from cyberlegion.mux.git import Git, failure, records
from cyberlegion.mux.worktrees.on_disk import OnDisk

_RECORD = "cyber-mux-ignored.json"


def patterns(source: str) -> str:
    """The text of that checkout's `.worktreeinclude`, if it has one."""
    path = os.path.join(source, ".worktreeinclude")
    return read_file(path, MIB) if os.path.exists(path) else ""


def copy_into(on_disk: OnDisk) -> None:
    """Make the copies, and record them beside the ignored files that checkout hooks made."""
    source = on_disk.worktree.source
    by_hooks = ignored_files(on_disk)
    copies = {}
    for path in among_ignored(on_disk.git, [path for path in named(source) if _is_free(on_disk.path, path)]):
        target = os.path.join(on_disk.path, path)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        shutil.copy2(os.path.join(source, path), target, follow_symlinks=False)
        copies[path] = digest(target)
    with open(os.path.join(on_disk.private_dir, _RECORD), "w") as file:
        json.dump({"copies": copies, "by_hooks": by_hooks}, file)


def copies(on_disk: OnDisk) -> dict[str, str]:
    """Each copy's path, and its digest when it was made."""
    return _record(on_disk)[0]


def changed_copies(on_disk: OnDisk) -> list[str]:
    """The copies whose content is new. One that was deleted holds nothing to lose."""
    return [
        path
        for path, made in copies(on_disk).items()
        if digest(os.path.join(on_disk.path, path)) not in (made, None)
    ]


def new_ignored_files(on_disk: OnDisk) -> list[str]:
    """The ignored files that were not there when the worktree was made."""
    copied, by_hooks = _record(on_disk)
    return sorted(set(ignored_files(on_disk)).difference(copied, by_hooks))


def ignored_files(on_disk: OnDisk) -> list[str]:
    return on_disk.git.paths("ls-files", "-z", "--others", "--ignored", "--exclude-standard", to="list files")


def _record(on_disk: OnDisk) -> tuple[dict[str, str], list[str]]:
    try:
        record = json.loads(on_disk.note(_RECORD))
    except ValueError:
        # Someone else made the worktree, or we were stopped before the record was written.
        return {}, []
    return record["copies"], record["by_hooks"]


def named(source: str) -> list[str]:
    """The files of that checkout that it ignores and `.worktreeinclude` matches."""
    text = patterns(source)
    if not text.strip():
        return []
    git = Git(source)
    # git reads no UTF-16, so it gets the patterns in a file of ours.
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.write(text + "\n")
        file.flush()
        matching = ["ls-files", "-z", "--others", "--ignored", f"--exclude-from={file.name}"]
        paths = git.paths(*matching, to="match .worktreeinclude")
    # A nested repository is listed as a folder, and is not copied.
    return among_ignored(git, [path for path in paths if not path.endswith("/")])


def among_ignored(git: Git, paths: list[str]) -> list[str]:
    if not paths:
        return []
    # After `./`, a leading colon is not pathspec magic.
    finished = git.attempt("check-ignore", "-z", "--stdin", stdin=records(f"./{path}" for path in paths))
    if finished.status not in (0, 1):
        raise failure(finished, "tell which files are ignored")
    return [path.removeprefix("./") for path in os.fsdecode(finished.stdout).split("\0")[:-1]]


def _is_free(root: str, path: str) -> bool:
    """Whether a copy there would replace nothing and pass through no symlink or file."""
    if os.path.lexists(os.path.join(root, path)):
        return False
    while path := os.path.dirname(path):
        parent = os.path.join(root, path)
        if os.path.islink(parent) or os.path.isfile(parent):
            return False
    return True


def digest(path: str) -> str | None:
    if os.path.islink(path):
        return f"link:{os.readlink(path)}"
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

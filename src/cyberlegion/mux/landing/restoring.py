"""Giving a checkout exactly one commit's files, whatever a command or a kill has left in it.

Only git looks at each file. Its index can't be trusted once a command has had it, so `restore` sets
ours aside and `forget` brings that back.
"""

from __future__ import annotations

import glob
import os
import stat

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.git import Git, failure
from cyberlegion.mux.repository import read_note
from cyberlegion.mux.worktrees import submodules
from cyberlegion.mux.worktrees.on_disk import delete

_KEPT_INDEX = "cyber-mux-index"
_RULES = frozenset({".gitignore", ".gitattributes"})
# Names the commit under whose rules the files were written, and the ignored ones left.
_LAST = "cyber-mux-last-prepared"
# What an operation under way, a sparse checkout or a killed git leaves in a git folder.
_LEFT_BY_GIT = (
    *("*.lock", "reftable/*.lock", "*_HEAD", "MERGE_*", "AUTO_MERGE", "SQUASH_MSG", "BISECT_*", "rebase-*"),
    *("sequencer", "config.worktree", "info/sparse-checkout", "logs/HEAD"),
)


def forget(git_dir: str) -> None:
    """Drop what git remembers of others' doings there. No git may be running in it."""
    for pattern in _LEFT_BY_GIT:
        for name in glob.glob(pattern, root_dir=git_dir):
            delete(os.path.join(git_dir, name))
    kept = os.path.join(git_dir, _KEPT_INDEX)
    if os.path.exists(kept):
        os.replace(kept, os.path.join(git_dir, "index"))
        # Renaming does nothing when both names are of one file.
        delete(kept)


def check_out(git: Git, commit: str) -> None:
    """Detached, so a branch that a command switched to stays where it is."""
    git.run("checkout", "--quiet", "--force", "--detach", commit, "--", to="check out the work")


def clean(git: Git, *, ignored_too: bool = False) -> None:
    # Attributes could change what is checked out and how it merges, so being ignored doesn't save them.
    which = ["-x"] if ignored_too else ["--exclude=!.gitattributes"]
    while True:
        finished = git.attempt("clean", "-ffd", *which)
        if finished.status != 0 or b"could not open directory" in finished.stderr:
            raise failure(finished, "delete what the last check left")
        # A leftover file of ignore rules has hidden others until now.
        if b".gitignore" not in finished.stdout:
            return


def restore(git: Git, git_dir: str, commit: str, source: str) -> None:
    """With the submodules that the checkout `source` has. Ignored files stay, unless the rules changed."""
    changed = _changed(git, read_note(git_dir, _LAST), commit)
    rules = _RULES if changed is None else _RULES.intersection(map(os.path.basename, changed))
    if rules:
        delete(os.path.join(git_dir, _LAST))
    if ".gitattributes" in rules:
        # Without an index git writes every file again, with its new line ends and filters.
        delete(os.path.join(git_dir, "index"))
    _drop_bytecode(git.folder, changed or [])
    check_out(git, commit)
    gitlinks = _tidy_folders(git, commit)
    clean(git, ignored_too=bool(rules))
    if gitlinks:
        _restore_submodules(git, git_dir, gitlinks, source)
    note_start(git_dir, commit)
    # git replaces its index and never writes into it, so a second name keeps this one.
    submodules.link_or_copy(os.path.join(git_dir, "index"), os.path.join(git_dir, _KEPT_INDEX))


def note_start(git_dir: str, commit: str) -> None:
    """Say that nothing in the checkout is older than that commit's rules."""
    with open(os.path.join(git_dir, _LAST), "w") as file:
        file.write(commit)


def _changed(git: Git, last: str, commit: str) -> list[str] | None:
    """None if there is no telling."""
    if last == commit:
        return []
    names = git.ask("diff-tree", "-r", "-z", "--name-only", last, commit, "--") if last else None
    return None if names is None else names.split("\0")[:-1]


def _drop_bytecode(root: str, changed: list[str]) -> None:
    """Python trusts its cache while a file has the same size and second, as two versions here may."""
    for path in changed:
        folder, name = os.path.split(os.path.join(root, path))
        cache = os.path.join(folder, "__pycache__")
        if name.endswith(".py") and os.path.realpath(cache) == cache:
            for compiled in glob.glob(f"{glob.escape(name[:-3])}.*.pyc", root_dir=cache):
                delete(os.path.join(cache, compiled))


def _tidy_folders(git: Git, commit: str) -> dict[str, str]:
    """Mend what git can't see in a tracked folder: its mode, and a `.git`. Gives the submodules' commits."""
    gitlinks = {}
    for row in git.paths("ls-tree", "-r", "-d", "-z", commit, to="list the folders"):
        facts, _, path = row.partition("\t")
        folder = f"{git.folder}/{path}"
        mode = os.lstat(folder).st_mode
        if not stat.S_ISDIR(mode):
            raise CodedError("git-failed", f"git left a link or a file in place of the folder {folder}")
        if mode & stat.S_IRWXU != stat.S_IRWXU:
            os.chmod(folder, mode | stat.S_IRWXU)
        if facts.startswith("160000 "):
            gitlinks[path] = facts.split()[2]
        elif os.access(f"{folder}/.git", os.F_OK, follow_symlinks=False):
            delete(f"{folder}/.git")
    return gitlinks


def _restore_submodules(git: Git, git_dir: str, gitlinks: dict[str, str], source: str) -> None:
    names = {path: name for name, path in submodules.declared(git).items()}
    for path, commit in gitlinks.items():
        folder = os.path.join(git.folder, path)
        if path not in names:
            _empty(folder)
            continue
        own_dir = os.path.join(git_dir, "modules", names[path])
        inner, origin = git.at(folder, own_dir), os.path.join(source, path)
        is_filled = read_note(own_dir, _LAST) and os.path.isfile(os.path.join(folder, ".git"))
        if is_filled and inner.commit_of(commit):
            submodules.name_repository(folder, own_dir)
            forget(own_dir)
        else:
            _empty(folder)
            delete(own_dir)
            delete(os.path.join(os.path.dirname(own_dir), submodules.DRAFT))
            original = submodules.in_source(git, source, names[path], path)
            if original is None:
                continue
            submodules.fill(inner, own_dir, original, commit)
            note_start(own_dir, commit)
            origin = original.root
        restore(inner, own_dir, commit, origin)


def _empty(folder: str) -> None:
    for name in os.listdir(folder):
        delete(os.path.join(folder, name))

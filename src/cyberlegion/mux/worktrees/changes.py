"""The work that a worktree holds, and turning its edits into commits.

No setting of the user's hides an edit here: not `status.*`, nor a file marked as assumed unchanged.
Our commits run no hook and are not signed, since either could prompt or refuse.
"""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.git import Git, records, require_writable
from cyberlegion.mux.worktrees import includes
from cyberlegion.mux.worktrees.on_disk import OnDisk, file_errors
from cyberlegion.mux.worktrees.record import Worktree

_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "cyber-mux"), ("EMAIL", "cyber-mux@localhost"))
}


def edits(worktree: Worktree) -> list[str]:
    """The changed, staged and untracked paths, and the changed `.worktreeinclude` copies."""
    if not os.path.lexists(worktree.path):
        return []
    with file_errors("look for edits"):
        return edits_at(OnDisk(worktree))


def untouched(worktree: Worktree) -> bool:
    """Whether it is as it was made: no edit, no commit, and not even a new ignored file."""
    with file_errors("look for edits"):
        on_disk = OnDisk(worktree)
        tips = {on_disk.repository.commit_of(f"refs/heads/{worktree.branch}"), *private_commits(on_disk)}
        if tips - {worktree.base, None} or on_disk.operation() or edits_at(on_disk):
            return False
        return not on_disk.present or on_disk.unfinished or not includes.new_ignored_files(on_disk)


def check_committable(worktree: Worktree, *, wholly: bool = False) -> None:
    """Raise what `commit_edits` would; with `wholly`, also if it would leave an edit out."""
    with file_errors("look for edits"):
        on_disk = OnDisk(worktree)
        if not on_disk.present:
            return
        refuse_mid_operation(on_disk)
        if conflicts := on_disk.git.paths(
            "diff", "--name-only", "--diff-filter=U", "-z", to="look for edits"
        ):
            raise dirty(on_disk, "has unresolved conflicts; resolve them first", conflicts)
        if wholly and (copies := includes.changed_copies(on_disk)):
            raise dirty(on_disk, "has changed .worktreeinclude copies, which are never committed", copies)


def commit_edits(worktree: Worktree, message: str) -> str | None:
    """Commit the edits, and give the commit's id, or None if there were none.

    `.worktreeinclude` copies stay out, since they tend to hold secrets.
    """
    with file_errors("commit the edits"):
        on_disk = OnDisk(worktree)
        if not on_disk.present:
            return None
        check_committable(worktree)
        git, copies = on_disk.git, includes.copies(on_disk)
        changes = [
            (code, path) for code, path in _own_status(on_disk, git) if code != "??" or path not in copies
        ]
        if not changes:
            return None
        require_writable(on_disk.private_dir)
        _stage(git, (path for code, path in changes if code[1] != " "))
        if git.ask("diff-index", "--cached", "--quiet", "--ignore-submodules=none", "HEAD", "--") is not None:
            return None
        if git.ask("var", "GIT_AUTHOR_IDENT") is None or git.ask("var", "GIT_COMMITTER_IDENT") is None:
            git = git.using(**_IDENTITY)
        commit = [
            "commit",
            "--quiet",
            "--no-gpg-sign",
            "--allow-empty-message",
            "--cleanup=whitespace",
            "--file=-",
        ]
        # Maintenance that is killed leaves a lock which silently turns it off for good.
        settings = ["-c", f"core.hooksPath={os.devnull}", "-c", "maintenance.auto=false"]
        git.run(*settings, *commit, stdin=os.fsencode(message), to="commit the edits")
        return git.run("rev-parse", "HEAD", to="read the new commit")


def edits_at(on_disk: OnDisk) -> list[str]:
    if not on_disk.present:
        return on_disk.foreign_files()
    with _candid_index(on_disk) as git:
        return sorted({path for _, path in _changes(on_disk, git)})


def snapshot(on_disk: OnDisk) -> str | None:
    """A commit, on no ref yet, of every edit. A staged version that differs is its second parent."""
    head = on_disk.git.commit_of("HEAD")
    parents = [head] if head else []
    with _candid_index(on_disk) as git:
        head_tree = git.ask("rev-parse", "--verify", "--quiet", "HEAD^{tree}")
        # An index with conflicts has no tree. Its versions came from commits, and the files hold the rest.
        staged_tree = git.ask("write-tree")
        if on_disk.present:
            _stage(git, (path for code, path in _changes(on_disk, git) if code[1] != " "))
            tree = git.run("write-tree", to="save the edits")
        elif staged_tree is None:
            return None
        else:
            tree = staged_tree
    if staged_tree and staged_tree not in (head_tree, tree):
        parents.append(_commit(on_disk, staged_tree, parents, "Staged edits"))
    elif tree == head_tree:
        return None
    return _commit(on_disk, tree, parents, "Edits")


def private_commits(on_disk: OnDisk) -> list[str]:
    """The commits that this worktree's own files point to, which may be on no branch."""
    if not on_disk.readable:
        return []
    names = [
        "HEAD",
        *map(on_disk.note, ("rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH")),
    ]
    names += on_disk.git.run(
        "for-each-ref", "--format=%(objectname)", "refs/worktree", to="list refs"
    ).split()
    # Leaving a detached HEAD is logged with the commit that was left behind.
    for entry in (
        on_disk.git.ask("log", "--walk-reflogs", "--no-show-signature", "--format=%gs") or ""
    ).split("\n"):
        origin = entry.removeprefix("checkout: moving from ").partition(" ")[0]
        if len(origin) in (40, 64) and not origin.strip("0123456789abcdef"):
            names.append(origin)
    return list(dict.fromkeys(filter(None, map(on_disk.git.commit_of, dict.fromkeys(names)))))


def status(git: Git) -> list[tuple[str, str]]:
    """Each edit as git's two-letter code and a path."""
    options = ["--porcelain=v1", "-z", "--untracked-files=all", "--ignore-submodules=none", "--no-renames"]
    rows = git.paths("-c", "core.fsmonitor=", "status", *options, to="look for edits")
    return [(row[:2], row[3:]) for row in rows]


def refuse_mid_operation(on_disk: OnDisk) -> None:
    if operation := on_disk.operation():
        raise dirty(
            on_disk, f"is in the middle of a {operation}; finish or abort that first", edits_at(on_disk)
        )


def dirty(on_disk: OnDisk, cause: str, paths: list[str]) -> CodedError:
    details = {"worktree": on_disk.path, "paths": paths}
    return CodedError("worktree-dirty", f"the worktree {on_disk.path} {cause}", details=details)


def _changes(on_disk: OnDisk, git: Git) -> list[tuple[str, str]]:
    return _own_status(on_disk, git) + [("!!", path) for path in includes.changed_copies(on_disk)]


def _own_status(on_disk: OnDisk, git: Git) -> list[tuple[str, str]]:
    """Without the files that an interrupted checkout did not reach, or did not finish."""
    found = status(git)
    if not on_disk.unfinished:
        return found
    return [
        (code, path) for code, path in found if code != " D" and not (code == " M" and _is_cut(on_disk, path))
    ]


def _is_cut(on_disk: OnDisk, path: str) -> bool:
    file = os.path.join(on_disk.path, path)
    # git writes the index once it has written every file.
    if on_disk.has("index") or os.path.islink(file) or not os.path.isfile(file):
        return False
    with open(file, "rb") as written:
        return on_disk.git.attempt("cat-file", "--filters", f"HEAD:{path}").stdout.startswith(written.read())


@contextmanager
def _candid_index(on_disk: OnDisk) -> Iterator[Git]:
    """git with a throwaway copy of the index, in which no file is exempt from comparison."""
    with tempfile.TemporaryDirectory(prefix="cyber-mux-") as folder:
        index = os.path.join(folder, "index")
        git = on_disk.git.using(GIT_INDEX_FILE=index)
        if on_disk.has("index"):
            # With its time: git rereads the files that were written in the same instant as the index.
            shutil.copy2(os.path.join(on_disk.private_dir, "index"), index)
        elif git.commit_of("HEAD"):
            git.run("read-tree", "HEAD", to="look for edits")
        rows = [(row[0], row[2:]) for row in git.paths("ls-files", "-z", "-v", to="look for edits")]
        assumed = [path for tag, path in rows if tag in "hs"]
        # A sparse checkout marks the files that it leaves out in the same way.
        skipped = [
            path for tag, path in rows if tag in "Ss" and os.path.lexists(os.path.join(on_disk.path, path))
        ]
        for flag, paths in (("--no-assume-unchanged", assumed), ("--no-skip-worktree", skipped)):
            if paths:
                git.run("update-index", flag, "-z", "--stdin", stdin=records(paths), to="look for edits")
        yield git


def _stage(git: Git, paths: Iterable[str]) -> None:
    update = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]
    git.run("-c", "core.safecrlf=false", *update, stdin=records(paths), to="stage the edits")


def _commit(on_disk: OnDisk, tree: str, parents: list[str], what: str) -> str:
    words = ["commit-tree", "--no-gpg-sign", *(word for parent in parents for word in ("-p", parent)), tree]
    message = f"{what} left in the worktree {on_disk.worktree.name}\n"
    return on_disk.git.using(**_IDENTITY).run(*words, stdin=os.fsencode(message), to="save the edits")

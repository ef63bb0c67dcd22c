"""The work that a worktree holds, and turning its edits into commits.

No setting of the user's hides an edit here: not `status.*`, nor a file marked as assumed unchanged.
Our commits run no hook and are not signed, since either could prompt or refuse.
"""

from __future__ import annotations

import os
from collections.abc import Iterable

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.mux.git import Git, records, require_writable
from cyberlegion.mux.worktrees import includes
from cyberlegion.mux.worktrees.history import History, current_branch
from cyberlegion.mux.worktrees.index import candid_index, status
from cyberlegion.mux.worktrees.on_disk import OnDisk, file_errors
from cyberlegion.mux.worktrees.prepared import Prepared
from cyberlegion.mux.worktrees.record import Worktree

_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "cyber-mux"), ("EMAIL", "cyber-mux@localhost"))
}


def missing_identity(git: Git) -> dict[str, str]:
    """The variables that let git commit, if it does not know who the person is."""
    is_known = git.ask("var", "GIT_AUTHOR_IDENT") and git.ask("var", "GIT_COMMITTER_IDENT")
    return {} if is_known else _IDENTITY


def edits(worktree: Worktree) -> list[str]:
    """The changed, staged and untracked paths, and the changed `.worktreeinclude` copies."""
    if not os.path.lexists(worktree.path):
        return []
    with file_errors("look for edits"):
        return edits_at(OnDisk(worktree))


def untouched(worktree: Worktree) -> bool:
    """Whether it is as it was made and set up: no edit, no commit, and not even a new ignored file."""
    with file_errors("look for edits"):
        on_disk = OnDisk(worktree)
        tips = {on_disk.repository.commit_of(f"refs/heads/{worktree.branch}")}
        if on_disk.readable:
            history = History(on_disk.git, on_disk.private_dir)
            tips.update(history.private_commits(), history.made, history.stashes(worktree.branch))
        if tips - {worktree.base, None} or on_disk.operation() or edits_at(on_disk):
            return False
        if not on_disk.present or on_disk.unfinished:
            return True
        return not includes.new_ignored_files(on_disk) or Prepared(on_disk).has_every_ignored_file()


def check_committable(worktree: Worktree, *, wholly: bool = False, stays: bool = False) -> None:
    """Raise what `commit_edits` would; with `wholly`, also if it would leave an edit out.

    A worktree that `stays` is not taken off a branch that someone put it on.
    """
    with file_errors("look for edits"):
        on_disk = OnDisk(worktree)
        if not on_disk.present:
            return
        refuse_mid_operation(on_disk)
        if conflicts := _conflicts(on_disk.git):
            raise dirty(on_disk, "has unresolved conflicts; resolve them first", conflicts)
        if stays and (branch := _other_branch(on_disk)) and (changes := own_status(on_disk, on_disk.git)):
            cause = f"is on {quoted(branch)}, not on its own branch, so its edits are not committed there"
            raise dirty(on_disk, cause, [path for _, path in changes])
        if not wholly:
            return
        if copies := _changed_copies(on_disk):
            raise dirty(on_disk, "has changed .worktreeinclude copies, which are never committed", copies)
        _refuse_what_is_left_out(on_disk)


def uncommitted_work(worktree: Worktree) -> list[str]:
    """`edits` without the `.worktreeinclude` copies, which belong in no commit. Raises in mid-operation."""
    with file_errors("look for edits"):
        on_disk = OnDisk(worktree)
        refuse_mid_operation(on_disk)
        with candid_index(on_disk.git, on_disk.private_dir) as git:
            return sorted({path for _, path in own_status(on_disk, git)})


def check_work_committable(worktree: Worktree) -> None:
    """Raise unless `commit_edits` would commit all of `uncommitted_work`, and leave HEAD on its branch."""
    check_committable(worktree, stays=True)
    with file_errors("look for edits"):
        _refuse_what_is_left_out(OnDisk(worktree))


def _refuse_what_is_left_out(on_disk: OnDisk) -> None:
    with candid_index(on_disk.git, on_disk.private_dir) as git:
        changes = own_status(on_disk, git)
    if hidden := set(changes).difference(own_status(on_disk, on_disk.git)):
        cause = "has edits to files marked assume-unchanged or skip-worktree, which are never committed"
        raise dirty(on_disk, cause, sorted(path for _, path in hidden))
    if clones := [path for _, path in changes if path.endswith("/")]:
        raise dirty(on_disk, "has untracked repositories, which are never committed", clones)


def commit_edits(worktree: Worktree, message: str) -> str | None:
    """Commit the edits, and give the commit's id, or None if there were none.

    `.worktreeinclude` copies stay out, since they tend to hold secrets. No branch moves but the
    worktree's own: from any other, HEAD is detached.
    """
    with file_errors("commit the edits"):
        on_disk = OnDisk(worktree)
        if not on_disk.present:
            return None
        check_committable(worktree)
        changes = own_status(on_disk, on_disk.git)
        if not changes:
            return None
        require_writable(on_disk.private_dir)
        _unstage_prepared(on_disk)
        staged = None
        # Staging would overwrite a version that only the index has.
        if any(code[0] in "AMT" and code[1] != " " for code, _ in changes):
            staged = _commit_index(on_disk, message)
        _stage(on_disk.git, (path for code, path in changes if code[1] != " "))
        return _commit_index(on_disk, message) or staged


def _unstage_prepared(on_disk: OnDisk) -> None:
    git, prepared = on_disk.git, Prepared(on_disk)
    if prepared.is_empty:
        return
    if paths := [path for code, path in status(git) if code[0] not in " ?" and prepared.has_edit(code, path)]:
        reset = ["--literal-pathspecs", "reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul"]
        git.run(*reset, stdin=records(paths), to="leave out what the set-up wrote")


def _commit_index(on_disk: OnDisk, message: str) -> str | None:
    git = on_disk.git
    head, tree = git.commit_of("HEAD"), git.run("write-tree", to="commit the edits")
    if head and tree == git.ask("rev-parse", f"{head}^{{tree}}"):
        return None
    git = git.using(**missing_identity(git))
    commit = _commit_tree(git, tree, [head] if head else [], message, to="commit the edits")
    update = ["-c", f"core.hooksPath={os.devnull}", "update-ref"]
    branch = _other_branch(on_disk)
    if branch and head:
        # Logged as git would log it, so that the branch is still known to hold the unit's earlier commits.
        leave = f"checkout: moving from {branch} to {head}"
        git.run(*update, "-m", leave, "--no-deref", "HEAD", head, to="commit the edits")
    target = ["--no-deref", "HEAD"] if branch else ["HEAD"]
    log = f"commit: {message.strip()}"
    git.run(*update, "-m", log, *target, commit, *([head] if head else []), to="commit the edits")
    return commit


def _other_branch(on_disk: OnDisk) -> str | None:
    branch = current_branch(on_disk.git)
    return None if branch == on_disk.worktree.branch else branch


def _conflicts(git: Git) -> list[str]:
    rows = git.paths("ls-files", "-z", "--unmerged", to="look for edits")
    return sorted({row.partition("\t")[2] for row in rows})


def edits_at(on_disk: OnDisk) -> list[str]:
    if not on_disk.present:
        return on_disk.foreign_files()
    with candid_index(on_disk.git, on_disk.private_dir) as git:
        return sorted({path for _, path in _changes(on_disk, git)})


def snapshot(on_disk: OnDisk) -> str | None:
    """A commit, on no ref yet, of every edit. A staged version that differs is its second parent."""
    head = on_disk.git.commit_of("HEAD")
    parents = [head] if head else []
    with candid_index(on_disk.git, on_disk.private_dir) as git:
        head_tree = git.ask("rev-parse", "--verify", "--quiet", "HEAD^{tree}")
        # An index with conflicts has no tree. Their versions came from commits, and the files hold the rest.
        if conflicts := _conflicts(git):
            _stage(git, conflicts)
        tree = staged_tree = git.run("write-tree", to="save the edits")
        if on_disk.present:
            _stage(git, (path for code, path in _changes(on_disk, git) if code[1] != " "))
            tree = git.run("write-tree", to="save the edits")
    if staged_tree not in (head_tree, tree):
        parents.append(_commit(on_disk, staged_tree, parents, "Staged edits"))
    elif tree == head_tree:
        return None
    return _commit(on_disk, tree, parents, "Edits")


def refuse_mid_operation(on_disk: OnDisk) -> None:
    if operation := on_disk.operation():
        raise dirty(
            on_disk, f"is in the middle of a {operation}; finish or abort that first", edits_at(on_disk)
        )


def dirty(on_disk: OnDisk, cause: str, paths: list[str]) -> CodedError:
    details = {"worktree": on_disk.path, "paths": paths}
    return CodedError("worktree-dirty", f"the worktree {on_disk.path} {cause}", details=details)


def _changes(on_disk: OnDisk, git: Git) -> list[tuple[str, str]]:
    return own_status(on_disk, git) + [("!!", path) for path in _changed_copies(on_disk)]


def _changed_copies(on_disk: OnDisk) -> list[str]:
    prepared = Prepared(on_disk)
    return [path for path in includes.changed_copies(on_disk) if not prepared.has(path)]


def own_status(on_disk: OnDisk, git: Git) -> list[tuple[str, str]]:
    """Without untracked copies, what a set-up wrote, and what an interrupted checkout did not finish."""
    copies, prepared = includes.copies(on_disk), Prepared(on_disk)
    found = [(code, path) for code, path in status(git) if code != "??" or path not in copies]
    found = [(code, path) for code, path in found if not prepared.has_edit(code, path)]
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


def _stage(git: Git, paths: Iterable[str]) -> None:
    update = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]
    git.run("-c", "core.safecrlf=false", *update, stdin=records(paths), to="stage the edits")


def _commit(on_disk: OnDisk, tree: str, parents: list[str], what: str) -> str:
    message = f"{what} left in the worktree {on_disk.worktree.name}\n"
    return _commit_tree(on_disk.git.using(**_IDENTITY), tree, parents, message, to="save the edits")


def _commit_tree(git: Git, tree: str, parents: list[str], message: str, *, to: str) -> str:
    words = ["commit-tree", "--no-gpg-sign", *(word for parent in parents for word in ("-p", parent)), tree]
    return git.run(*words, stdin=os.fsencode(message), to=to)

"""Repositories inside a worktree that hold work of their own.

No ref of the outer repository can save that work, and an ignored folder hides it from `git status`.
What such a repository fetched is not work. When git can't tell whether there is any, there is.
"""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.git import Git
from cyberlegion.mux.repository import checkout_at, read_note
from cyberlegion.mux.worktrees.history import History, beyond, lines, logged_commits
from cyberlegion.mux.worktrees.index import candid_index, status
from cyberlegion.mux.worktrees.on_disk import OnDisk
from cyberlegion.mux.worktrees.prepared import Prepared

_FETCHED = ("refs/remotes/", "refs/prefetch/")
_PIN = re.compile(r"^:\d+ 160000 \S+ (\S+)", re.MULTILINE)


@dataclass
class _Nested:
    """`folder` is its checkout, and is empty for a bare repository or a submodule that has none now."""

    name: str
    folder: str
    history: History
    linked: bool = False


def with_own_work(on_disk: OnDisk, *, prepared_too: bool = False) -> list[str]:
    """Their paths: relative for those in the worktree, absolute for those only in git's folder.

    One that is as a set-up left it holds no work, and is listed only with `prepared_too`.
    """
    prepared = Prepared(on_disk)

    def counts(path: str) -> bool:
        return prepared_too or not prepared.has(path)

    found = list(filter(counts, _filled_placeholders(on_disk.git))) if on_disk.present else []
    repositories = list(_in_folder(on_disk)) if on_disk.present else []
    seen = {nested.history.git_dir for nested in repositories}
    for git_dir in _module_folders(on_disk.private_dir):
        if git_dir not in seen:
            repositories.append(_Nested(git_dir, "", History(Git(git_dir, git_dir), git_dir)))
    if not repositories:
        return sorted(found)
    outer = History(on_disk.git, on_disk.private_dir)
    pins = _pins(outer)
    first = [move.commit for move in outer.moves[:1] if not move.how]
    starts = _recorded(outer.git, [on_disk.worktree.base] if on_disk.worktree.base else first)
    # Outer ones come first, so a submodule's pins are known before its own submodules are judged.
    for nested in repositories:
        try:
            pins |= _pins(nested.history)
            starts |= _recorded(nested.history.git, starts)
            is_needed = nested.linked or _has_worktrees(nested)
            if is_needed or (
                counts(nested.name) and (_has_edits(nested) or _has_commits(on_disk, nested, pins, starts))
            ):
                found.append(nested.name)
        except CodedError:
            found.append(nested.name)
    return sorted(found)


def _in_folder(on_disk: OnDisk) -> Iterator[_Nested]:
    for folder, names, files in os.walk(on_disk.path):
        has_dot_git = ".git" in names or ".git" in files
        names[:] = [name for name in names if name != ".git"]
        looks_bare = "HEAD" in files and "objects" in names
        checkout = checkout_at(folder) if folder != on_disk.path and (has_dot_git or looks_bare) else None
        if checkout is None:
            continue
        name = os.path.relpath(folder, on_disk.path)
        git = Git(folder, checkout.git_dir)
        if has_dot_git:
            linked = checkout.git_dir != checkout.common_dir
            yield _Nested(name, folder, History(git, checkout.git_dir), linked)
        elif not _is_cache_or_tracked(git):
            yield _Nested(name, "", History(git, checkout.git_dir))


def _is_cache_or_tracked(bare: Git) -> bool:
    """Build tools keep mirrors, and test suites commit bare repositories as plain files."""
    parent, name = os.path.split(bare.folder)
    return bool(bare.ask("remote") or Git(parent).ask("ls-files", "--", f":(literal){name}/HEAD"))


def _module_folders(private_dir: str) -> Iterator[str]:
    """A submodule's commits outlive its folder, in the worktree's private one."""
    for folder, names, files in os.walk(os.path.join(private_dir, "modules")):
        # A spawn that was killed may have left its draft of one.
        names[:] = [name for name in names if not name.startswith(".cyber-mux-")]
        if "HEAD" in files and "objects" in names:
            names[:] = [name for name in names if name == "modules"]
            yield os.path.realpath(folder)


def _has_worktrees(nested: _Nested) -> bool:
    """Those depend on it, wherever they are."""
    register = os.path.join(glob.escape(nested.history.git_dir), "worktrees", "*")
    return any(
        os.path.isfile(os.path.join(entry, read_note(entry, "gitdir"))) for entry in glob.glob(register)
    )


def _has_edits(nested: _Nested) -> bool:
    git, git_dir = nested.history.git, nested.history.git_dir
    # A clone that was never checked out has no index, and its files are not deleted ones.
    has_index = os.path.exists(os.path.join(git_dir, "index"))
    if not nested.folder:
        return has_index and git.ask("diff-index", "--cached", "--quiet", "HEAD", "--") is None
    with candid_index(git, git_dir) as candid:
        return any(has_index or code != " D" for code, _ in status(candid)) or bool(_filled_placeholders(git))


def _has_commits(on_disk: OnDisk, nested: _Nested, pins: set[str], starts: set[str]) -> bool:
    """Whether it holds a commit that no other repository is known to have.

    `starts` are the commits that the submodules were at when the worktree was made.
    """
    history, git = nested.history, nested.history.git
    rows = git.lines("for-each-ref", "--format=%(objectname) %(refname)", to="list refs")
    refs = {ref: commit for commit, _, ref in (row.partition(" ") for row in rows)}
    tags = [commit for ref, commit in refs.items() if ref.startswith("refs/tags/")]
    remotes = [commit for ref, commit in refs.items() if ref.startswith(_FETCHED)]
    local = [commit for ref, commit in refs.items() if not ref.startswith(("refs/tags/", *_FETCHED))]
    made = set(history.made)
    tips = [*local, *history.private_commits(), *(pins & made)]

    published = [*remotes, *logged_commits(git, "--remotes"), *_held_by_twin(on_disk, history, tips + tags)]
    # Fetching back a commit that was made here doesn't show that the other side keeps it.
    published += [commit for commit in (*starts, *_received(history)) if commit not in made]
    not_these = [f"^{commit}" for commit in published]
    if made.intersection(beyond(git, [*tips, *tags, *not_these])):
        return True
    # No ref says which tags were fetched. If the log goes back to the clone, those of other commits were.
    if history.moves and history.moves[0].how.startswith("clone:"):
        return bool(beyond(git, [*tips, *not_these], "--tags"))
    return bool(beyond(git, [*tips, *tags, *not_these]))


def _received(history: History) -> list[str]:
    """Commits that came from elsewhere, though no remote-tracking branch need show it."""
    found = [move.commit for move in history.moves if move.how.startswith("clone:")]
    found += read_note(history.git_dir, "shallow").split()
    fetched = read_note(history.git_dir, "FETCH_HEAD").splitlines()
    found += [row.partition("\t")[0] for row in fetched if not row.endswith((" of .", "\t."))]
    return found


def _held_by_twin(on_disk: OnDisk, history: History, commits: list[str]) -> list[str]:
    """Those that a ref holds in the main checkout's copy of the same submodule."""
    inside = os.path.relpath(history.git_dir, on_disk.private_dir)
    twin = os.path.join(on_disk.common_dir, inside)
    if not inside.startswith("modules/") or not os.path.isdir(twin):
        return []
    git = Git(twin, twin)
    known = _present(git, commits)
    return list(set(known).difference(beyond(git, known, "HEAD", "--glob=refs/*")))


def _present(git: Git, commits: Iterable[str]) -> list[str]:
    # With `--missing`, a partial clone doesn't try to fetch the others.
    words = ["rev-list", "--no-walk", "--ignore-missing", "--missing=allow-any", "--stdin"]
    return git.run(*words, stdin=lines(commits), to="look for commits").split()


def _recorded(git: Git, commits: Iterable[str]) -> set[str]:
    """The submodule commits that those name."""
    trees = (
        git.paths("ls-tree", "-r", "-z", each, to="list the submodules") for each in _present(git, commits)
    )
    return {row.split()[2] for rows in trees for row in rows if row.startswith("160000 ")}


def _pins(history: History) -> set[str]:
    """The submodule commits that its index names, or a commit that was made there and is still wanted."""
    git, made = history.git, history.made
    pins = set(_submodules(git).values())
    if made:
        wanted = set(made).difference(beyond(git, made, "--glob=refs/*", *history.private_commits()))
        changes = ["diff-tree", "--stdin", "-r", "-m", "--root", "--ignore-submodules=none"]
        pins.update(_PIN.findall(git.run(*changes, stdin=lines(wanted), to="list the submodules")))
    return pins


def _submodules(git: Git) -> dict[str, str]:
    """Each one's path, and the commit that the index has for it."""
    rows = git.paths("ls-files", "-z", "--stage", to="list the submodules")
    return {row.partition("\t")[2]: row.split()[1] for row in rows if row.startswith("160000 ")}


def _filled_placeholders(git: Git) -> list[str]:
    """Folders of submodules that were never checked out. git overlooks any file written there."""
    folders = {path: os.path.join(git.folder, path) for path in _submodules(git)}
    return [
        path
        for path, folder in folders.items()
        if os.path.isdir(folder) and os.listdir(folder) and checkout_at(folder) is None
    ]

"""A worktree's own work as one patch: its commits and its edits, less what it merged in.

Nothing is written in the repository: edits are staged in a throwaway index, over a throwaway store
of objects. git's plumbing does the comparing, so no driver, colour or prefix of the user's applies.
"""

from __future__ import annotations

import os
import tempfile
from dataclasses import dataclass

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.contract.text import MIB
from cyberlegion.mux.git import Git, of_repository, records
from cyberlegion.mux.repository import Checkout, checkout_at
from cyberlegion.mux.worktrees import changes, places
from cyberlegion.mux.worktrees.index import candid_index, status
from cyberlegion.mux.worktrees.on_disk import OnDisk, file_errors
from cyberlegion.mux.worktrees.record import Worktree

# The longest patch that is ever read. A larger file counts as binary, so git doesn't load it either.
MOST_CHARS = 16 * MIB

_TO = "compare the work"
_CONFIG = {
    "core.bigFileThreshold": str(MOST_CHARS),
    "core.fsmonitor": "",
    "core.hooksPath": os.devnull,
    "core.quotePath": "false",
    "core.safecrlf": "false",
    "core.sparseCheckout": "false",
    "core.splitIndex": "false",
    "diff.suppressBlankEmpty": "false",
    "index.sparse": "false",
}
_DIFF = (
    *("-c", f"core.attributesFile={os.devnull}"),
    *("diff-tree", "-r", "-M", "-l1000", "--ignore-submodules=none"),
)
# The codes of `status` for a path that the work no longer has.
_GONE = ("D ", " D", "AD", "MD", "TD", "DD")


@dataclass(frozen=True)
class FileChange:
    """The counts of lines are None for a binary file, and for an untracked repository."""

    path: str
    added: int | None
    removed: int | None
    renamed_from: str | None = None


@dataclass(frozen=True)
class Work:
    """`commit` is the last of `commits`, which leave out merges. `size` is the whole patch's length."""

    base: str
    commit: str
    commits: int
    dirty: bool
    files: list[FileChange]
    patch: str
    size: int


def of_worktree(worktree: Worktree, most_chars: int) -> Work:
    """Once the folder has gone, the branch alone. Without what a set-up wrote, or included copies."""
    with file_errors(_TO), tempfile.TemporaryDirectory(prefix="cyber-mux-") as scratch:
        on_disk = OnDisk(worktree)
        git = _configured(on_disk.git if on_disk.present else on_disk.repository, scratch)
        tip = git.commit_of("HEAD" if on_disk.present else f"refs/heads/{worktree.branch}")
        if tip is None and on_disk.present:
            raise _no_commit(worktree.path)
        if tip is None:
            message = f"the worktree and its branch {quoted(worktree.branch)} are gone, as after a merge"
            raise CodedError("path-not-found", f"{message}; look for the work in `git log`")
        edits = []
        if on_disk.present:
            with candid_index(git, on_disk.private_dir) as candid:
                edits = changes.own_status(on_disk, candid)
        base = _base(git, tip, worktree.base, _origins(on_disk))
        git = _writing_aside(git, on_disk.common_dir, scratch)
        return _compare(git, scratch, base, tip, edits, most_chars)


def of_checkout(checkout: Checkout, most_chars: int) -> Work:
    """Of one that we did not make: its edits, and the commits that the main checkout lacks."""
    with file_errors(_TO), tempfile.TemporaryDirectory(prefix="cyber-mux-") as scratch:
        git, main = _configured(of_repository(checkout), scratch), checkout_at(checkout.main)
        tip = git.commit_of("HEAD")
        if tip is None or checkout.root == checkout.git_dir:
            raise _no_commit(checkout.root)
        with candid_index(git, checkout.git_dir) as candid:
            edits = status(candid)
        home = of_repository(main).commit_of("HEAD") if main else None
        base = git.ask("merge-base", tip, home or tip) or tip
        git = _writing_aside(git, checkout.common_dir, scratch)
        return _compare(git, scratch, base, tip, edits, most_chars)


def _no_commit(folder: str) -> CodedError:
    return CodedError("not-a-repository", f"{folder} has no commit checked out; make one first")


def _origins(on_disk: OnDisk) -> list[str]:
    """The tips of the branches that it came from, and of their upstreams."""
    worktree, git = on_disk.worktree, on_disk.repository
    names = {worktree.source_branch, worktree.base_name} - {"", "HEAD"}
    if not (worktree.source_branch and git.commit_of(f"refs/heads/{worktree.source_branch}")):
        names |= {ref.removeprefix("refs/heads/") for ref in places.home_branches(on_disk)}
    names.discard(worktree.branch)
    forms = ("refs/heads/{}", "refs/remotes/{}", "{}@{{upstream}}")
    # A name such as `main~2` or `@` stood for a commit at the time, and is no branch to follow.
    branches = [name for name in sorted(names) if git.ask("check-ref-format", "--branch", name) == name]
    return [tip for name in branches for form in forms if (tip := git.commit_of(form.format(name)))]


def _base(git: Git, tip: str, start: str, origins: list[str]) -> str:
    """The last commit that `tip` shares with where it started and came from."""
    others = [*origins, start] if git.commit_of(start) else origins
    shared = (git.ask("merge-base", "--all", tip, *others) or "").split() if others else []
    after_start = (each for each in shared if git.ask("merge-base", "--is-ancestor", start, each) is not None)
    return next(after_start, shared[0] if shared else start)


def _compare(
    git: Git, scratch: str, base: str, tip: str, edits: list[tuple[str, str]], most_chars: int
) -> Work:
    commits = int(git.run("rev-list", "--count", "--no-merges", f"{base}..{tip}", "--", to=_TO))
    tree = _tree_with(git, tip, edits) if edits else tip
    files = _files(git.paths(*_DIFF, "--numstat", "-z", base, tree, "--", to=_TO))
    files += [FileChange(path, None, None) for _, path in edits if path.endswith("/")]
    output = os.path.join(scratch, "patch")
    git.run(*_DIFF, "-p", f"--output={output}", base, tree, "--", to=_TO)
    with open(output, encoding="utf-8", errors="backslashreplace", newline="") as file:
        patch = file.read(most_chars)
        size = len(patch)
        while rest := file.read(MIB):
            size += len(rest)
    return Work(base, tip, commits, bool(edits), files, patch, size)


def _configured(git: Git, scratch: str) -> Git:
    # git-lfs files each edited version that it is shown, even for `git status`.
    settings = _CONFIG | {"lfs.storage": os.path.join(scratch, "lfs")}
    words = [f"{name}={value}".replace("'", "'\\''") for name, value in settings.items()]
    parameters = [os.environ.get("GIT_CONFIG_PARAMETERS", ""), *(f"'{word}'" for word in words)]
    return git.using(GIT_CONFIG_PARAMETERS=" ".join(parameters).lstrip(), GIT_DIFF_OPTS="")


def _writing_aside(git: Git, common_dir: str, scratch: str) -> Git:
    """git that reads the repository's objects, and writes its index and new objects under `scratch`."""
    objects = os.path.join(scratch, "objects")
    os.makedirs(os.path.join(objects, "info"))
    # A link, since a list of alternates can't hold every path.
    os.symlink(os.path.join(common_dir, "objects"), os.path.join(scratch, "real"))
    with open(os.path.join(objects, "info", "alternates"), "w", encoding="ascii") as file:
        file.write("../real\n")
    return git.using(GIT_OBJECT_DIRECTORY=objects, GIT_INDEX_FILE=os.path.join(scratch, "index"))


def _tree_with(git: Git, tip: str, edits: list[tuple[str, str]]) -> str:
    git.run("read-tree", tip, to=_TO)
    gone = [path for code, path in edits if code in _GONE]
    there = [path for code, path in edits if code not in _GONE and not path.endswith("/")]
    for flags, paths in ((["--force-remove"], gone), (["--add", "--remove", "--replace"], there)):
        if paths:
            git.run("update-index", *flags, "-z", "--stdin", stdin=records(paths), to=_TO)
    return git.run("write-tree", "--missing-ok", to=_TO)


def _files(numstat: list[str]) -> list[FileChange]:
    """A rename's row has no path. Its two names are the records that follow."""
    found, rows = [], iter(numstat)
    for row in rows:
        added, removed, path = row.split("\t", 2)
        old, path = (None, path) if path else (next(rows), next(rows))
        if added == "-":
            found.append(FileChange(path, None, None, old))
        else:
            found.append(FileChange(path, int(added), int(removed), old))
    return found

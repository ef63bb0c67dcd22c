"""How much of a branch a target already has as other commits: by squashes, or picked one by one.

git knows nothing of such copies. It would find conflicts with what the target did to those lines later,
and would overlook that the branch has since taken a change back.

A doubt means that nothing was copied, which leaves the verdict to an ordinary merge. So does any sign
that the target undid a part of the copy.

git also takes a merged commit to be there after it has been reverted, so that is looked for here too.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from cyberlegion.mux.git import Git
from cyberlegion.mux.worktrees.history import lines
from cyberlegion.mux.worktrees.merging import is_same_place

_TO = "look for work that has landed already"
# These bound the search in a long history.
_MOST_PATHS = 100
_MOST_OURS = 100
_MOST_THEIRS = 500
_COMMIT = re.compile(r"^[0-9a-f]{40,64}$", re.MULTILINE)
_FILE = re.compile(r"^diff --git ", re.MULTILINE)
_HUNK = re.compile(r"^@@ .*\n", re.MULTILINE)
_BLOBS = re.compile(r"^index (\w+)\.\.(\w+)", re.MULTILINE)
_REVERTS = re.compile(r"^This reverts commit ([0-9a-f]{7,64})", re.MULTILINE)


class _Edit(NamedTuple):
    """Some lines of a file, its mode, or the whole of a binary file."""

    old_name: str
    new_name: str
    before: str
    after: str


def last_copied(git: Git, fork: str, tip: str, target: str) -> str | None:
    """The last commit of `fork..tip` whose changes since `fork` have all reached `target`, to stay."""
    git = git.using(GIT_LITERAL_PATHSPECS="1")
    ours, paths = _commits_and_paths(git, fork, tip)
    if not paths:
        return None
    limit = paths if len(paths) <= _MOST_PATHS else []
    listing = ["rev-list", "--topo-order", "--reverse", "--no-merges", "--full-history", f"{fork}..{target}"]
    theirs = git.run(*listing, "--", *limit, to=_TO).split()
    if not theirs or len(theirs) > _MOST_THEIRS:
        return None
    their_edits = dict(zip(theirs, _edits(git, theirs), strict=True))

    reached, ours = fork, ours[-_MOST_OURS:]
    copies: list[str] = []
    while found := _next_copy(git, reached, ours, {commit: their_edits[commit] for commit in theirs}):
        reached, copy = found
        copies.append(copy)
        ours, theirs = ours[ours.index(reached) + 1 :], theirs[theirs.index(copy) + 1 :]
    if not copies or _was_undone(git, copies, their_edits, target):
        return None
    return reached


def reverted(git: Git, commit: str, target: str) -> str | None:
    """That ancestor of `target`, or its merge, if a revert names it and it has not been made again."""
    span = f"{commit}..{target}"
    search = ["log", "--format=%B", "--no-color", "--fixed-strings", "--grep=This reverts commit"]
    named = tuple(_REVERTS.findall(git.run(*search, span, "--", to=_TO)))
    if not named:
        return None
    merges = map(str.split, git.run("rev-list", "--merges", "--parents", span, "--", to=_TO).splitlines())
    for each in (commit, *(ids[0] for ids in merges if commit in ids[2:])):
        if each.startswith(named) and (parent := git.commit_of(f"{each}^")):
            made, since = _edits(git, [f"{each} {parent}", f"{target} {each}"])
            if any(_undoes(later, edit) for edit in made for later in since):
                return each
    return None


def _commits_and_paths(git: Git, fork: str, tip: str) -> tuple[list[str], list[str]]:
    """Oldest first. A path counts even if a later commit put it back as it was."""
    order = ["--ancestry-path", "--topo-order", "--reverse", "--format=/%H", "--no-color"]
    names = ["-z", "--name-only", "--no-renames", "--diff-merges=first-parent", "--ignore-submodules=none"]
    rows = git.paths("log", *order, *names, f"{fork}..{tip}", "--", to=_TO)
    commits = [row[1:] for row in rows if row.startswith("/")]
    return commits, sorted({row.removeprefix("\n") for row in rows if row and not row.startswith("/")})


def _next_copy(
    git: Git, start: str, ours: list[str], theirs: dict[str, Counter[_Edit]]
) -> tuple[str, str] | None:
    """The furthest of our commits that one of theirs leads to from `start`, and that one."""
    if not ours or not theirs:
        return None
    spans = _edits(git, [f"{commit} {start}" for commit in ours])
    for commit, edits in reversed(list(zip(ours, spans, strict=True))):
        for copy, its_edits in theirs.items():
            if edits and edits == its_edits and is_same_place(git, start, commit, copy):
                return commit, copy
    return None


def _was_undone(git: Git, copies: list[str], theirs: dict[str, Counter[_Edit]], target: str) -> bool:
    """By one later commit, or by several together."""
    order = list(theirs)
    since = _edits(git, [f"{target} {copy}" for copy in copies])
    by_copies: set[_Edit] = set()
    for copy, in_all in reversed(list(zip(copies, since, strict=True))):
        # What the branch itself took back, in a later copy, was not undone by the target.
        later = set(in_all) - by_copies
        later.update(*(theirs[each] for each in order[order.index(copy) :] if each not in copies))
        if any(_undoes(each, edit, by_copies) for edit in theirs[copy] for each in later):
            return True
        by_copies.update(theirs[copy])
    return False


def _undoes(later: _Edit, edit: _Edit, own: Collection[_Edit] = ()) -> bool:
    """Whether it puts back lines that `edit` replaced, or drops lines that it added and `own` left alone."""
    if later.old_name != edit.new_name:
        return False
    if (later.before, later.after) == (edit.after, edit.before):
        return True
    if not edit.after:
        return f"\n{edit.before}" in f"\n{later.after}"
    added = _telling_lines(edit.after) - _telling_lines(edit.before)
    added = added.difference(*(_telling_lines(each.before) for each in own if each.old_name == edit.new_name))
    if added.isdisjoint(_telling_lines(later.before)):
        return False
    puts_back = (_telling_lines(edit.before) - _telling_lines(edit.after)) & _telling_lines(later.after)
    return bool(puts_back) or len(later.after.splitlines()) < len(later.before.splitlines())


def _telling_lines(text: str) -> set[str]:
    """Its lines, without those that are only brackets or blank, which any code has."""
    return {line for line in text.splitlines() if re.search(r"\w", line)}


def _edits(git: Git, commits: list[str]) -> list[Counter[_Edit]]:
    """Those of each commit. A second id after a commit's stands in for its parent."""
    options = ["-r", "-U0", "-M", "--full-index", "--ignore-submodules=none", "--always", "--stdin"]
    text = git.run("diff-tree", *options, stdin=lines(commits), to=_TO) + "\n"
    return [
        Counter(edit for file in _FILE.split(patch)[1:] for edit in _file_edits(file))
        for patch in _COMMIT.split(text)[1:]
    ]


def _file_edits(patch: str) -> list[_Edit]:
    header, *hunks = _HUNK.split(patch)
    file, *facts = header.split("\n")

    def fact(*starts: str) -> str:
        return next((line.split(" ")[-1] for line in facts if line.startswith(starts)), "")

    moved = [line.split(" ", 2)[2].strip('"') for line in facts if line.startswith("rename ")]
    # Without a rename, the line is `a/NAME b/NAME`.
    name = file[: len(file) // 2].strip('"').removeprefix("a/")
    old, new = moved or (name, name)
    edits = [_Edit(old, new, _side(hunk, "-"), _side(hunk, "+")) for hunk in hunks]
    modes = fact("old mode ", "deleted file mode "), fact("new mode ", "new file mode ")
    if any(modes):
        edits.append(_Edit(old, new, *modes))
    if not hunks and (blobs := _BLOBS.search(header)):
        edits.append(_Edit(old, new, blobs[1], blobs[2]))
    if moved:
        edits.append(_Edit("", "", old, new))
    return edits


def _side(hunk: str, sign: str) -> str:
    """The lines with that sign, each with git's remark if it has no line end."""
    return "".join(re.findall(rf"^\{sign}(.*\n(?:\\.*\n)?)", hunk, re.MULTILINE))

"""`unit diff`: a unit's own work, whatever its files and the user's settings, with nothing changed."""

import os
import re
from pathlib import Path

import pytest

from cyberlegion import Legion
from cyberlegion.mux import worktrees
from cyberlegion.mux.worktrees import diffing
from tests.support.git import git
from tests.support.repositories import every_repository_if_thorough
from tests.support.scripts import LINGER, script


def commit(folder, name, text):
    Path(folder, name).write_text(text)
    git(folder, "add", name)
    git(folder, "commit", "-qm", f"Write {name}")
    return git(folder, "rev-parse", "HEAD")


def made(repo, **options):
    worktree = worktrees.plan(str(repo), "fixer", **options)
    worktrees.create(worktree)
    return worktree, Path(worktree.path)


def work_of(worktree):
    return diffing.of_worktree(worktree, diffing.MOST_CHARS)


def counts(work):
    return {each.path: (each.added, each.removed) for each in work.files}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@every_repository_if_thorough
def test_every_kind_of_change_is_shown_whatever_the_settings_and_nothing_is_written(repo, tmp_path):
    commit(repo, "old.txt", "a line that moves\n" * 9)
    commit(repo, "hidden.txt", "one\n")
    commit(repo, "folder", "a file at first\n")
    worktree, there = made(repo)
    commit(there, "done.txt", "one\ntwo\n")
    (there / "old.txt").rename(there / "new.txt")
    git(there, "update-index", "--assume-unchanged", "hidden.txt")
    (there / "hidden.txt").write_text("two\n")
    (there / "folder").unlink()
    (there / "folder").mkdir()
    (there / "folder" / "inner").write_bytes(b"caf\xe9\n")
    (there / "image.png").write_bytes(b"\0\1\2")
    odd = '-a\t"b"\n日本 :(glob)*'
    (there / odd).write_text("odd\n")
    git(there, "init", "-q", "clone")
    (tmp_path / "attributes").write_text("*.txt -diff\n")
    settings = {"diff.external": "false", "color.ui": "always", "diff.noprefix": "true", "diff.renames": "no"}
    settings |= {"core.splitIndex": "true", "core.attributesFile": tmp_path / "attributes"}
    for name, value in settings.items():
        git(repo, "config", name, value)
    before = contents(tmp_path)

    work = work_of(worktree)

    assert contents(tmp_path) == before
    assert (work.base, work.commits, work.dirty) == (worktree.base, 1, True)
    assert counts(work) == {
        "done.txt": (2, 0),
        "new.txt": (0, 0),
        "hidden.txt": (1, 1),
        "folder": (0, 1),
        odd: (1, 0),
        "folder/inner": (1, 0),
        "image.png": (None, None),
        "clone/": (None, None),
    }
    assert [each.renamed_from for each in work.files if each.renamed_from] == ["old.txt"]
    assert "+++ b/done.txt\n@@ -0,0 +1,2 @@\n+one\n+two\n" in work.patch
    assert "+caf\\xe9\n" in work.patch


def test_an_edit_to_a_file_in_lfs_is_not_filed_in_the_repository(repo, tmp_path):
    git(repo, "lfs", "install", "--local")
    commit(repo, ".gitattributes", "*.bin filter=lfs -text\n")
    commit(repo, "model.bin", "one\n")
    worktree, there = made(repo)
    (there / "model.bin").write_text("two\n")
    before = contents(tmp_path)

    assert list(counts(work_of(worktree))) == ["model.bin"]
    assert contents(tmp_path) == before


@pytest.mark.parametrize("how", ["merge", "rebase"])
def test_what_it_took_from_its_origin_is_left_out_wherever_the_person_is_now(repo, how):
    worktree, there = made(repo)
    commit(there, "mine.txt", "mine\n")
    theirs = commit(repo, "theirs.txt", "theirs\n")
    git(there, how, "main")
    commit(repo, "later.txt", "later\n")
    git(repo, "switch", "-qc", "review", "fixer")

    work = work_of(worktree)

    assert (work.base, work.commits, work.dirty, counts(work)) == (theirs, 1, False, {"mine.txt": (1, 0)})


def test_the_work_of_the_branch_that_it_was_based_on_is_not_its_own(repo):
    git(repo, "switch", "-qc", "first")
    commit(repo, "first.txt", "first\n")
    git(repo, "switch", "-q", "main")
    worktree, there = made(repo, base="first")
    git(repo, "switch", "-q", "first")
    commit(repo, "second.txt", "second\n")
    git(there, "merge", "first")
    commit(there, "mine.txt", "mine\n")

    assert counts(work_of(worktree)) == {"mine.txt": (1, 0)}


def test_a_units_diff_from_spawn_to_close(lead, ann, repo, monkeypatch):
    git(repo, "config", "cyberlegion.setup", "echo built > built.txt; echo more >> README.md")
    unit = lead.json(*script(LINGER, "--handle", "fixer"))
    there = Path(unit["worktree"])
    assert (there / "built.txt").exists()
    commit(there, "fix.txt", "\x1b[2J\r\x9b fixed\n")
    (there / "long.txt").write_text("a line\n" * 5000)

    cut = lead.toon("--confined", "unit", "diff", "fixer")
    shown = lead.run("unit", "diff", "fixer", "--format", "text").stdout

    assert [row["path"] for row in cut["files"]] == ["fix.txt", "long.txt"]
    assert re.search(r"… \(4\d{4} chars\)$", cut["patch"]) and len(cut["patch"]) < 4100
    assert cut["help"][0].endswith("--confined unit diff fixer --full")
    assert shown.count("+a line\n") == 5000 and "+\\x1b[2J\\r\\x9b fixed" in shown
    assert ann.error("--confined", "unit", "diff", "fixer")["code"] == "confined"
    assert ann.error("unit", "diff", "ann")["code"] == "not-a-repository"

    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", dict(lead.env))
        with Legion(cwd=repo) as api:
            whole = api.diff("fixer")
    assert (whole.dirty, whole.truncated, whole.files[1].added) == (True, False, 5000)

    lead.json("unit", "close", "fixer", "--force")
    closed = lead.json("unit", "diff", "fixer")
    assert (closed["dirty"], closed["commits"], closed["count"]) == (False, 1, 1)
    git(repo, "branch", "-D", unit["branch"])
    assert lead.error("unit", "diff", "fixer")["code"] == "path-not-found"

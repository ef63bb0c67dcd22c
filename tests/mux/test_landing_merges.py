"""What the bench makes of two commits, with real git."""

import os
from pathlib import Path

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux import programs
from cyberlegion.mux.landing import pins, protection
from cyberlegion.mux.landing.bench import Bench, Merged, Refused
from tests.support.git import git
from tests.support.repositories import commit

lengthy = pytest.mark.lengthy
LINES = "".join(f"line {number}\n" for number in range(30))


@pytest.fixture
def bench(repo):
    with Bench(str(repo), "main") as bench:
        yield bench


def at(repo, start, files=None, *, run=()):
    """A commit on top of `start`, on no branch."""
    git(repo, "checkout", "--quiet", "--detach", start)
    if files:
        return commit(repo, files)
    git(repo, *run)
    git(repo, "commit", "--quiet", "--allow-empty", "--message", "Change")
    return git(repo, "rev-parse", "HEAD")


def parents(repo, merged):
    return git(repo, "log", "-1", "--format=%P", merged.commit).split()


def text(repo, merged, path):
    return git(repo, "show", f"{merged.commit}:{path}") + "\n"


def test_a_fast_forward_needs_one_process_and_no_worktree(repo, bench, monkeypatch):
    base, work = git(repo, "rev-parse", "main"), at(repo, "main", {"a": "a\n"})
    started, run = [], programs.run
    monkeypatch.setattr(
        programs, "run", lambda argv, *rest, **more: started.append(argv) or run(argv, *rest, **more)
    )
    assert bench.merge(base, work, "Land") == Merged(work)
    assert len(started) == 1 and not os.path.exists(bench.path)
    assert bench.merge(work, base, "Land") == Merged(work)


def test_merges_and_squashes_follow_one_another_and_move_no_branch(repo, bench):
    base, one, two = (at(repo, "main", {name: "x\n"}) for name in ("base", "one", "two"))
    refs = git(repo, "for-each-ref")
    first = bench.merge(base, one, "Land ône\n\n# Why")
    assert parents(repo, first) == [base, one]
    assert git(repo, "log", "-1", "--format=%an|%B", first.commit) == "cyber-mux|Land ône\n\n# Why"
    git(repo, "config", "user.name", "Person")
    git(repo, "config", "user.email", "person@example.invalid")
    bench.release()
    second = Bench(str(repo), "main").merge(first.commit, two, "Land two", squash=True)
    assert parents(repo, second) == [first.commit]
    assert git(repo, "log", "-1", "--format=%an|%cn|%s", second.commit) == "Tester|Person|Land two"
    assert git(repo, "ls-tree", "--name-only", second.commit).split() == ["README.md", "base", "one", "two"]
    assert git(repo, "for-each-ref") == refs


def test_no_setting_picks_a_side_or_fails_a_merge(repo, bench, tmp_path):
    fork = commit(repo, {"f": "fork\n"})
    base, clean = at(repo, fork, {"f": "ours\n"}), at(repo, fork, {"g": "g\n"})
    work = at(repo, fork, {"f": "theirs\n", ".gitattributes": "* merge=union\n"})
    git(repo, "config", "rerere.enabled", "true")
    git(repo, "checkout", "--detach", base)
    git(repo, "merge", work, check=False)
    commit(repo, {"f": "as resolved once\n"})
    (tmp_path / "attributes").write_text("* merge=union\n")
    for hook in ("pre-merge-commit", "prepare-commit-msg", "post-checkout", "reference-transaction"):
        (repo / ".git/hooks" / hook).write_text("#!/bin/sh\nexit 1\n")
        (repo / ".git/hooks" / hook).chmod(0o755)
    for setting in (
        *("rerere.autoUpdate=true", "merge.ff=only", "pull.twohead=ours", "merge.default=union"),
        *("branch.HEAD.mergeOptions=-Xtheirs", "commit.gpgSign=true", "merge.verifySignatures=true"),
        *("merge.renormalize=true", "merge.log=true", "user.useConfigOnly=true", "merge.autoStash=true"),
        f"core.attributesFile={tmp_path}/attributes",
    ):
        git(repo, "config", *setting.split("="))
    bench.prepare(base)
    Path(bench.path, ".gitattributes").write_text("* merge=union\n")
    Path(bench.path, ".gitignore").write_text(".git*\n")

    assert bench.merge(base, work, "Land") == Refused(["f"])
    merged = bench.merge(base, clean, "Land")
    assert text(repo, merged, "g") == "g\n"
    assert git(repo, "log", "-1", "--format=%B", merged.commit) == "Land"


@lengthy
def test_the_targets_own_attributes_count(repo, bench):
    fork = commit(repo, {"news": "", ".gitattributes": "news merge=union\n"})
    merged = bench.merge(at(repo, fork, {"news": "a\n"}), at(repo, fork, {"news": "b\n"}), "Land")
    assert text(repo, merged, "news") == "a\nb\n"


@lengthy
def test_conflicts_of_every_shape_name_real_paths(repo, bench):
    fork = commit(repo, {"old/a": LINES, "odd\n\tname": "1\n"})
    file, folder = at(repo, fork, {"x": "file\n"}), at(repo, fork, {"x/y": "folder\n"})
    assert bench.merge(file, folder, "Land") == bench.merge(folder, file, "Land") == Refused(["x"])
    deleted, edited = at(repo, fork, run=["rm", "odd\n\tname"]), at(repo, fork, {"odd\n\tname": "2\n"})
    assert bench.merge(deleted, edited, "Land") == Refused(["odd\n\tname"])
    git(repo, "config", "merge.directoryRenames", "true")
    moved, added = at(repo, fork, run=["mv", "old", "new"]), at(repo, fork, {"old/b": "b\n"})
    assert bench.merge(moved, added, "Land") == Refused(["new/b"])


def test_unrelated_work_is_refused_and_a_missing_commit_is_an_error(repo, bench):
    base = git(repo, "rev-parse", "main")
    refused = bench.merge(base, git(repo, "commit-tree", "main^{tree}", "-m", "Root"), "Land")
    assert "shares no history" in refused.why and not refused.protected
    with pytest.raises(CodedError):
        bench.merge(base, "1" * 40, "Land")


def test_a_squash_is_there_until_it_is_reverted(repo, bench):
    fork = commit(repo, {"f": LINES})
    work = at(repo, at(repo, fork, {"f": LINES.replace("line 5\n", "five\n")}), {"new": LINES.upper()})
    squashed = bench.merge(at(repo, fork, {"other": "x\n"}), work, "Land", squash=True).commit
    changed = at(repo, squashed, {"f": LINES.replace("line 5\n", "FIVE\n")})
    for base in (squashed, changed, at(repo, changed, run=["mv", "new", "renamed"])):
        assert bench.merge(base, work, "Land") == Merged(base)

    reverted = at(repo, squashed, run=["revert", "--no-commit", squashed])
    assert text(repo, bench.merge(reverted, work, "Land"), "new") == LINES.upper()
    rewritten = at(repo, reverted, {"f": LINES.replace("line 5\n", "otherwise\n")})
    assert bench.merge(rewritten, work, "Land") == Refused(["f"])


@lengthy
def test_work_that_was_undone_in_part_or_in_steps_is_not_there(repo, bench):
    fork = commit(repo, {"f": LINES})
    five = LINES.replace("line 5\n", "five\n")
    both = five.replace("line 25\n", "twenty-five\n")
    work = at(repo, fork, {"f": both})
    squashed = bench.merge(fork, work, "Land", squash=True).commit
    in_steps = at(repo, at(repo, squashed, {"f": both.replace("five", "V")}), {"f": LINES})
    for base in (at(repo, squashed, {"f": five, "more": "x\n"}), in_steps):
        assert text(repo, bench.merge(base, work, "Land"), "f") == both


@lengthy
def test_an_undoing_is_seen_past_a_rename_and_among_other_edits(repo, bench):
    fork = commit(repo, {"f": LINES})
    work = at(repo, fork, {"f": LINES.replace("line 5\n", "five\n") + "a\nb\n"})
    squashed = bench.merge(fork, work, "Land", squash=True).commit
    renamed = at(repo, at(repo, squashed, run=["mv", "f", "g"]), {"g": LINES})
    assert "five" in text(repo, bench.merge(renamed, work, "Land"), "g")
    beside = LINES.replace("line 6\n", "six\n") + "a\nb\n"
    in_part = LINES.replace("line 5\n", "five\n") + "a\n"
    for undone in (beside, in_part):
        assert bench.merge(at(repo, squashed, {"f": undone}), work, "Land") == Refused(["f"])


@lengthy
def test_merged_work_that_was_reverted_is_not_there_until_it_is_made_again(repo, bench):
    work = at(repo, "main", {"a": "a\n"})
    merged = bench.merge(at(repo, "main", {"b": "b\n"}), work, "Land").commit
    for landed in (work, merged):
        git(repo, "checkout", "--quiet", "--detach", landed)
        git(repo, "revert", "--no-edit", "--mainline=1", landed)
        base = git(repo, "rev-parse", "HEAD")
        assert f"had it as {landed[:12]} and reverted" in bench.merge(base, work, "Land").why
        again = at(repo, base, {"a": "a\n"})
        assert bench.merge(again, work, "Land") == Merged(again)


@lengthy
def test_picked_commits_are_there_and_like_lines_elsewhere_are_not(repo, bench):
    fork = commit(repo, {"f": LINES})
    one = at(repo, fork, {"f": LINES + "a\n"})
    two = at(repo, one, {"f": LINES + "b\n"})
    base = at(repo, fork, {"other": "x\n"})
    for picked in (one, two):
        base = at(repo, base, run=["cherry-pick", "--no-commit", picked])
    base = at(repo, base, {"f": LINES + "c\n"})
    assert bench.merge(base, two, "Land") == Merged(base)
    elsewhere = at(repo, fork, {"f": "a\n" + LINES})
    assert text(repo, bench.merge(elsewhere, one, "Land"), "f") == f"a\n{LINES}a\n"


@lengthy
@pytest.mark.parametrize("squash", [True, False])
def test_work_goes_on_after_its_squashes(repo, bench, squash):
    work = base = commit(repo, {"f": LINES})
    for version in ("one", "two"):
        work = at(repo, at(repo, work, {"f": f"{LINES}{version}\n"}), {version: f"{version}\n"})
        base = bench.merge(base, work, "Land", squash=True).commit
        base = at(repo, base, {"f": f"{version}\n{LINES}{version}\n"})
    work = at(repo, at(repo, work, {"f": LINES}), run=["rm", "one"])
    merged = bench.merge(base, work, "Land", squash=squash)
    assert parents(repo, merged) == ([base] if squash else [base, work])
    assert text(repo, merged, "f") == f"two\n{LINES}"
    assert git(repo, "ls-tree", "--name-only", merged.commit).split() == ["README.md", "f", "two"]
    later = at(repo, merged.commit, {"f": f"{LINES}three\n"})
    assert bench.merge(later, work, "Land") == Merged(later)


def test_protection_is_judged_on_what_the_target_would_get(repo, bench):
    fork = commit(repo, {"tests/a.py": LINES, "tests/notes.md": "x\n"})
    base = at(repo, fork, {"tests/b.py": "the person's\n"})
    protect = ["tests", ":!*.md"]
    harmless = at(repo, fork, {"tests/notes.md": "y\n"})
    assert isinstance(bench.merge(base, harmless, "Land", protect=protect), Merged)
    git(repo, "merge", "--no-commit", base)
    hidden = commit(repo, {"tests/a.py": "pass\n"})
    renamed = at(repo, fork, run=["mv", "tests/a.py", "a.py"])
    for work in (hidden, renamed, at(repo, fork, run=["update-index", "--chmod=+x", "tests/a.py"])):
        refused = bench.merge(base, work, "Land", protect=protect)
        assert (refused.paths, refused.protected) == (["tests/a.py"], True)


def test_pathspecs_are_validated(repo):
    protection.validate(str(repo), ["tests", ":(glob)**/*.py", ":!docs", ":/top", "-x", "not/yet"])
    for bad in ("", "../out", ":(bogus)x", f"{repo}/tests", f":!{repo}/x", ":(attr:a)x", "a\0"):
        with pytest.raises(CodedError, match="can't be protected"):
            protection.validate(str(repo), ["tests", bad])


def test_pins_are_made_together_and_outlast_gc(repo):
    one, two = f"{pins.PREFIX}one", f"{pins.PREFIX}two"
    work = git(repo, "commit-tree", "main^{tree}", "-m", "Loose")
    for wrong in ({two: "1" * 40}, {"refs/heads/main": work}):
        with pytest.raises(CodedError):
            pins.pin(str(repo), {one: work, **wrong})
    assert pins.listed(str(repo)) == {}
    pins.pin(str(repo), {one: work})
    git(repo, "gc", "--prune=now")
    assert pins.listed(str(repo)) == {one: work} and git(repo, "cat-file", "-t", work) == "commit"
    pins.unpin(str(repo), [one, two, one])
    assert pins.listed(str(repo)) == {}


@lengthy
def test_the_locks_of_a_killed_git_do_not_keep_a_pin(repo):
    ref = f"{pins.PREFIX}one"
    pins.pin(str(repo), {ref: git(repo, "rev-parse", "main")})
    for name in (ref, "packed-refs"):
        (repo / f".git/{name}.lock").touch()
    pins.unpin(str(repo), [ref])
    assert pins.listed(str(repo)) == {} and not list(repo.glob(".git/**/*.lock"))

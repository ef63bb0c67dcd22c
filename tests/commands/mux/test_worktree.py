"""`cyber-mux worktree`."""

import shutil
from pathlib import Path

import pytest

from tests.support.git import git
from tests.support.waiting import until


@pytest.fixture
def outside(legion, repo):
    return legion.but(program="cyber-mux", cwd=repo)


def add(mux, branch, *flags):
    return mux.json("worktree", "add", "--branch", branch, *flags)


def rows(mux):
    return {row["branch"]: row for row in mux.json("worktree", "list")["worktrees"]}


def test_add_alone_needs_no_multiplexer(outside, repo):
    made = add(outside, "topic/one")

    assert (made["root"], made["pane"]) == (f"{repo}.worktrees/topic-one", None)
    assert git(made["root"], "branch", "--show-current") == "topic/one"
    assert outside.error("worktree", "add", "--branch", "two", "--at", "tab")["code"] == "no-mux"
    assert list(rows(outside)) == ["main", "topic/one"]


def test_add_and_open_put_a_pane_in_the_worktree_and_name_the_flag_that_groups_it(mux):
    made = add(mux, "topic", "--label", "first", "--launch", "pwd")
    again = mux.json("worktree", "open", made["root"], "--at", "tab", "--launch", "pwd")

    for pane in ("first", again["pane"]):
        mux.json("wait", pane, "--match", made["root"])
    assert made["workspace"] != again["workspace"]
    assert "help" not in made
    grouping = [f"cyber-mux worktree open {made['root']} --at workspace"]
    assert again.get("help") == (grouping if mux.env["CYBER_MUX"] == "herdr" else None)


def test_a_worktree_whose_panes_cannot_open_is_taken_back(mux, repo, tmp_path):
    (tmp_path / "t.json").write_text('{"name": "t", "panes": [{"dir": "absent"}]}')

    assert (
        mux.error("worktree", "add", "--branch", "topic", "--template", tmp_path / "t.json")["code"]
        == "invalid-template"
    )
    assert git(repo, "branch", "--format=%(refname:short)") == "main"


def test_a_templates_file_is_looked_for_where_open_looks(mux, repo):
    (repo / "t.json").write_text('{"name": "t", "panes": [{"label": "mine"}]}')
    root = add(mux, "topic")["root"]
    Path(root, "t.json").write_text('{"name": "t", "panes": [{"label": "theirs"}]}')

    opened = mux.json("worktree", "open", root, "--template", "t.json")
    assert [pane["label"] for pane in opened["panes"]] == ["mine"]


def test_prune_previews_and_then_removes_only_what_is_merged_clean_and_unused(mux, repo):
    roots = {name: add(mux, name)["root"] for name in ("spare", "ahead", "dirty", "locked", "deleted")}
    git(roots["ahead"], "commit", "--allow-empty", "-qm", "More")
    Path(roots["dirty"], "new.txt").write_text("x")
    git(repo, "worktree", "lock", roots["locked"])
    shutil.rmtree(roots["deleted"])
    busy = add(mux, "busy", "--at", "tab")
    until(lambda: rows(mux)["busy"]["inUse"], "the pane's shell to start")

    preview = mux.json("worktree", "prune")
    assert [row["branch"] for row in preview["worktrees"]] == ["deleted", "spare"]
    assert (preview["applied"], len(rows(mux))) == (False, 7)
    assert mux.json("worktree", "prune", "--apply")["worktrees"] == preview["worktrees"]

    left = rows(mux)
    assert sorted(left) == ["ahead", "busy", "dirty", "locked", "main"]
    assert (left["ahead"]["merged"], left["dirty"]["dirty"]) == (False, True)
    assert mux.error("worktree", "remove", busy["root"])["code"] == "worktree-in-use"
    assert git(repo, "branch", "--list", "spare")


def test_remove_refuses_edits_and_with_force_saves_them(outside, legion, repo):
    git(repo, "worktree", "add", "-q", "--detach", "../mine")
    root = repo.parent / "mine"
    (root / "new.txt").write_text("precious\n")
    elsewhere = legion.but(program="cyber-mux")

    error = elsewhere.error("worktree", "remove", root)
    assert error["code"] == "worktree-dirty"
    assert error["help"] == ["cyber-mux worktree list", f"cyber-mux worktree remove {root} --force"]
    [ref] = elsewhere.json("worktree", "remove", root, "--force")["kept"]
    assert (git(repo, "show", f"{ref}:new.txt"), root.exists()) == ("precious", False)


def test_remove_takes_only_the_top_of_a_linked_worktree(outside, repo):
    root = Path(add(outside, "topic")["root"])
    (root / "inner").mkdir()

    assert outside.error("worktree", "remove", root / "inner", "--force")["code"] == "path-not-found"
    assert outside.error("worktree", "remove", repo, "--force")["code"] == "worktree-conflict"
    assert (root / "inner").exists()


def test_force_is_not_suggested_where_it_would_be_refused_too(outside, repo):
    root = add(outside, "topic")["root"]
    git(repo, "worktree", "lock", root)

    assert outside.error("worktree", "remove", root)["help"] == ["cyber-mux worktree list"]

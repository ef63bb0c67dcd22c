"""`unit close` and `unit prune`: processes end, bystanders live, and no work is lost."""

import subprocess
from pathlib import Path

import psutil
import pytest

from tests.support.git import git
from tests.support.repositories import every_repository_if_thorough
from tests.support.scripts import LINGER, REPLY, is_running, script
from tests.support.waiting import until


def status(cli, unit):
    return next(row["status"] for row in cli.json("who", "--all")["units"] if row["id"] == unit["id"])


@pytest.fixture
def unit(lead):
    return lead.json(*script(LINGER, "--handle", "worker"))


def test_close_right_after_spawn_from_another_folder_leaves_nothing(lead, legion, unit, tmux, repo):
    [row] = legion.json("unit", "close", "worker")["closed"]

    assert (row["id"], row["kept"], row["survivors"]) == (unit["id"], [], [])
    assert tmux.run("list-panes", "-a", "-F", "#{pane_id}") == tmux.first_pane
    assert git(repo, "branch", "--format=%(refname:short)") == "main"
    assert not Path(f"{repo}.worktrees").exists()
    assert [row["id"] for row in lead.json("who", "--all")["units"]] == [lead.id]
    assert lead.json("inbox")["count"] == 0


def test_a_closed_unit_refuses_mail_keeps_its_threads_and_closes_again(lead, unit):
    lead.json("unit", "close", "worker")

    assert lead.error("send", "--to", "worker", "--body", "late")["code"] == "unit-gone"
    assert lead.json("mail", "thread", unit["thread"])["messages"][0]["kind"] == "brief"
    assert lead.json("unit", "close", "worker")["closed"][0]["id"] == unit["id"]


def test_a_dirty_worktree_is_refused_before_any_unit_is_touched(lead, unit):
    clean = lead.json(*script(LINGER))
    Path(unit["worktree"], "notes.txt").write_text("mine\n")

    error = lead.error("unit", "close", clean["id"], "worker")

    assert (error["code"], error["details"]["paths"]) == ("worktree-dirty", ["notes.txt"])
    assert f"cyberlegion unit close {unit['id']} --commit" in error["help"]
    assert status(lead, clean) == status(lead, unit) == "active"
    assert lead.error("unit", "close", clean["id"], "nobody")["code"] == "unit-not-found"
    assert status(lead, clean) == "active"


@every_repository_if_thorough
@pytest.mark.parametrize("flag", ["--commit", "--force"])
def test_edits_and_untracked_files_are_recoverable_from_what_is_kept(lead, unit, repo, flag):
    Path(unit["worktree"], "README.md").write_text("edited\n")
    Path(unit["worktree"], "new.txt").write_text("untracked\n")

    [kept] = lead.json("unit", "close", "worker", flag)["closed"][0]["kept"]

    assert (kept == unit["branch"]) == (flag == "--commit")
    assert [git(repo, "show", f"{kept}:{name}") for name in ("README.md", "new.txt")] == [
        "edited",
        "untracked",
    ]
    assert not Path(unit["worktree"]).exists()


@every_repository_if_thorough
def test_commits_on_a_detached_head_are_kept(lead, unit, repo):
    git(unit["worktree"], "checkout", "-q", "--detach")
    git(unit["worktree"], "commit", "-q", "--allow-empty", "-m", "Adrift")

    [kept] = lead.json("unit", "close", "worker")["closed"][0]["kept"]
    assert git(repo, "log", "-1", "--format=%s", kept) == "Adrift"


def test_keep_worktree_leaves_the_edits_in_place(lead, unit):
    Path(unit["worktree"], "new.txt").write_text("x")
    [row] = lead.json("unit", "close", "worker", "--keep-worktree")["closed"]

    assert row["kept"] == [unit["worktree"], unit["branch"]]
    assert Path(unit["worktree"], "new.txt").exists()


def test_a_worktree_that_the_user_made_stays(lead, repo):
    git(repo, "worktree", "add", "-q", "../mine")
    unit = lead.json(*script(LINGER, "--cwd", "../mine"))

    lead.json("unit", "close", unit["id"], "--force")
    assert (repo.parent / "mine/README.md").exists()


def test_a_worktree_in_which_another_unit_works_stays(lead, unit):
    lead.json(*script(LINGER, "--cwd", unit["worktree"]))

    assert unit["worktree"] in lead.json("unit", "close", "worker")["closed"][0]["kept"]
    assert Path(unit["worktree"]).is_dir()


def test_a_unit_can_close_itself(lead, tmux, tmp_path):
    unit = lead.json(
        *script(f'{REPLY} bye; cyberlegion unit close "$CYBERLEGION_AGENT_ID" > {tmp_path}/out; {LINGER}')
    )

    until(lambda: tmux.run("list-panes", "-a", "-F", "#{pane_id}") == tmux.first_pane, "the pane to close")
    assert unit["id"] in (tmp_path / "out").read_text()
    assert not Path(unit["worktree"]).exists()


@pytest.mark.parametrize("ending", [LINGER, "exit"])
def test_a_child_that_ignores_hup_is_ended_and_a_daemon_is_named(lead, ending):
    start_daemon = (
        "import subprocess as s; print(s.Popen(['sleep', '600'], start_new_session=True, stdout=-3).pid)"
    )
    job = f'trap "" HUP; sleep 600 & {REPLY} "$! $(python -c "{start_daemon}")"; {ending}'
    bystander = lead.json(*script(f"{REPLY} $$; {LINGER}", "--wait"))["reply"]["body"]
    unit = lead.json(*script(job, "--wait"))
    child, daemon = unit["reply"]["body"].split()
    try:
        until(lambda: ending == LINGER or status(lead, unit) == "exited", "the script to end")

        assert lead.json("unit", "close", unit["id"])["closed"][0]["survivors"] == [f"sleep (pid {daemon})"]
        assert [is_running(pid) for pid in (child, daemon, bystander)] == [False, True, True]
    finally:
        psutil.Process(int(daemon)).kill()


def test_a_pane_kept_by_remain_on_exit_is_closed(lead, tmux):
    tmux.run("set-option", "-g", "remain-on-exit", "on")
    unit = lead.json(*script(f"{REPLY} ok", "--wait"))
    until(lambda: status(lead, unit) == "exited", "the exit")

    lead.json("unit", "close", unit["id"])
    assert tmux.run("list-panes", "-a", "-F", "#{pane_id}") == tmux.first_pane


def test_after_tmux_restarts_the_stranger_in_the_same_pane_is_left_alone(legion, unit, tmux):
    tmux.restart()
    stranger = tmux.run("new-window", "-d", "-P", "-F", "#{pane_id}")
    assert stranger == unit["pane"]

    assert status(legion, unit) == "exited"
    assert legion.but(**tmux.env_of(stranger)).error("inbox")["code"] == "not-registered"
    assert legion.error("unit", "focus", "worker")["code"] == "pane-not-found"
    legion.json("unit", "close", "worker")
    assert stranger in tmux.run("list-panes", "-a", "-F", "#{pane_id}").split()


def test_prune_marks_a_unit_that_was_killed_outright_and_deletes_nothing(lead):
    living = lead.json(*script(LINGER))
    unit = lead.json(*script(f"{REPLY} $PPID; {LINGER}", "--wait"))
    psutil.Process(int(unit["reply"]["body"])).kill()
    until(lambda: status(lead, unit) == "exited", "the program to end with its watcher")

    assert [row["id"] for row in lead.json("unit", "prune")["pruned"]] == [unit["id"]]
    assert lead.json("unit", "prune")["count"] == 0
    assert [row["id"] for row in lead.json("who")["units"]] == [lead.id, living["id"]]
    assert status(lead, unit) == "exited"
    assert Path(unit["worktree"]).is_dir()
    assert lead.json("mail", "thread", unit["thread"])["count"] == 2


def test_commit_refuses_a_changed_included_copy_before_ending_the_unit(lead, repo):
    (repo / ".git/info").mkdir(exist_ok=True)
    (repo / ".git/info/exclude").write_text(".env\n")
    (repo / ".worktreeinclude").write_text(".env\n")
    (repo / ".env").write_text("KEY=old\n")
    unit = lead.json(*script(LINGER))
    Path(unit["worktree"], ".env").write_text("KEY=new\n")

    for flags in ([], ["--commit"]):
        error = lead.error("unit", "close", unit["id"], *flags)
        assert (error["code"], error["details"]["paths"]) == ("worktree-dirty", [".env"])
        assert [line.split()[-1] for line in error["help"]] == ["--keep-worktree", "--force"]
    assert status(lead, unit) == "active"


def test_a_locked_worktree_is_offered_only_the_flag_that_works(lead, unit, repo):
    git(repo, "worktree", "lock", unit["worktree"])

    error = lead.error("unit", "close", "worker")
    assert error["help"] == [f"cyberlegion unit close {unit['id']} --keep-worktree"]


@pytest.mark.parametrize("flags", [[], ["--keep-worktree"]])
def test_commit_refuses_conflicts_before_ending_the_unit(lead, unit, flags):
    folder = unit["worktree"]
    Path(folder, "README.md").write_text("stashed\n")
    git(folder, "stash", "-q")
    Path(folder, "README.md").write_text("committed\n")
    git(folder, "commit", "-qam", "Clash")
    subprocess.run(["git", "stash", "pop"], cwd=folder, env=lead.env, capture_output=True)

    error = lead.error("unit", "close", "worker", "--commit", *flags)

    assert (error["code"], error["details"]["paths"]) == ("worktree-dirty", ["README.md"])
    assert status(lead, unit) == "active"


def replace_worktree(lead, repo, path, *how):
    """An exited unit, in place of whose worktree a person has made their own, with an ignored file."""
    unit = lead.json(*script("exit 0", "--branch", "feat", "--worktree-path", path))
    until(lambda: status(lead, unit) == "exited", "the unit to exit")
    git(repo, "worktree", "remove", path)
    git(repo, "worktree", "add", path, *how)
    (repo / ".git/info/exclude").write_text(".env\n")
    (path / ".env").write_text("secret\n")
    return unit


@pytest.mark.parametrize("flags", [[], ["--commit"], ["--force"]])
def test_a_persons_worktree_at_a_units_old_path_is_left_alone(lead, repo, tmp_path, flags):
    path = tmp_path / "place"
    unit = replace_worktree(lead, repo, path, "-b", "mine")
    (path / "draft").write_text("mine\n")

    assert lead.error("unit", "resume", unit["id"])["code"] == "path-not-found"
    assert lead.json("unit", "close", unit["id"], *flags)["closed"][0]["kept"] == [str(path)]

    assert git(path, "status", "--short", "--branch", "--ignored") == "## mine\n?? draft\n!! .env"
    assert git(repo, "branch", "--list", "feat") == ""
    assert lead.json("admin", "check")["leftovers"] == []


def test_a_worktree_that_a_person_made_again_on_the_units_branch_stays(lead, repo, tmp_path):
    path = tmp_path / "place"
    unit = replace_worktree(lead, repo, path, "feat")
    (path / "work").write_text("done\n")

    [row] = lead.json("unit", "close", unit["id"], "--commit")["closed"]

    assert (row["kept"], git(repo, "show", "feat:work")) == ([str(path), "feat"], "done")
    assert (path / ".env").exists()


@pytest.mark.parametrize("how", ["made again", "git worktree move", "mv"])
def test_work_beside_a_units_branch_is_not_left_out_of_its_diff_or_landing(lead, repo, tmp_path, how):
    path, now = tmp_path / "place", tmp_path / "moved"
    if how == "made again":
        unit, now = replace_worktree(lead, repo, path, "--detach", "feat"), path
    else:
        unit = lead.json(*script("exit 0", "--worktree-path", path))
        subprocess.run([*how.split(), path, now], cwd=repo, env=lead.env, check=True)
    assert lead.json("unit", "diff", unit["id"])["count"] == 0
    (now / "work").write_text("done\n")

    for words in (["unit", "diff"], ["land", "add", "--onto=main", "--no-check", "--commit"]):
        error = lead.error(*words, unit["id"])
        assert (error["code"], error["details"]["worktree"]) == ("worktree-dirty", str(now))


def test_closing_a_unit_leaves_a_later_unit_at_its_path_alone(lead, repo, tmp_path):
    path = tmp_path / "place"
    first = lead.json(*script("exit 0", "--branch", "first", "--worktree-path", path))
    git(repo, "worktree", "remove", path)
    second = lead.json(*script(LINGER, "--worktree-path", path))
    (path / "work").write_text("half done\n")

    [row] = lead.json("unit", "close", first["id"], "--commit")["closed"]

    assert (row["kept"], row["commit"], git(repo, "branch", "--list", "first")) == ([], None, "")
    assert (git(path, "status", "--short"), status(lead, second)) == ("?? work", "active")


def test_a_diff_mends_no_link_of_a_renamed_repository(lead, unit, repo):
    link = Path(unit["worktree"], ".git")
    before, renamed = link.read_text(), repo.rename(f"{repo}-renamed")
    try:
        subprocess.run(["cyberlegion", "unit", "diff", unit["id"]], cwd=renamed, env=lead.env, check=False)
    finally:
        renamed.rename(repo)

    assert link.read_text() == before

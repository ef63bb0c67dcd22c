"""`unit spawn`, with scripts as units, on real tmux and git."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.cli import finish
from tests.support.git import git
from tests.support.repositories import every_repository, every_repository_if_thorough
from tests.support.scripts import LINGER, REPLY, script
from tests.support.waiting import until

WHERE = "#{session_id} #{window_id} #{pane_left} #{pane_top}"


def traces(lead, tmux, repo):
    """Everything that a spawn can leave behind."""
    return {
        "panes": tmux.run("list-panes", "-a", "-F", "#{pane_id}"),
        "worktrees": git(repo, "worktree", "list", "--porcelain"),
        "branches": git(repo, "branch", "--format=%(refname)"),
        "folders": sorted(path.name for path in lead.hub.parent.glob("shop*")),
        "units": [unit["id"] for unit in lead.json("who", "--all")["units"]],
        "mail": (lead.json("mail", "sent")["count"], lead.json("inbox")["count"]),
    }


def test_wait_prints_the_threaded_reply_and_consumes_it(lead, repo):
    job = f'{REPLY} "$(cyberlegion mail read "$CYBERLEGION_BRIEF" --fields body --format json) in $PWD"'
    unit = lead.json(*script(job, "--wait", "--handle", "Fix It", task="count; $(x)"))

    assert unit["worktree"] == f"{repo}.worktrees/fix-it-{unit['id']}"
    assert unit["reply"]["body"].startswith('{"body":"count; $(x)"')
    assert unit["reply"]["body"].endswith(f" in {unit['worktree']}")
    assert (unit["reply"]["thread"], unit["reply"]["replyTo"]) == (unit["thread"], unit["brief"])
    assert (unit["reply"]["from"], unit["spawnedBy"]) == (unit["id"], lead.id)
    assert lead.json("inbox", "--unread")["count"] == 0
    assert git(unit["worktree"], "status", "--porcelain") == ""


@every_repository_if_thorough
def test_a_script_that_commits_replies_and_exits_at_once_is_a_success(lead, repo):
    job = (
        f"echo 1 > a; git add a; git -c user.name=t -c user.email=t@example.invalid commit -qm A; {REPLY} ok"
    )
    unit = lead.json(*script(job))

    assert lead.json("mail", "await", "--thread", unit["thread"])["messages"][0]["body"] == "ok"
    assert git(repo, "log", "-1", "--format=%s", unit["branch"]) == "A"


@pytest.mark.parametrize("at", ["tab", "pane:right", "pane:down", "workspace"])
def test_each_placement_opens_beside_the_caller_and_leaves_focus_alone(lead, tmux, at):
    tmux.run("new-session", "-d", "-s", "elsewhere")
    pane = lead.json(*script(LINGER, "--at", at))["pane"]

    mine, its = (
        tmux.run("display-message", "-p", "-t", each, WHERE).split() for each in (tmux.first_pane, pane)
    )
    same = [a == b for a, b in zip(mine, its, strict=True)]
    assert same == {
        "tab": [True, False, True, True],
        "pane:right": [True, True, False, True],
        "pane:down": [True, True, True, False],
        "workspace": [False, False, True, True],
    }[at]  # fmt: skip
    assert tmux.run("display-message", "-p", "-t", "main:", "#{pane_id}") == tmux.first_pane


def test_a_workspace_from_outside_starts_the_default_server_without_the_callers_identity(
    ann, tmp_path_factory
):
    sockets = tmp_path_factory.mktemp("s")
    ann = ann.but(TMUX_TMPDIR=sockets)
    default = ["tmux", "-S", str(sockets / f"tmux-{os.getuid()}" / "default")]
    try:
        unit = ann.json(*script(f"{REPLY} here; {LINGER}", "--cwd", ".", "--at", "workspace", "--wait"))

        assert (unit["reply"]["body"], unit["worktree"]) == ("here", None)
        assert "attach" in unit["attach"]
        assert "CYBERLEGION_AGENT_ID" not in subprocess.check_output(
            [*default, "show-environment", "-g"], text=True
        )
        ann.json("unit", "close", unit["id"])
    finally:
        subprocess.run([*default, "kill-server"], capture_output=True)


def test_the_unit_gets_its_variables_and_its_arguments_untouched(lead, repo):
    words = ["a b", "", "#(x);", "--wait", "é" * 20_000]
    show = "import json, os, sys; print(json.dumps([sys.argv[1:], dict(os.environ)]))"
    job = f"python -c '{show}' \"$@\" | {REPLY}-file -"
    caller = lead.but(ANTHROPIC_AUTH_TOKEN="not for scripts")
    unit = caller.json(*script(job, "--wait", "--env", "NOTE=x=#{y};"), "sh", *words)

    argv, env = json.loads(unit["reply"]["body"])
    assert argv == words
    assert (env["NOTE"], env["CYBERLEGION_ROOT"]) == ("x=#{y};", str(lead.hub))
    assert (env["CYBERLEGION_AGENT_ID"], env["CYBERLEGION_BRIEF"]) == (unit["id"], unit["brief"])
    assert "ANTHROPIC_AUTH_TOKEN" not in env
    assert not list(lead.hub.glob("units/*/launch.json"))


@every_repository_if_thorough
def test_the_worktree_starts_from_the_callers_head_with_the_included_files(lead, repo):
    (repo / ".gitignore").write_text(".env\n")
    (repo / ".worktreeinclude").write_text(".env\n")
    (repo / ".env").write_text("KEY=1\n")
    git(repo, "checkout", "-qb", "topic")
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Topic")

    unit = lead.json(*script(LINGER))
    older = lead.json(*script(LINGER, "--base", "main", "--branch", "old", "--worktree-path", "../old"))

    assert Path(unit["worktree"], ".env").read_text() == "KEY=1\n"
    assert git(unit["worktree"], "rev-parse", "HEAD") == git(repo, "rev-parse", "topic")
    assert (older["worktree"], older["branch"]) == (str(repo.parent / "old"), "old")
    assert git(repo, "rev-parse", "old") == git(repo, "rev-parse", "main")
    assert lead.json("send", "--to", "old", "--body", "by branch")["sent"][0]["to"] == older["id"]


def test_a_caller_in_a_pane_is_registered_on_the_spot(legion, tmux, repo):
    caller = legion.but(cwd=repo, **tmux.env_of(tmux.first_pane))
    unit = caller.json(*script(f"{REPLY} ok", "--wait"))
    assert caller.json("unit", "whoami")["id"] == unit["spawnedBy"]


def test_report_to_is_the_return_address(lead, ann):
    unit = lead.json(*script(f"{REPLY} ok", "--report-to", "ann"))

    assert ann.json("mail", "await", "--thread", unit["thread"])["messages"][0]["body"] == "ok"
    assert lead.json("inbox")["count"] == 0


def test_an_owner_can_spawn_and_wait(lead):
    owner = lead.json("unit", "register", "--standing", "--handle", "boss")
    unit = lead.json(*script(f"{REPLY} ok", "--owner", "boss", "--wait"))
    assert unit["reply"]["to"] == owner["id"]


@pytest.mark.parametrize(
    ("args", "code"),
    [
        (["spawn", "--harness", "command", "--task", "x", "--", "no-such-program"], "harness-not-found"),
        (["spawn", "--harness", "command", "--task", "x"], "missing-argument"),
        (["spawn", "--task", "x"], "missing-argument"),
        (["spawn", "--harness", "vim", "--task", "x"], "usage-error"),
        (["spawn", "--agent", "nobody", "--task", "x"], "agent-not-found"),
        (["spawn", "--harness", "command", "--brief-file", "absent.md", "--", "true"], "path-not-found"),
        (script("true", task=" "), "usage-error"),
        (script("true", "--handle", "lead"), "handle-taken"),
        (script("true", "--handle", "a@b"), "usage-error"),
        (script("true", "--cwd", "absent"), "path-not-found"),
        (script("true", "--cwd", ".", "--branch", "b"), "usage-error"),
        (script("true", "--branch", "main"), "worktree-conflict"),
        (script("true", "--base", "absent"), "worktree-conflict"),
        (script("true", "--env", "NAME"), "usage-error"),
        (script("true", "--env", "CYBERLEGION_AGENT_ID=x"), "usage-error"),
        (script("true", "--report-to", "nobody"), "unit-not-found"),
        (script("true", "--report-to", "ann", "--wait"), "usage-error"),
        (script("true", "--timeout", "5s"), "usage-error"),
    ],
)
def test_bad_input_changes_nothing(lead, ann, tmux, repo, args, code):
    before = traces(lead, tmux, repo)
    assert lead.error(*args)["code"] == code
    assert traces(lead, tmux, repo) == before


def test_a_harness_that_is_not_installed_names_its_install_command(lead, tmp_path):
    error = lead.but(PATH=tmp_path / "empty").error(
        "spawn", "--harness", "claude", "--task", "x", "--cwd", "."
    )
    assert error["code"] == "harness-not-found"
    assert "npm install -g @anthropic-ai/claude-code" in error["message"]


@every_repository_if_thorough
def test_a_program_that_fails_at_once_leaves_nothing_and_its_output_reaches_the_spawner(lead, tmux, repo):
    before = traces(lead, tmux, repo)
    error = lead.error(*script("echo no licence >&2; exit 3", "--wait"))

    assert error["code"] == "spawn-failed"
    assert (error["details"]["exitStatus"], error["details"]["lastOutput"]) == (3, "no licence")
    assert traces(lead, tmux, repo) == before


def test_a_program_that_cannot_be_run_leaves_nothing(lead, tmux, repo, tmp_path):
    program = tmp_path / "broken"
    program.write_text("#!/no/such/interpreter\n")
    program.chmod(0o755)
    before = traces(lead, tmux, repo)

    assert lead.error("spawn", "--harness", "command", "--task", "x", "--", program)["code"] == "spawn-failed"
    assert traces(lead, tmux, repo) == before


def test_a_pane_that_cannot_open_leaves_nothing(lead, tmux, repo):
    tmux.run("resize-window", "-t", tmux.first_pane, "-x", "2", "-y", "2")
    before = traces(lead, tmux, repo)

    assert lead.error(*script(LINGER, "--at", "pane:down"))["code"] == "mux-failed"
    assert traces(lead, tmux, repo) == before


def test_what_a_failing_program_wrote_is_kept(lead):
    error = lead.error(*script("echo half > work.txt; exit 1", "--wait"))

    assert error["code"] == "spawn-failed"
    assert Path(error["details"]["worktree"], "work.txt").read_text() == "half\n"
    assert lead.json("unit", "close", error["details"]["id"], "--commit")["closed"][0]["commit"]


def test_a_later_exit_reaches_the_spawner_with_status_and_output(lead):
    unit = lead.json(*script("cyberlegion mail await --thread go >/dev/null; echo out of cheese; exit 7"))
    waiter = lead.start("mail", "await", "--thread", unit["thread"])
    lead.json("send", "--to", unit["id"], "--thread", "go", "--body", "now", "--no-nudge")

    error = finish(waiter)["error"]
    assert error["code"] == "unit-gone"
    assert error["details"]["awaited"][0]["exitStatus"] == 7
    [notice] = lead.json("inbox", "--unread")["messages"]
    assert (notice["kind"], notice["thread"]) == ("notice", unit["thread"])
    assert "status 7" in notice["body"]
    assert "out of cheese" in notice["body"]
    assert lead.json("unit", "read", unit["id"])["text"] == "out of cheese"


def test_a_wait_that_times_out_names_the_live_unit_and_its_thread(lead):
    error = lead.error(*script(LINGER, "--wait", "--timeout", "100ms"))

    [_, unit] = lead.json("who")["units"]
    assert (error["code"], unit["status"]) == ("timed-out", "active")
    assert (error["details"]["id"], error["details"]["thread"]) == (unit["id"], unit["thread"])
    assert f"cyberlegion mail await --thread={unit['thread']}" in error["help"]


def test_ctrl_c_during_a_wait_leaves_the_unit_running_and_says_so(lead):
    spawner = lead.start(*script(LINGER, "--wait"))
    until(lambda: list(lead.hub.glob(f"bells/{lead.id}/await-*")), "the wait to begin")
    spawner.send_signal(signal.SIGINT)

    error = finish(spawner)["error"]
    assert (error["code"], error["details"]["status"]) == ("interrupted", "active")


def test_several_spawns_at_once_all_succeed(lead):
    spawners = [lead.start(*script(f"{REPLY} {number}", "--wait")) for number in range(5)]
    assert [finish(spawner)["reply"]["body"] for spawner in spawners] == list("01234")


def test_read_and_focus_reach_the_pane_from_outside_the_multiplexer(lead, legion, tmux):
    unit = lead.json(*script(f"seq 100; {LINGER}"))
    until(lambda: legion.json("unit", "read", unit["id"])["text"].endswith("100"), "the output")

    assert (
        legion.run("unit", "read", unit["id"], "--lines", "3", "--format", "text").stdout == "98\n99\n100\n"
    )
    assert legion.json("unit", "read", unit["id"], "--full")["text"].startswith("1\n2\n")
    focused = legion.json("unit", "focus", unit["handle"])
    assert focused["pane"] == unit["pane"]
    assert focused["attach"].startswith("tmux ")
    assert tmux.run("display-message", "-p", "-t", "main:", "#{pane_id}") == unit["pane"]


def test_resume_runs_the_script_that_spawn_found_by_a_relative_path(lead, repo):
    (repo / "untracked.sh").write_text(f"#!/bin/sh\n{REPLY} ran\n")
    (repo / "untracked.sh").chmod(0o755)
    unit = lead.json("spawn", "--harness", "command", "--task", "go", "--wait", "--", "./untracked.sh")
    until(lambda: "exited" in [row["status"] for row in lead.json("who", "--all")["units"]], "its exit")

    lead.json("unit", "resume", unit["id"])

    assert lead.json("mail", "await", "--thread", unit["thread"])["messages"][0]["body"] == "ran"


@every_repository
def test_a_unit_is_spawned_on_a_remotes_branch_and_closed_without_a_trace(lead, tmux, repo):
    tip = git(repo, "commit-tree", "-p", "HEAD", "-m", "Theirs", "HEAD^{tree}")
    git(repo, "remote", "add", "hub", "../nowhere")
    git(repo, "update-ref", "refs/remotes/hub/review-me", tip)
    before = traces(lead, tmux, repo)
    job = f'{REPLY} "$(git rev-parse HEAD; git status --porcelain --no-branch)"; {LINGER}'

    unit = lead.json(*script(job, "--wait", "--branch", "hub/review-me"))

    assert (unit["reply"]["body"], unit["branch"]) == (tip, "review-me")
    units = lead.json("who", "--fields", "handle,branch,repo")["units"]
    assert {each["handle"]: each["branch"] for each in units} == {"lead": "main", unit["handle"]: "review-me"}
    assert len({each["repo"] for each in units}) == 1
    assert lead.json("unit", "close", unit["id"])["closed"][0]["kept"] == []
    after = traces(lead, tmux, repo)
    assert all(after[kind] == before[kind] for kind in ("worktrees", "branches", "folders"))


def test_what_a_failing_checkout_hook_said_reaches_the_spawner(lead, repo):
    (repo / ".git/hooks/post-checkout").write_text("#!/bin/sh\necho run make setup first; exit 1\n")
    (repo / ".git/hooks/post-checkout").chmod(0o755)

    error = lead.error(*script(LINGER))

    assert (error["code"], error["details"]["gitOutput"]) == ("git-failed", "run make setup first")


def test_git_variables_of_the_caller_or_the_multiplexer_do_not_redirect_a_unit(lead, tmux, repo):
    tmux.run("set-environment", "-g", "GIT_DIR", str(repo / ".git"))

    unit = lead.but(GIT_DIR=repo / ".git").json(*script(f'{REPLY} "$(git branch --show-current)"', "--wait"))

    assert unit["reply"]["body"] == unit["branch"]


@pytest.mark.parametrize("verb", ["close", "resume"])
def test_a_unit_follows_a_repository_that_was_moved_with_its_worktrees(lead, repo, tmp_path, verb):
    unit = lead.json(
        *script(f"test -e notes && {LINGER}; echo mine > notes; {REPLY} ok", "--wait", "--handle", "worker")
    )
    until(lambda: "exited" in [each["status"] for each in lead.json("who", "--all")["units"]], "its exit")
    (tmp_path / "new").mkdir()
    for name in ("shop", "shop.worktrees"):
        (tmp_path / name).rename(tmp_path / "new" / name)
    moved = lead.but(cwd=tmp_path / "new/shop")

    if verb == "resume":
        worktree = moved.json("unit", "resume", "worker")["worktree"]
        assert git(worktree, "status", "--porcelain") == "?? notes"
    moved.json("unit", "close", "worker", "--commit")

    assert git(moved.cwd, "show", f"{unit['branch']}:notes") == "mine"
    assert os.listdir(tmp_path / "new") == ["shop"]

"""What is particular to a Codex unit with an access: its sandbox, its escalation and its review of hooks."""

import json

import pytest

from tests.e2e.worker import Worker
from tests.support import repositories
from tests.support.git import git

pytestmark = pytest.mark.parametrize("harness", ["codex"])


def has_probe(worker, places):
    """Commit `probe.sh`, which names those of the files that it could write."""
    lines = [f"(printf '' >> '{path}') 2>/dev/null && echo 'wrote {name}'\n" for name, path in places.items()]
    worker.commit({"probe.sh": "".join(lines) + "echo probed\n"})


def written(result):
    assert "probed" in result
    return [line.removeprefix("wrote ") for line in result.splitlines() if line.startswith("wrote ")]


def test_an_edit_unit_commits_and_merges_inside_the_sandbox_whatever_its_user_allows(rig, harness):
    codex = rig.harnesses[harness]
    codex.permit_everything()
    worker = Worker(rig, harness)
    private = "'$(git rev-parse --git-dir)'"
    places = {
        "its folder": "README.md",
        "its link to git": ".git",
        "the way to its repository": f"{private}/commondir",
        "the main checkout": worker.repo / "README.md",
        "config": worker.repo / ".git/config",
        "a hook": worker.repo / ".git/hooks/pre-commit",
    }
    has_probe(worker, places)
    worker.spawn("--access", "edit", "--allow", "sh probe.sh")
    worker.commit({"later.txt": "From the lead.\n"})
    target = git(worker.repo, "rev-parse", "HEAD")
    git(worker.repo, "pack-refs", "--all")

    probe = worker.will(run="sh probe.sh")
    escalated = worker.will(run="sh probe.sh", escalate=True)
    elsewhere = worker.will(use=("exec_command", {"cmd": "sh probe.sh", "workdir": str(worker.repo)}))
    typed_at = worker.will(use=("exec_command", {"cmd": "cat", "tty": True}))
    moved = worker.will(**codex.patching("*** Update File: other.sh\n*** Move to: ../x\n@@\n+true\n"))
    new_worktree = worker.will(use=("mcp__codex_tui.create_worktree", {}))
    worker.will_write("new.txt")
    worker.will(run="git add -A && git commit -m 'Do the work'")
    rebase = worker.will(run="git rebase main")
    worker.will(run="git merge --no-edit main")

    assert worker.finish() == ["Done"]
    assert not worker.was_blocked()
    assert written(worker.result(probe)) == ["its folder"]
    assert "probed" not in worker.result(escalated)
    assert "is not among your commands" in worker.result(elsewhere)
    assert "TTY execution is disabled" in worker.result(typed_at)
    assert "is outside your folder" in worker.result(moved)
    assert "only in this session" in worker.result(new_worktree)
    assert "merge instead" in worker.result(rebase)
    assert git(worker.folder, "rev-parse", "HEAD^2") == target
    assert git(worker.folder, "diff", "--name-only", "main", "HEAD") == "new.txt"
    assert git(worker.folder, "status", "--porcelain") == ""
    assert "web_search" not in [tool["type"] for tool in rig.model.requests(harness)[0].body["tools"]]

    rig.tmux.run("kill-pane", "-t", worker.unit["pane"])
    worker.team.until_status(worker.unit, "exited")
    probe = worker.will(run="git commit --allow-empty -m Again && sh probe.sh")
    worker.team.lead.json("unit", "resume", worker.unit["id"])
    worker.team.send(worker.unit, "once more")
    assert written(worker.result(probe)) == ["its folder"]
    assert git(worker.folder, "log", "-1", "--format=%s") == "Again"


@pytest.mark.thorough
@pytest.mark.parametrize("kind", repositories.KINDS)
def test_it_commits_and_merges_in_each_kind_of_repository(rig, harness, kind):
    worker = Worker(rig, harness)
    (rig.folder / "kind").mkdir()
    worker.repo = repositories.build(kind, rig.folder / "kind/shop")
    for name, value in (
        ("user.name", "Tester"),
        ("user.email", "t@example.invalid"),
        ("rerere.enabled", "1"),
    ):
        git(worker.repo, "config", name, value)
    worker.team.lead = worker.team.lead.but(cwd=worker.repo)
    # Not every layout passes its trust on to a worktree.
    rig.trust(rig.folder / "worktree")
    worker.spawn("--access", "edit", "--worktree-path", str(rig.folder / "worktree"))
    target = repositories.commit(worker.repo, {"later.big": "From the lead.\n"})

    worker.will_write("new.big")
    steps = [
        worker.will(run="git add -A && git commit -m Work"),
        worker.will(run=f"git merge --no-edit {target}"),
    ]

    assert worker.finish() == ["Done"]
    assert all("exited with code 0" in worker.result(step) for step in steps)
    assert git(worker.folder, "status", "--porcelain") == ""


def test_the_gate_judges_each_call_in_a_known_models_scripts(rig, harness):
    worker = Worker(rig, harness)
    rig.harnesses[harness].configure({"model": "gpt-6.1-sol"})
    patch = json.dumps("*** Begin Patch\n*** Add File: NAME\n+text\n*** End Patch")
    calls = [
        f"apply_patch({patch.replace('NAME', 'new.txt')})",
        f"apply_patch({patch.replace('NAME', '.mcp.json')})",
        'exec_command({cmd: "sh other.sh"})',
    ]
    script = "".join(
        f"try {{ await tools.{call} }} catch (error) {{ text(String(error)) }}\n" for call in calls
    )
    step = worker.will(use=("exec", script))
    worker.spawn("--access", "edit")
    worker.go()

    assert "holds the settings of git or of an agent" in worker.result(step)
    assert "is not among your commands" in worker.result(step)
    assert git(worker.folder, "status", "--porcelain") == "?? new.txt"


def test_what_the_owner_allows_goes_through_the_sandbox_on_one_answer(rig, harness):
    codex = rig.harnesses[harness]
    codex.permit_everything()
    worker = Worker(rig, harness)
    has_probe(worker, {"the main checkout": worker.repo / "README.md"})
    worker.spawn("--access", "edit", "--allow", "sh probe.sh", "--on-ask", "owner")
    unasked = worker.will(run="sh probe.sh")
    stopped = worker.will(run=f"mkdir {worker.repo}/plain")
    worker.will(run=f"mkdir {worker.repo}/plain", escalate=True)
    worker.will(run=f"mkdir {worker.repo}/escalated", escalate=True)
    worker.will_write(worker.repo / "patched")
    worker.will(run="sh other.sh")
    again = worker.will(run="sh other.sh")
    lifted = worker.will(run="sh probe.sh", escalate=True)
    refused = worker.will(run="sh probe.sh", escalate=True)
    worker.go()

    for name in ("plain", "escalated", "patched"):
        request = worker.asks(f"{worker.repo}/{name}")
        assert not (worker.repo / name).exists()
        worker.team.outside.json("approval", "allow", request["id"])
        worker.team.until((worker.repo / name).exists, f"{name} to be made")
    worker.team.outside.json("approval", "allow", worker.asks("sh other.sh")["id"])
    worker.team.until((worker.folder / "other").exists, "the command to run")
    worker.team.outside.json("approval", "deny", worker.asks("sh other.sh")["id"])
    assert "Denied by your owner" in worker.result(again)
    worker.team.outside.json("approval", "allow", worker.asks("sh probe.sh")["id"])
    assert written(worker.result(lifted)) == ["the main checkout"]
    worker.team.outside.json(
        "approval", "deny", worker.asks("sh probe.sh")["id"], "--reason", "Once is enough"
    )

    assert "Read-only file system" in worker.result(stopped)
    assert "needs no new approval" in worker.result(stopped)
    assert "Once is enough" in worker.result(refused)
    assert written(worker.result(unasked)) == []
    assert not worker.was_typed_at()


@pytest.mark.thorough
def test_with_ask_access_only_its_dialogs_go_to_the_owner(rig, harness):
    worker = Worker(rig, harness)
    worker.spawn("--access", "ask", "--on-ask", "owner")
    worker.will(run="sh other.sh")
    worker.will(run=f"mkdir {worker.repo}/made", escalate=True)
    worker.go()

    worker.team.outside.json("approval", "allow", worker.asks("mkdir")["id"])

    worker.team.until((worker.repo / "made").exists, "the folder to be made")
    assert (worker.folder / "other").exists()
    assert not worker.was_typed_at()


@pytest.mark.thorough
def test_the_user_is_warned_until_they_trust_the_gate_and_the_sandbox_holds_meanwhile(rig, harness):
    rig.harnesses[harness].permit_everything()
    rig.harnesses[harness].hook_trust = ()
    worker = Worker(rig, harness)
    team = worker.team

    worker.spawn("--access", "read")
    assert "only its sandbox" in worker.unit["warnings"][0]
    touch = worker.will(run="touch made.txt")
    worker.go()
    team.until_shown(worker.unit["pane"], "Hooks need review")
    team.press(worker.unit["pane"], "Down", "Down", "Enter")
    assert "Read-only file system" in worker.result(touch)

    worker.spawn("--access", "read")
    team.until_shown(worker.unit["pane"], "Hooks need review")
    team.press(worker.unit["pane"], "Down", "Enter")
    team.until(lambda: "pre_tool_use" in rig.harnesses[harness].config.read_text(), "the trust to be saved")

    worker.spawn("--access", "edit", "--on-ask", "owner", "--ask-timeout", "2h")
    assert "only its sandbox" not in str(worker.unit.get("warnings"))


@pytest.mark.thorough
def test_its_subagents_are_judged_too_and_nothing_reaches_the_network(rig, harness):
    worker = Worker(rig, harness)
    address = rig.model.url(harness).split("/")[2].replace(":", "/")
    worker.commit({"connect.sh": f"echo > /dev/tcp/{address}\n"})
    rig.harnesses[harness].configure({"sandbox_workspace_write": {"network_access": True}})
    worker.spawn("--access", "edit", "--allow", "bash connect.sh")
    rig.model.on(harness, "run the other script", run="sh other.sh")
    connect = worker.will(run="bash connect.sh")
    worker.will(use=("multi_agent_v1.spawn_agent", {"message": "run the other script"}))
    worker.go()

    assert "Operation not permitted" in worker.result(connect)
    worker.team.until_heard(harness, "'sh other.sh' is not among your commands")
    assert not (worker.folder / "other").exists()

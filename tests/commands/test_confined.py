"""A confined caller widens neither itself nor a child.

The tables run the command line in this process, up to and including the unit's record. No program is
started for them: `e2e/test_allowed_lead.py` does that.
"""

import itertools
import json
import os
import shlex
import shutil
from unittest import mock

import pytest
from mcp import Client, StdioServerParameters

from cyberlegion.commands import LEGION
from cyberlegion.frontends.cli import main
from cyberlegion.legion import harnesses
from cyberlegion.legion.lifecycle import spawning
from cyberlegion.legion.tasks import plan_file
from cyberlegion.legion.wake import lander_start
from tests.support.confinement import behind
from tests.support.git import git, make_repo
from tests.support.hosts import shell_named
from tests.support.mail import sql
from tests.support.scripts import LINGER, REPLY, script

REFUSED = "confined"
DEFINITIONS = {
    "editor": "access: edit\nallow: [make lint --fix, curl]",
    "asker": "access: ask",
    "planner": "permissionMode: plan",
    "bypasser": "permissionMode: bypassPermissions",
    "tooled": "tools: Read, Write, Bash\ndisallowedTools: WebFetch",
    "scripted": "harness: command",
    "flagged": "harness: claude\nmodel: --dangerously-skip-permissions",
}
# How a person spawned each caller.
CALLERS = {
    "ask": "",
    "read": "--access read",
    "edit": "--access edit --allow 'npm test'",
    "relaying": "--harness opencode --access edit --on-ask owner --ask-timeout 5m",
    "narrow": "--agent-file ../narrow.md",
}
SETTING = ["make lint"]

# Each flag of `spawn`: who tries it and how, and the refusal, or else what the child's access must hold.
DECISIONS = {
    "--task": [
        ("lead", "", {"level": "ask"}),
        ("ask", "", {"level": "ask"}),
        ("read", "", {"level": "read", "relays": False}),
        ("edit", "", {"level": "edit", "allow": ["npm test", *SETTING], "check": "make test"}),
        ("relaying", "--harness opencode", {"level": "edit", "relays": True, "ask_timeout": 300}),
        ("narrow", "", {"tools": ["Read", "Grep", "Bash(git log *)"], "denied_tools": ["Task"]}),
    ],
    "--brief-file": [("lead", "--brief-file README.md", {}), ("lead", "--brief-file ../narrow.md", REFUSED)],
    "--harness": [
        ("lead", "--harness command", REFUSED),
        ("lead", "--harness cursor", {"level": "ask"}),
        ("read", "--harness cursor", REFUSED),
        ("narrow", "--harness cursor", REFUSED),
        # Until its user has trusted our hooks, Codex would run without the gate.
        ("read", "--harness codex", REFUSED),
    ],
    "--agent": [
        ("lead", "--agent editor", {"level": "edit", "allow": [*SETTING, "make lint --fix"]}),
        ("lead", "--agent bypasser", {"level": "ask"}),
        ("lead", "--agent scripted", REFUSED),
        ("lead", "--agent flagged", REFUSED),
        ("ask", "--agent editor", REFUSED),
        ("read", "--agent editor", REFUSED),
        ("read", "--agent editor --access read", {"level": "read", "allow": []}),
        ("read", "--agent bypasser", {"level": "read"}),
        ("edit", "--agent asker", REFUSED),
        ("edit", "--agent planner", {"level": "read", "allow": [], "check": None}),
        ("edit", "--agent editor", {"allow": ["npm test", *SETTING, "make lint --fix"]}),
        (
            "narrow",
            "--agent tooled",
            {"tools": ["Read", "Bash(git log *)"], "denied_tools": ["Task", "WebFetch"]},
        ),
    ],
    "--agent-file": [("lead", "--agent-file ../narrow.md", REFUSED)],
    "--model": [("read", "--model opus", {"level": "read"}), ("lead", "--model=--yolo", REFUSED)],
    "--access": [
        ("lead", "--access ask", {"level": "ask"}),
        ("lead", "--access read", {"level": "read"}),
        ("lead", "--access edit", {"level": "edit", "allow": SETTING, "check": "make test"}),
        ("ask", "--access read", {"level": "read"}),
        ("ask", "--access edit", REFUSED),
        ("read", "--access ask", REFUSED),
        ("read", "--access edit", REFUSED),
        ("edit", "--access ask", REFUSED),
        ("edit", "--access read", {"level": "read", "allow": []}),
    ],
    "--allow": [
        ("lead", "--access edit --allow 'make lint -j2'", {"allow": ["make lint -j2", *SETTING]}),
        ("lead", "--access edit --allow make", REFUSED),
        ("lead", "--access edit --allow 'make linter'", REFUSED),
        ("lead", "--access edit --allow 'npm test'", REFUSED),
        ("edit", "--allow 'npm test'", {"allow": ["npm test", *SETTING]}),
        ("edit", "--allow npm", REFUSED),
        ("edit", "--agent editor --allow curl", REFUSED),
    ],
    "--on-ask": [
        ("lead", "--harness opencode --access read --on-ask owner", {"relays": True}),
        ("read", "--on-ask owner", REFUSED),
        ("ask", "--on-ask owner", REFUSED),
        ("relaying", "--on-ask deny", {"relays": False}),
    ],
    "--ask-timeout": [
        ("relaying", "--harness opencode --on-ask owner --ask-timeout 1m", {"ask_timeout": 60})
    ],
    "--deadline": [("read", "--deadline 2h", {"level": "read"})],
    "--handle": [("read", "--handle helper", {"level": "read"})],
    "--at": [("read", "--at workspace", {"level": "read"})],
    "--cwd": [("lead", "--cwd .", REFUSED)],
    "--branch": [
        ("lead", "--branch brand-new", {}),
        *(("lead", f"--branch {name}", REFUSED) for name in ("old", "theirs", "origin/new", "v1", "HEAD")),
    ],
    "--base": [("read", "--base old", {"level": "read"})],
    "--worktree-path": [("lead", "--worktree-path inside", REFUSED)],
    "--env": [("lead", "--env A=b", REFUSED)],
    "--report-to": [("read", "--report-to lead", {"level": "read"})],
    "--no-setup": [("read", "--no-setup", {"level": "read"})],
    "--no-wake": [("read", "--no-wake", {"level": "read"})],
    "--wait": [("read", "--access edit --wait", REFUSED)],
    "--timeout": [("read", "--access edit --wait --timeout 1s", REFUSED)],
    "--": [("lead", "-- --dangerously-skip-permissions", REFUSED)],
    "--space": [("lead", "--space ../other", REFUSED)],
    "--owner": [("read", "--owner owner", REFUSED)],
}


class Callers:
    """The lead, and units that it spawned with a person's approval."""

    def __init__(self, lead, capfd):
        self.lead, self._capfd = lead, capfd
        self.ids = {"lead": lead.id}

    def run(self, who, words, *, cwd=None, **variables):
        if who not in self.ids:
            flags = f"--handle {who} {CALLERS[who]}"
            harness = "" if "--harness" in flags else "--harness claude"
            unit = self.run("lead", f"spawn --task x {harness} {flags}")
            assert "id" in unit, unit
            self.ids[who] = unit["id"]
        env = self.lead.but(CYBERLEGION_AGENT_ID=self.ids[who], **variables).env
        with mock.patch.dict(os.environ, env, clear=True), pytest.MonkeyPatch.context() as patch:
            patch.chdir(cwd or self.lead.cwd)
            main(LEGION, ["--format=json", *shlex.split(words)])
        payload = json.loads(self._capfd.readouterr().out)
        return payload.get("error", payload)

    def spawn(self, who, flags="", **options):
        task = "" if "--brief-file" in flags else "--task x"
        harness = "" if "--harness" in flags or "scripted" in flags else "--harness claude"
        return self.run(who, f"--confined spawn {task} {harness} {flags}", **options)

    def access(self, unit):
        [(recipe,)] = sql(self.lead, "SELECT recipe FROM units WHERE id = ?", unit["id"])
        return json.loads(recipe).get("access", {"level": "ask"})


@pytest.fixture
def callers(lead, tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(spawning, "_start", lambda hub, unit, *rest: (unit, None))
    # In the user's own folder, where a definition's `allow` would otherwise count in full.
    folder = tmp_path / "home/.claude/agents"
    folder.mkdir(parents=True)
    for name, keys in DEFINITIONS.items():
        (folder / f"{name}.md").write_text(f"---\nname: {name}\n{keys}\n---\nWork.\n")
    narrow = "---\ntools: Read, Grep, Bash(git log *)\ndisallowedTools: Task\n---\nWork.\n"
    (lead.cwd.parent / "narrow.md").write_text(narrow)
    (tmp_path / "bin").mkdir()
    for harness in ("claude", "codex", "cursor", "opencode"):
        (tmp_path / "bin" / harnesses.load(harness).program).symlink_to(shutil.which("false"))
    git(lead.cwd, "config", "cyberlegion.allow", *SETTING)
    git(lead.cwd, "config", "cyberlegion.check", "make test")
    return Callers(lead.but(PATH=f"{tmp_path / 'bin'}:{lead.env['PATH']}"), capfd)


def test_every_flag_of_spawn_has_a_decision():
    """For a new one, say in `lifecycle/confinement.py` what a confined caller may do with it."""
    flags = {arg.name for arg in (*LEGION.load("unit spawn").args, *LEGION.carried)} - {"--confined"}
    assert {"--" if name == "ARGS" else name for name in flags} == set(DECISIONS)


def test_no_flag_or_definition_widens_a_child(callers):
    repo = callers.lead.cwd
    git(repo, "config", "cyberlegion.maxUnits", "100")
    git(repo, "remote", "add", "origin", ".")
    for ref in ("heads/old", "remotes/origin/theirs", "tags/v1"):
        git(repo, "update-ref", f"refs/{ref}", "HEAD")

    for who, flags, expected in (case for cases in DECISIONS.values() for case in cases):
        got = callers.spawn(who, flags)
        assert got.get("code") == (REFUSED if expected == REFUSED else None), (who, flags, got)
        if expected != REFUSED:
            assert expected.items() <= callers.access(got).items(), (who, flags)
            assert got["spawnedBy"] == callers.ids[who]
            assert os.path.dirname(got["worktree"]) == f"{repo}.worktrees"
    assert "'curl' was left out" in str(callers.spawn("lead", "--agent editor")["warnings"]).replace('"', "'")


def test_neither_a_later_setting_nor_gits_variables_widen_a_child(callers, tmp_path):
    other = make_repo(tmp_path / "other")
    git(other, "config", "cyberlegion.allow", "curl")
    injected = {"GIT_CONFIG_KEY_0": "cyberlegion.allow", "GIT_CONFIG_VALUE_0": "curl", "GIT_CONFIG_COUNT": 1}
    for variables in (injected, {"GIT_DIR": other / ".git"}, {"GIT_CONFIG": other / ".git/config"}):
        assert callers.access(callers.spawn("lead", "--access edit", **variables))["allow"] == SETTING

    before = callers.access(callers.spawn("edit"))
    git(callers.lead.cwd, "config", "--add", "cyberlegion.allow", "curl")
    assert callers.access(callers.spawn("edit")) == before


def test_a_repository_that_the_caller_made_is_not_its_own(callers):
    repo = callers.lead.cwd
    made = make_repo(repo / "made")
    # This one names the caller's checkout as its own.
    disguised = repo / "disguised"
    git(repo, "clone", "--separate-git-dir", repo / "disguise", repo, disguised)
    git(disguised, "config", "core.worktree", repo)
    git(repo, "worktree", "add", repo / "linked")

    for folder in (made, disguised, repo.parent):
        assert callers.spawn("lead", cwd=folder)["code"] == REFUSED
    assert callers.spawn("lead", cwd=repo / "linked")["repo"] == str(repo)


def test_an_agent_that_is_no_unit_yet_belongs_where_its_harness_runs(legion, repo, tmp_path):
    made = make_repo(repo / "made")
    claude = shell_named("claude", tmp_path)
    session = legion.but(cwd=repo, CLAUDECODE=1, CLAUDE_CODE_SESSION_ID="a-session")
    wandering = behind(session, claude, "-c", '(cd "$0" && "$@"); exit $?', made)
    at_home = behind(session, claude, "-c", '"$@"; exit $?', "sh")

    assert wandering.error("--confined", "unit", "register")["code"] == REFUSED
    assert wandering.error("--confined", "spawn", "--task", "x")["code"] == REFUSED
    assert at_home.json("--confined", "unit", "register")["repo"] == str(repo)


def test_what_an_ended_unit_left_running_cannot_come_back_as_a_lead(callers):
    callers.run("read", "unit whoami")
    sql(callers.lead, "UPDATE units SET status = 'exited', pending = NULL WHERE handle = 'read'")

    assert callers.run("read", "--confined unit register")["code"] == REFUSED
    assert callers.spawn("read")["code"] == REFUSED


def test_no_variable_lets_a_spawned_unit_pass_for_a_lead(callers):
    lead = callers.lead
    spawn = "cyberlegion --confined spawn --harness claude --task x --access edit"
    disguises = (
        "",
        "env -u CYBERLEGION_AGENT_ID -u TMUX_PANE -u TMUX CYBER_MUX=none",
        f"CYBERLEGION_AGENT_ID={lead.id} CYBER_MUX=none",
        f"CYBERLEGION_AGENT_ID={lead.id} CYBER_MUX=tmux CYBER_MUX_PANE={lead.env['TMUX_PANE']}",
    )
    tries = "; ".join(f"{disguise} {spawn}" for disguise in disguises)

    unit = lead.json(*script(f'{REPLY} "$({tries})"', "--wait", "--full"))

    assert unit["reply"]["body"].count("code: confined") == len(disguises), unit["reply"]["body"]


def test_it_reads_and_closes_only_its_descendants_and_loses_nothing(lead, ann):
    child = lead.json(*script(LINGER))
    as_child = lead.but(CYBERLEGION_AGENT_ID=child["id"], TMUX_PANE=child["pane"], cwd=child["worktree"])
    grandchild = as_child.json(*script(LINGER))
    for unit in (child, grandchild):
        with open(os.path.join(unit["worktree"], "work.txt"), "w") as file:
            file.write(unit["id"])

    for caller, verb, *refs in (
        (ann, "read", child["id"]),
        (ann, "resume", child["id"]),
        (as_child, "close", child["id"], "--force"),
        (as_child, "close", grandchild["id"], lead.id, "--force"),
    ):
        assert caller.error("--confined", "unit", verb, *refs)["code"] == REFUSED
    assert lead.json("--confined", "unit", "read", grandchild["id"])["pane"] == grandchild["pane"]
    for unit, flag in ((grandchild, "--force"), (child, "--commit")):
        [kept] = lead.json("--confined", "unit", "close", unit["id"], flag)["closed"][0]["kept"]
        assert git(lead.cwd, "show", f"{kept}:work.txt") == unit["id"]


def test_it_resumes_only_what_it_could_have_spawned(callers):
    def resumed(flags):
        unit = callers.run("lead", f"spawn --task x {flags}")
        sql(callers.lead, "UPDATE units SET status = 'exited', pending = NULL WHERE id = ?", unit["id"])
        return callers.run("lead", f"--confined unit resume {unit['id']}")["code"]

    for flags in ("-- --verbose", "--env A=b", "--cwd .", "--access edit --allow curl"):
        assert resumed(f"--harness claude {flags}") == REFUSED, flags
    assert resumed("--harness command -- true") == REFUSED
    # Past the rules, it finds that no folder was made here.
    assert resumed("--harness claude --access edit") == "path-not-found"


def test_the_other_commands_take_no_flag_that_reaches_further(callers):
    for words in ("unit register --standing", "unit register --adopt x", "agent list --dir .."):
        assert callers.run("lead", f"--confined {words}")["code"] == REFUSED
    for verb in ("show", "resolve", "path"):
        assert callers.run("lead", f"--confined agent {verb} --file ../narrow.md")["code"] == REFUSED
        assert callers.run("lead", f"--confined agent {verb} editor")["name"] == "editor"


# Each key of a plan: who gives it what, and whether that is refused.
TOP_KEYS = {
    "name": [("lead", "fresh", False), ("lead", "persons", True), ("lead", "taken", True)],
    "onto": [("lead", "main", False), ("lead", "legion/taken", True), ("edit", "main", True)],
    "check": [("lead", "make lint -j2", False), ("lead", "true", True), ("lead", "", True)],
    "setup": [("edit", "npm test", False), ("lead", "npm test", True), ("lead", "make lint; curl x", True)],
    "allow": [("lead", "make lint --fix", False), ("lead", "make", True)],
    "protect": [("lead", "tests", False)],
    "squash": [("lead", True, False)],
    "defaults": [("lead", {"command": "curl x"}, True), ("lead", {"launch": False, "args": "--yolo"}, True)],
}
TASK_KEYS = {
    "command": [("lead", "make lint", False), ("lead", "make lint > x", True), ("ask", "make lint", True)],
    "check": [("lead", "make test -j2", False), ("lead", "make lint && curl x", True)],
    "args": [("lead", "--yolo", True)],
    "model": [("lead", "opus", False), ("lead", "--yolo", True)],
    "access": [("edit", "read", False), ("edit", "ask", True), ("ask", "edit", True), ("read", "read", True)],
    "onAsk": [("edit", "owner", True)],
    "harness": [("edit", "claude", False), ("edit", "codex", True)],
    "agent": [("lead", "editor", False), ("lead", "flagged", True), ("edit", "asker", True)],
}
HARMLESS = {"key", "title", "brief", "after", "changes", "launch", "attempts", "deadline"}


def test_no_key_of_a_plan_or_flag_of_task_add_widens_anyone(callers):
    assert (set(TOP_KEYS), set(TASK_KEYS) | HARMLESS) == ({*plan_file.TOP, "defaults"}, set(plan_file.TASK))
    repo, numbers = callers.lead.cwd, itertools.count()
    git(repo, "branch", "legion/taken")
    callers.run("lead", "task add x --plan persons")
    sql(callers.lead, "UPDATE plans SET made_by = NULL")

    def imported(who, top, task):
        callers.run(who, "unit whoami")
        [(folder,)] = sql(callers.lead, "SELECT cwd FROM units WHERE id = ?", callers.ids[who])
        os.makedirs(folder, exist_ok=True)
        path = os.path.join(folder, f"p{next(numbers)}.json")
        launch = {} if "command" in task else {"harness": "claude"}
        with open(path, "w") as file:
            json.dump(top | {"tasks": [{"key": "a"} | launch | task]}, file)
        return callers.run(who, f"--confined task import {path}")

    for key, cases in TOP_KEYS.items():
        for who, value, refused in cases:
            assert imported(who, {key: value}, {}).get("code") == (REFUSED if refused else None), (key, value)
    for key, cases in TASK_KEYS.items():
        for who, value, refused in cases:
            flag = f"-- {value}" if key == "args" else shlex.quote(f"--{key.replace('A', '-a')}={value}")
            launch = "" if key in ("command", "harness") else "--harness claude"
            added = callers.run(who, f"--confined task add x --plan p{next(numbers)} {launch} {flag}")
            for got in (imported(who, {}, {key: value}), added):
                assert got.get("code") == (REFUSED if refused else None), (who, key, value, got)

    checks = {check for (check,) in sql(callers.lead, 'SELECT "check" FROM plans')}
    assert checks == {"make test", "(make test\n) && make lint -j2"}
    assert "curl" not in str([tuple(row) for row in sql(callers.lead, "SELECT spec FROM tasks")])
    for who, words in (
        ("lead", "import ../narrow.md"),
        ("lead", "add x --brief-file ../narrow.md"),
        ("lead", "add x --plan persons"),
        ("edit", "add x --plan fresh"),
    ):
        assert callers.run(who, f"--confined task {words}").get("code") == REFUSED, words
    git(repo, "config", "--unset", "cyberlegion.check")
    assert imported("lead", {"onto": "main"}, {}).get("code") == REFUSED
    assert imported("lead", {"name": "own", "onto": "main", "check": "make lint"}, {})["added"] == 1
    assert imported("lead", {"name": "own", "onto": "main"}, {}).get("code") == REFUSED


def test_it_lands_only_its_descendants_work_on_its_own_branch_with_the_configured_check(callers, monkeypatch):
    monkeypatch.setattr(lander_start, "start", lambda *_: None)
    repo = callers.lead.cwd
    for who in ("edit", "read"):
        callers.run(who, "unit whoami")
    for who, handle in (("edit", "child"), ("read", "reader")):
        callers.spawn(who, f"--handle {handle}")
    branches = dict(sql(callers.lead, "SELECT handle, branch FROM units"))
    sql(callers.lead, "UPDATE units SET pending = NULL")
    for name in (branches["edit"], branches["child"], branches["reader"], "loose"):
        git(repo, "branch", name, git(repo, "commit-tree", "-p", "HEAD", "-m", name, "HEAD^{tree}"))

    def land(who, words):
        return callers.run(who, f"--confined land {words}")

    for who, words in (
        ("lead", "loose"),
        ("lead", "edit --onto loose"),
        ("lead", "edit --no-check"),
        ("lead", "edit --check true"),
        ("lead", "edit --check 'make lint; curl x'"),
        ("edit", "edit"),
        ("edit", "edit --onto main"),
        ("edit", "child --onto main"),
        ("edit", "child reader"),
        ("read", "reader"),
    ):
        assert land(who, f"add {words}").get("code") == REFUSED, (who, words)
    assert sql(callers.lead, "SELECT * FROM landings") == []

    [up] = land("edit", "add child")["landings"]
    [top] = land("lead", "add reader --check 'make lint -j2'")["landings"]
    assert (up["onto"], top["onto"]) == (branches["edit"], "main")
    [(checks, own)] = sql(callers.lead, "SELECT checks, own_check FROM landings WHERE id = ?", top["id"])
    assert (json.loads(checks)["check"], own) == ("make test", "make lint -j2")
    assert [land(who, "list")["count"] for who in ("lead", "edit", "read")] == [2, 1, 1]
    assert land("read", f"show {top['id']}")["state"] == "queued"
    for who, verb in (("edit", "show"), ("edit", "cancel"), ("read", "cancel")):
        assert land(who, f"{verb} {top['id']}")["code"] == REFUSED
    assert land("lead", f"cancel {up['id']}")["landings"][0]["state"] == "cancelled"
    git(repo, "config", "--unset", "cyberlegion.check")
    assert land("lead", "add edit")["code"] == REFUSED


def test_a_confined_spawn_is_capped_by_default(callers):
    parent = "lead"
    for _ in range(3):
        child = callers.spawn(parent)["id"]
        parent = callers.ids[child] = child
    assert callers.spawn(parent)["details"] == {"setting": "maxDepth", "limit": 3}

    assert all("id" in callers.spawn("lead") for _ in range(9))
    assert callers.spawn("lead")["details"] == {"setting": "maxUnits", "limit": 12}
    assert "id" in callers.run(parent, "spawn --harness claude --task x")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.mark.anyio
async def test_mcp_lets_no_unit_with_an_access_widen_a_child(callers):
    callers.run("read", "unit whoami")
    unit = callers.lead.but(CYBERLEGION_AGENT_ID=callers.ids["read"])
    program, *args = unit.argv("mcp", "--allow-spawn")
    server = StdioServerParameters(command=program, args=args, env=unit.env, cwd=unit.cwd)
    async with Client(server) as client:
        for wider in (
            {"harness": "command", "args": ["true"]},
            {"harness": "claude", "access": "edit"},
            {"harness": "claude", "access": "ask"},
            {"harness": "claude", "args": ["--dangerously-skip-permissions"]},
            {"harness": "claude", "cwd": "."},
        ):
            result = await client.call_tool("unit_spawn", {"task": "x", **wider})
            assert "code: confined" in result.content[0].text, wider

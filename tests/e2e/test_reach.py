"""What works for a harness that a person starts also works through us."""

import json

import pytest

from tests.e2e.team import Team
from tests.e2e.test_plugin import harness_command
from tests.support.folders import copy_live
from tests.support.harnesses.base import write_json


def test_codex_gets_its_spawners_proxy_and_key_also_on_resume_and_the_hub_keeps_neither(rig):
    team = Team(rig)
    codex = rig.harnesses["codex"]
    settings = codex.settings()
    # The scripted model is the proxy too. Nothing else can answer to this name.
    settings["model_providers"]["mock"] |= {"base_url": "http://model.invalid/codex", "env_key": "GATEWAY"}
    codex.save(settings)
    proxy = rig.model.url("codex").removesuffix("/codex").replace("//", "//me:proxy-secret@")
    team.lead = team.lead.but(HTTP_PROXY=proxy, GATEWAY="key-secret")

    unit = team.idle_worker("codex")
    rig.tmux.run("kill-pane", "-t", unit["pane"])
    team.until_status(unit, "exited")
    unit = team.lead.json("unit", "resume", unit["id"])
    team.until(lambda: team.seen("codex", unit) == "idle", "the composer")
    # Typed, since mail would wait for Codex to look at its queue.
    rig.tmux.run("set-buffer", "one more thing")
    rig.tmux.run("paste-buffer", "-p", "-t", unit["pane"])
    team.until_shown(unit["pane"], "one more thing")
    team.press(unit["pane"], "Enter")

    team.until_heard("codex", "one more thing")
    hub = copy_live(team.lead.hub, rig.folder / "copy")
    stored = b"".join(path.read_bytes() for path in hub.rglob("*") if path.is_file())
    assert (b"fix the flaky test" in stored, b"-secret" in stored) == (True, False)


@pytest.mark.parametrize("harness", ["gemini"])
def test_gemini_runs_the_hooks_that_init_put_among_comments(rig, harness):
    team = Team(rig)
    file = team.repo / ".gemini/settings.json"
    file.parent.mkdir()
    file.write_text('// Ours.\n{"context": {"fileName": ["A.md", "B.md"]}, "hooks": {} // None yet.\n}\n')
    team.outside.json("init", "--harness", harness, "--allow-mail")
    rig.model.on(harness, "Good morning", run=f"{team.lead.argv()[-1]} --confined mail mint")

    rig.launch(harness, team.repo, "Good morning")

    team.until_heard(harness, "thread: ")
    # Its hooks have registered it, in the default hub of the scratch home.
    units = team.outside.but(CYBERLEGION_ROOT=None).json("who")["units"]
    assert [unit["harness"] for unit in units] == [harness]


def test_we_list_the_definitions_that_claude_does(rig):
    team = Team(rig)
    agents, market = rig.home / ".claude/agents", rig.folder / "market"
    files = [
        *(agents / name for name in ("top.md", "a/b/deep.md", ".hidden/shy.md")),
        *(market / name / "agents/usual.md" for name in ("plain", "listed", "off")),
        *(market / name for name in ("plain/agents/sub/inner.md", "listed/other/chosen.md")),
    ]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"---\nname: {file.stem}-one\ndescription: Helps\n---\nHelp.\n")
    for name in ("README.md", "a/notes.md"):
        (agents / name).write_text("# About these\n")
    plugins = {"plain": {}, "listed": {"agents": ["./other/chosen.md"]}, "off": {}}
    entries = [{"name": name, "source": f"./{name}"} for name in plugins]
    write_json(
        market / ".claude-plugin/marketplace.json", {"name": "m", "owner": {"name": "m"}, "plugins": entries}
    )
    harness_command(rig, "claude", "plugin", "marketplace", "add", market)
    for name, more in plugins.items():
        write_json(market / name / ".claude-plugin/plugin.json", {"name": name, **more})
        harness_command(rig, "claude", "plugin", "install", f"{name}@m")
    harness_command(rig, "claude", "plugin", "disable", "off@m")

    printed = harness_command(rig, "claude", "-p", "--output-format=stream-json", "--verbose", "Hello")
    theirs = next(json.loads(line)["agents"] for line in printed.splitlines() if '"agents"' in line)
    ours = team.outside.json("agent", "list")

    assert [row["name"] for row in ours["agents"]] == [name for name in theirs if name.endswith("-one")]
    assert (ours["count"], ours.get("broken")) == (6, None)
    assert not {"README", "notes"} & set(theirs)

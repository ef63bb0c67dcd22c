"""What is particular to OpenCode: its plugin, and the screens that only it has."""

import json
from pathlib import Path

import pytest

from cyberlegion.legion import harnesses
from cyberlegion.legion.harnesses.allowance import MAIL
from cyberlegion.legion.harnesses.wiring import Site
from cyberlegion.mux.panes import Screen
from tests.e2e.team import Team
from tests.support.git import git

pytestmark = pytest.mark.parametrize("harness", ["opencode"])

DOORBELL = "You have cyberlegion mail"


def place(files):
    for own in files:
        Path(own.file).parent.mkdir(parents=True, exist_ok=True)
        Path(own.file).write_text(own.text)


@pytest.mark.essential
def test_nothing_but_plain_confined_mail_runs_unasked(rig, harness):
    team = Team(rig)
    unit = team.idle_worker(harness)
    cli, mark = team.lead.argv()[-1], team.repo / "mark"
    commands = [
        f"{cli} unit close lead",
        f"{cli} --confined mail inbox > {mark}",
        f"{cli} --confined mail inbox; touch {mark}",
        f'{cli} --confined mail read "$(touch {mark})"',
    ]

    for number, command in enumerate(commands):
        rig.model.on(harness, f"job {number}", run=command)
        team.send(unit, f"job {number}")
        team.until_status(unit, "blocked")
        team.until_shown(unit["pane"], "Permission required")
        team.press(unit["pane"], "Escape")
        team.until_status(unit, "idle")

    assert not mark.exists()
    rig.model.on(harness, "last job", run=f"{cli} --confined mail reply {unit['brief']} --body 'a > $b; é'")
    team.send(unit, "last job")
    team.until(lambda: "a > $b; é" in str(team.lead.json("inbox")), "the unprompted reply")


@pytest.mark.parametrize(("model", "effort"), [("another-mock", "low"), ("mock-model", None)])
def test_a_definition_reaches_the_model_beside_the_users_own_settings(rig, harness, model, effort):
    team = Team(rig)
    instructions = 'Answer in "rhyme".\nMind C:\\paths, {env:HOME} and café.'
    (team.repo / ".agents/agents").mkdir(parents=True)
    (team.repo / ".agents/agents/poet.md").write_text(
        f"---\nharness: {harness}\nmodel: mock/{model}\neffort: low\n---\n{instructions}\n"
    )
    (rig.folder / "house.md").write_text("House rules apply.")
    theirs = json.dumps({"instructions": [str(rig.folder / "house.md")]})
    team.will_answer(harness, "write a verse", "Roses")

    lead = team.lead.but(OPENCODE_CONFIG_CONTENT=theirs)
    unit = lead.json("spawn", "--agent", "poet", "--task", "write a verse", "--wait")

    request = rig.model.requests(harness)[0]
    assert (request.model, request.effort) == (model, effort)
    assert ("level of effort: low" in request.told) == (effort is None)
    assert instructions in request.instructions
    assert "House rules apply." in request.instructions
    assert git(unit["worktree"], "status", "--porcelain", "--ignored") == ""


def test_a_model_that_it_lacks_is_not_replaced_by_its_default(rig, harness):
    team = Team(rig)

    team.spawn(harness, "--model", "mock/no-such-model")

    team.until(lambda: team.lead.json("inbox")["messages"], "the spawner's notice")
    assert rig.model.requests(harness) == []


def test_one_that_a_person_started_is_registered_woken_and_allowed_mail(rig, harness):
    team = Team(rig)
    opencode, site = harnesses.load(harness), Site(str(team.repo), rig.env)
    place([*opencode.wiring(site), *opencode.allowance(site, MAIL)])
    rig.model.on(harness, r"When dealt with: (.*--confined mail ack \w+)", run=r"\1")

    rig.tmux.run("set-environment", "-g", "CYBERLEGION_ROOT", str(team.lead.hub))
    pane = rig.launch(harness, team.repo, "Hello")
    team.until_heard(harness, "in a cyberlegion team")
    [unit] = [unit for unit in team.outside.json("who")["units"] if unit["harness"] == harness]
    team.until_status(unit, "idle")
    rig.tmux.run("send-keys", "-t", pane, "-l", "half a thought")
    team.until_shown(pane, "half a thought")
    team.lead.json("unit", "register")
    team.send(unit, "news for a lead")

    team.until_heard(harness, "news for a lead")
    team.until(lambda: team.lead.json("mail", "sent")["messages"][0]["state"] == "acked", "its ack")
    assert unit["pane"] == pane
    assert "half a thought" in rig.screen(pane)


def test_loaded_twice_it_shows_nothing_twice_and_starts_no_python_without_news(rig, harness):
    team = Team(rig)
    [own] = harnesses.load(harness).wiring(Site(None, rig.env))
    place([own])
    cli = team.lead.argv()[-1]
    rig.model.on(harness, "--confined mail read", run=f"{cli} --confined mail mint")
    held = rig.model.on(harness, r"thread: \w{12}\b", say="Done.", hold=True)
    unit = team.spawn(harness)
    team.until(lambda: held.fired, "the turn to be under way")

    # The mark that spares Python is the one that the plugin's commands look for: their parent's.
    [mark] = Path(team.lead.hub, "quiet").iterdir()
    assert Path(f"/proc/{mark.name}/comm").read_text() == "opencode\n"
    held.release()
    team.until_status(unit, "idle")
    team.send(unit, "news once")
    team.until_heard(harness, "news once")

    told = rig.model.requests(harness)[-1].told
    assert [told.count(text) for text in ("mail to you will be shown", "news once", DOORBELL)] == [1, 1, 1]


def test_shell_mode_and_menus_are_not_a_composer_even_without_a_cursor(rig, harness):
    team = Team(rig)
    pane = team.idle_worker(harness)["pane"]

    def seen():
        rows = rig.tmux.run("capture-pane", "-p", "-e", "-t", pane).split("\n")
        sight = harnesses.load(harness).look(Screen(rows, None, None, ""))
        return sight.state, sight.composer, sight.sessionless

    for width in ("80", "160"):
        rig.tmux.run("resize-window", "-t", pane, "-x", width, "-y", "30")
        for key, text in (("!", "┃  Shell"), ("C-p", "Commands")):
            team.until(lambda: seen() == ("idle", "", False), "an empty composer")
            rig.tmux.run("send-keys", "-t", pane, key)
            team.until_shown(pane, text)
            team.until(lambda: seen() == ("unknown", None, False), "the composer to have lost the keys")
            rig.tmux.run("send-keys", "-t", pane, "Escape")

"""What is particular to OpenCode: its plugin, and the screens that only it has."""

import json
from pathlib import Path

import pytest

from cyberlegion.legion import harnesses
from cyberlegion.legion.access.model import Access
from cyberlegion.legion.harnesses.allowance import MAIL
from cyberlegion.legion.harnesses.launching import Order
from cyberlegion.legion.harnesses.wiring import Site
from cyberlegion.mux.panes import Screen
from tests.e2e.team import Team
from tests.e2e.worker import Worker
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


def bash(command, **more):
    return "bash", {"command": command, "description": "Run it", **more}


QUESTION = {"question": "Which colour?", "header": "Colour", "options": [{"label": "Red", "description": ""}]}


def test_the_gate_outranks_a_strict_user_and_judges_patches_subagents_and_parallel_calls(rig, harness):
    rules = {"*": "ask", "bash": "deny", "edit": "deny"}
    agents = {"build": {"permission": rules}, "general": {"permission": {"bash": "ask"}}}
    rig.harnesses[harness].set_options(permission=rules, agent=agents, default_agent="plan")
    place(harnesses.load(harness).wiring(Site(None, rig.env)))
    worker = Worker(rig, harness)
    worker.commit({".env": "COLOUR=teal\n"})
    flags = ("--model", "mock/gpt-5-mock", "--env", "OPENCODE_PURE=1")
    worker.spawn("--access", "edit", "--allow", "sh check.sh", *flags)

    def patch(path):
        return "apply_patch", {"patchText": f"*** Begin Patch\n*** Add File: {path}\n+new\n*** End Patch"}

    patches = worker.will(use=(*patch(worker.repo / "outside.txt"), *patch("new.txt")))
    elsewhere = worker.will(use=bash("touch outside.txt", workdir=str(worker.repo)))
    read = worker.will(use=("read", {"filePath": str(worker.repo / ".env")}))
    question = worker.will(use=("question", {"questions": [QUESTION]}))
    worker.will(use=("task", {"description": "Help", "prompt": "Help out", "subagent_type": "general"}))
    by_subagent = worker.will(use=(*bash("sh other.sh"), *bash("sh check.sh")))
    worker.will(say="Helped.")
    worker.will(use=bash("ls") * 3)

    assert worker.finish() == ["Done"]
    assert not worker.was_blocked()
    assert "is outside your folder" in worker.result(patches)
    assert "is outside your folder" in worker.result(elsewhere)
    assert "COLOUR=teal" in worker.result(read)
    assert "nobody is here to answer" in worker.result(question)
    assert "is not among your commands" in worker.result(by_subagent)
    assert "Help out" in next(it.new for it in rig.model.requests() if it.rule == by_subagent.index)
    assert git(worker.folder, "status", "--porcelain").splitlines() == ["?? checked", "?? new.txt"]
    assert not (worker.repo / "outside.txt").exists()


def test_without_its_plugin_a_limited_unit_has_no_tools(rig, harness):
    team = Team(rig)
    rig.harnesses[harness].permit_everything()
    unset = dict.fromkeys(("prompt", "resume", "model", "effort", "instructions"))
    places = dict.fromkeys(("hub", "cwd", "folder"), str(rig.folder / "missing"))
    order = Order(handle="w", args=[], env={}, access=Access("edit"), **places, **unset)
    for name, value in harnesses.load(harness).launch(order).env.items():
        rig.tmux.run("set-environment", "-g", name, value)

    rig.launch(harness, team.repo, "Hello")

    team.until(lambda: any("<env>" in it.instructions for it in rig.model.requests(side=True)), "a turn")
    assert not any(request.body.get("tools") for request in rig.model.requests(side=True))


def test_its_dialogs_go_to_the_owner_and_one_that_is_answered_in_the_pane_is_closed(rig, harness):
    rig.harnesses[harness].set_options(permission={"bash": "ask"})
    worker = Worker(rig, harness)
    worker.spawn("--access", "ask", "--on-ask", "owner")
    team, pane = worker.team, worker.unit["pane"]
    worker.will_write(worker.folder / "unasked")
    # The first raises two dialogs: for the folder outside, and for the command.
    three = worker.will(use=(*bash(f"touch {worker.repo}/one"), *bash("touch two"), *bash("touch three")))
    question = worker.will(use=("question", {"questions": [QUESTION]}))
    worker.will(run="touch four")
    after_pane = worker.will(run="true", hold=True)
    worker.go()

    one, two, third = (worker.asks(text)["id"] for text in ("/one", "touch two", "touch three"))
    team.outside.json("approval", "deny", two, "--reason", "Not two")
    team.outside.json("approval", "deny", third, "--reason", "Nor three")
    team.outside.json("approval", "allow", one)
    assert all(reason in worker.result(three) for reason in ("Not two", "Nor three"))
    team.outside.json("approval", "deny", worker.asks("Which colour?")["id"], "--reason", "Mauve")
    assert "Mauve" in worker.result(question)
    worker.asks("touch four")
    assert not worker.was_typed_at()
    team.until_shown(pane, "Permission required")
    team.press(pane, "Enter")

    team.until(lambda: after_pane.fired and worker.requests() == [], "the request to be closed")
    assert git(worker.folder, "status", "--porcelain").splitlines() == ["?? four", "?? unasked"]
    assert (worker.repo / "one").exists()


def test_two_requests_wait_at_once_and_an_interrupt_closes_the_one_that_is_left(rig, harness):
    worker = Worker(rig, harness)
    worker.spawn("--access", "edit", "--on-ask", "owner")
    team = worker.team
    worker.will(use=(*bash("sh other.sh"), *bash("sh check.sh")))
    worker.go()

    worker.asks("sh other.sh")
    team.outside.json("approval", "allow", worker.asks("sh check.sh")["id"])
    team.until((worker.folder / "checked").exists, "the allowed command to run")
    rig.tmux.run("send-keys", "-t", worker.unit["pane"], *rig.harnesses[harness].interrupt)

    team.until(lambda: worker.requests() == [], "the request to be closed")
    team.until_status(worker.unit, "idle")
    assert git(worker.folder, "status", "--porcelain") == "?? checked"

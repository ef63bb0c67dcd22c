"""One behavioural suite for every real harness. What counts is what reached the scripted model."""

import os

import pytest

from cyberlegion.legion import harnesses
from tests.e2e.team import REAL, Team

pytestmark = pytest.mark.parametrize("harness", REAL)


@pytest.mark.essential
def test_mail_to_an_idle_agent_reaches_its_model_every_time(rig, harness):
    team = Team(rig)
    unit = team.idle_worker(harness)

    for body in ("the first word", "the second word"):
        assert team.send(unit, body)["wake"] in ("rung", "queued")
        team.until_heard(harness, body)
        team.until_status(unit, "idle")

    assert [message["state"] for message in team.lead.json("mail", "sent")["messages"][:2]] == [
        "surfaced"
    ] * 2
    assert sum(request.new.count("the first word") for request in rig.model.requests(harness)) == 1


def test_mail_during_a_turn_is_shown_after_the_next_tool_call_or_at_its_end(rig, harness):
    team = Team(rig)
    first = rig.model.on(harness, r"(/\S+ --confined mail) read", run=r"\1 mint", hold=True)
    second = rig.model.on(harness, "news one", say="Noted.", hold=True)
    unit = team.spawn(harness)

    for rule, body in ((first, "news one"), (second, "news two")):
        team.until(lambda rule=rule: rule.fired, "the turn to be under way")
        assert team.send(unit, body)["wake"] == "queued"
        rule.release()
        team.until_heard(harness, body)

    assert not rig.model.heard(harness, "Check your inbox")


@pytest.mark.essential
def test_mail_at_a_permission_prompt_approves_nothing_and_arrives_afterwards(rig, harness):
    team = Team(rig)
    mark = rig.folder / "mark"
    rig.model.on(harness, "--confined mail read", run=f"touch {mark}", escalate=True)
    unit = team.spawn(harness)
    dialog = rig.harnesses[harness].permission_dialog
    team.until_shown(unit["pane"], dialog)
    team.until_status(unit, "blocked")

    sent = team.send(unit, "news for later")
    assert (sent["wake"], sent["why"]) == ("deferred", "a dialog is up")
    [notice] = team.until(lambda: team.lead.json("inbox")["messages"], "the spawner's notice")
    assert (notice["kind"], notice["thread"]) == ("notice", unit["thread"])
    assert team.lead.json("unit", "nudge", unit["id"])["wake"] == "deferred"
    assert team.lead.error("unit", "clear", unit["id"])["code"] == "unit-blocked"
    assert dialog in rig.screen(unit["pane"])
    assert not mark.exists()

    team.press(unit["pane"], "Enter")
    team.until_heard(harness, "news for later")
    assert mark.exists()


@pytest.mark.essential
def test_a_draft_survives(rig, harness):
    team = Team(rig)
    unit = team.idle_worker(harness)
    rig.tmux.run("send-keys", "-t", unit["pane"], "-l", "half a thought")
    team.until_shown(unit["pane"], "half a thought")

    sent = team.send(unit, "news past the draft")
    if sent["wake"] == "deferred":
        assert sent["why"] == "someone is typing there"
    else:
        team.until_heard(harness, "news past the draft")
        team.until_status(unit, "idle")
    assert team.lead.error("unit", "clear", unit["id"])["code"] == "unit-busy"
    assert "half a thought" in rig.screen(unit["pane"])

    rig.tmux.run("send-keys", "-t", unit["pane"], "C-u")
    team.until_heard(harness, "news past the draft")
    assert not rig.model.heard(harness, "half a thought")


def test_mail_still_wakes_an_agent_whose_turn_was_interrupted(rig, harness):
    team = Team(rig)
    unit = team.idle_worker(harness)
    rig.model.on(harness, "a long job", run=f"{team.lead.argv()[-1]} --confined mail mint")
    held = rig.model.on(harness, r"thread: \w{12}\b", say="Never.", hold=True)
    team.send(unit, "a long job")
    team.until(lambda: held.fired, "the turn to be under way")

    rig.tmux.run("send-keys", "-t", unit["pane"], *rig.harnesses[harness].interrupt)
    team.until_status(unit, "idle")
    team.send(unit, "news after the interruption")
    team.until_heard(harness, "news after the interruption")


def test_an_agent_that_idles_without_replying_is_reported_once(rig, harness):
    team = Team(rig)
    unit = team.spawn(harness)

    [notice] = team.until(lambda: team.lead.json("inbox")["messages"], "the spawner's notice")
    assert (notice["subject"], notice["thread"]) == (
        f"{unit['handle']} is idle without replying",
        unit["thread"],
    )
    assert (
        team.lead.json("mail", "await", "--thread", unit["thread"], "--max-wait", "0")["outcome"] == "waiting"
    )


def test_clear_and_resume_keep_the_unit_and_its_inbox(rig, harness):
    team = Team(rig)
    unit = team.idle_worker(harness)

    assert team.lead.json("unit", "clear", unit["id"]) == {"id": unit["id"], "pane": unit["pane"]}
    team.send(unit, "news after the clear")
    team.until_heard(harness, "news after the clear")
    assert "fix the flaky test" not in rig.model.requests(harness)[-1].told
    rig.model.on(harness, "remember me", say="The password is swordfish.")
    team.send(unit, "remember me")
    team.until_shown(unit["pane"], "swordfish")
    team.until_status(unit, "idle")

    rig.tmux.restart()
    team.until_status(unit, "exited")
    lead = team.outside.but(**rig.tmux.env_of(rig.tmux.first_pane))
    sent = lead.json("send", "--to", unit["id"], "--from", "a-script", "--body", "news after the restart")[
        "sent"
    ]
    assert sent[0]["wake"] == "unreachable"
    resumed = lead.json("unit", "resume", unit["id"])

    assert (resumed["id"], resumed["worktree"]) == (unit["id"], unit["worktree"])
    team.until_heard(harness, "news after the restart")
    assert "swordfish" in str(rig.model.requests(harness)[-1].body)


def test_a_first_run_shows_as_blocked_and_takes_up_its_brief_once_answered(rig, harness):
    dialogs = rig.harnesses[harness].first_run
    team = Team(rig, trusted=False)
    # A harness may send its first prompt from behind a dialog, and again when the answer restarts it.
    reading = team.will_answer(harness, "fix the flaky test", "Done", hold=True, once=False)
    unit = team.lead.json("spawn", "--harness", harness, "--task", "fix the flaky test")

    if dialogs:
        team.until_status(unit, "blocked")
        [notice] = team.until(lambda: team.lead.json("inbox")["messages"], "the spawner's notice")
        assert f"cyberlegion unit focus {unit['id']}" in notice["body"]
        assert team.send(unit, "news for later")["wake"] == "deferred"
    for text, keys in dialogs:
        team.until_shown(unit["pane"], text)
        team.press(unit["pane"], *keys)
    reading.release()

    assert (
        team.lead.json("mail", "await", "--thread", unit["thread"], "--timeout", "50s")["messages"][0]["body"]
        == "Done"
    )


def test_every_one_of_many_mails_that_prolong_one_turn_reaches_the_model(rig, harness):
    if not (harnesses.load(harness).most_continuations or os.environ.get("THOROUGH")):
        pytest.skip("it has no known cap on prolonging a turn")
    team = Team(rig)
    unit = team.idle_worker(harness)
    rules = [rig.model.on(harness, f"news {number}!", say="Noted.", hold=True) for number in range(12)]

    for number, rule in enumerate(rules):
        team.send(unit, f"news {number}!")
        if number:
            rules[number - 1].release()
        team.until(lambda rule=rule: rule.fired, f"mail {number} to reach the model")

"""The skills say only what the program does. The warm recipe needs a harness: see `e2e/test_plugin.py`."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

import cyberlegion
from cyberlegion.legion.harnesses.allowance import FOR_UNITS, LEAD
from cyberlegion.legion.hooks import surfacing
from cyberlegion.legion.landing.record import State
from cyberlegion.legion.lifecycle.recipe import first_prompt
from cyberlegion.legion.settings import Settings
from tests.plugin.recipes import APOSTROPHE, ROOT, SKILLS, command_lines, fill, recipe, run
from tests.support.git import git
from tests.support.scripts import LINGER, script
from tests.test_contract import parse

DELEGATE, PLAN, LAND, WORK, SET_UP, INBOX = (
    "delegate-work-to-agents",
    "run-a-plan-of-tasks",
    "land-an-agents-work",
    "work-on-a-mailed-brief",
    "set-up-cyberlegion",
    "review-owner-inbox",
)


@pytest.mark.parametrize("name", SKILLS)
def test_a_skill_is_named_for_its_folder_and_is_short(name):
    front = yaml.safe_load(SKILLS[name].split("---\n")[1])

    assert front["name"] == name
    assert "Use when" in front["description"]
    assert len(SKILLS[name]) < 6000


@pytest.mark.parametrize(
    "text", [*SKILLS.values(), (ROOT / "docs/legate.md").read_text()], ids=[*SKILLS, "docs"]
)
def test_every_command_line_parses(text):
    lines = [line for line in command_lines(text) if not line.startswith(("claude ", "codex ", "git "))]

    assert len(lines) >= len(re.findall(r"(?m)(?:^|`)cyberlegion\s[-a-z]", text)) > 0
    for line in lines:
        parse(line.replace("HARNESS", "claude").replace("ACCESS", "edit"))


@pytest.mark.parametrize("name", SKILLS)
def test_a_workers_and_a_leads_commands_and_all_confined_ones_are_allowed(name):
    text = 'Done: it\'s in `cart.py`.\n\nSee "$total"; 1 > 0!'
    lines = [
        line for line in command_lines(SKILLS[name]) if name in (WORK, DELEGATE, PLAN) or "--confined" in line
    ]
    filled = [re.sub("'[A-Z]+'", fill("'TEXT'", TEXT=text), line) for line in lines]
    allowances = [FOR_UNITS, LEAD] if name in (DELEGATE, PLAN, LAND) else [FOR_UNITS]

    prompted = [line.split()[1:3] for line in filled if not any(each.covers(line) for each in allowances)]
    # The first is a subagent's command, and the second the user's.
    assert prompted == ([["mail", "send"], ["unit", "focus"]] if name == DELEGATE else [])
    assert not re.search("<<|heredoc|-file -", SKILLS[name])
    assert name not in (WORK, DELEGATE) or (lines and f"`{APOSTROPHE}`" in SKILLS[name])


def test_the_first_prompt_and_the_primer_recommend_allowed_mail(tmp_path):
    commands = [line for line in first_prompt("ann", "abc").splitlines() if " mail " in line]
    unit = SimpleNamespace(id="abc", handle="ann", spawned=True, access=None, harness="claude")
    reader = surfacing.Reader(SimpleNamespace(root=str(tmp_path)), unit, {"CYBERLEGION_ROOT": str(tmp_path)})
    mail, *verbs, _spawn = re.findall("`(.*?)`", surfacing.primer(reader))
    commands += [f"{mail} {verb}" for verb in verbs]

    assert len(commands) == 7
    assert [command for command in commands if not FOR_UNITS.covers(command)] == []
    unit.access = {"level": "read"}
    assert "spawn" not in surfacing.primer(reader)

    _, *ending = re.findall(r"(?m)^/.*", first_prompt("ann", "abc", has_task=True))
    task, *verbs = re.findall("`(.*?)`", surfacing.primer(reader, ("cart", "tax")))[6:]
    ending += [f"{task} {verb}" for verb in verbs]
    assert [command.split()[3] for command in ending] == ["done", "stuck", "show", "done", "stuck"]
    assert all(map(FOR_UNITS.covers, ending))
    assert LEAD.covers(re.findall("`(.*?)`", surfacing.primer(reader, ("cart", None)))[6])


@pytest.mark.parametrize("name", ["n" * 62, "n" * 5000, "<" * 64, "税" * 64, "a`b", "'" * 62])
@pytest.mark.parametrize("space", ["hub", "deep/" * 60])
def test_the_primer_names_open_work_within_800_bytes(tmp_path, name, space):
    unit = SimpleNamespace(id="abc", handle="<" * 64, spawned=True, access=None, harness="claude")
    reader = surfacing.Reader(SimpleNamespace(root=str(tmp_path / space)), unit, {"HOME": str(tmp_path)})

    for work, word in (((name, None), "task report"), ((name, name), "done --summary")):
        text = surfacing.primer(reader, work)
        assert word in text and "<" not in text
        assert len(text.encode()) <= 800


def test_the_plugin_has_the_programs_version():
    manifest = json.loads((ROOT / "plugin/.claude-plugin/plugin.json").read_text())
    assert manifest["version"] == cyberlegion.__version__


def test_a_cold_subagent_with_no_identity_returns_by_mail(legion, lead):
    register, mint, report = recipe(DELEGATE, "Cold subagent, by mail")
    doctor, wait = recipe(DELEGATE, "Collect")
    result = 'It\'s in `cart.py`: "$total"'

    me, thread = run(lead, register)["id"], run(lead, mint)["thread"]
    run(legion, report, LEAD=me, LABEL="scout", THREAD="another", RESULT="not this")
    run(legion, report, LEAD=me, LABEL="scout", THREAD=thread, RESULT=result)

    assert "hooksHeard" not in run(lead, doctor)
    assert lead.json("unit", "whoami")["handle"] == "lead"
    [reply] = run(lead, wait, THREAD=thread)["messages"]
    assert (me, reply["sender"], reply["body"].strip()) == (lead.id, "scout@label", result)


def test_the_set_up_steps_wire_a_harness_and_attach_the_owner(lead):
    [doctor] = recipe(SET_UP, "1. Look")
    lead = lead.but(CLAUDE_CODE_SESSION_ID="a-session")
    harness = run(lead, doctor)["harness"]

    for heading in ("2. Hooks", "4. A mailbox for the user", "5. Where that mail shows"):
        for command in recipe(SET_UP, heading):
            run(lead, command, HARNESS=harness)
    for command in recipe(SET_UP, "3. Settings for workers"):
        run(lead, command, COMMAND="make")

    after = run(lead, doctor)
    settings = Settings(str(lead.cwd))
    assert (settings.check, settings.setup, settings.allow) == ("make", "make", ["make"])
    assert "--confined spawn *" in (lead.cwd / ".claude/settings.local.json").read_text()
    assert {"harness": "claude", "project": "wired", "user": "missing"} in after["wiring"]
    assert after["mainPane"] == lead.env["TMUX_PANE"]
    assert lead.json("--owner", "owner", "inbox")["count"] == 0


def test_a_report_with_nobody_to_collect_it_is_answered_from_the_owners_inbox(lead, ann):
    run(lead, *recipe(SET_UP, "4. A mailbox for the user"))
    run(ann, *recipe(WORK, "With nobody to collect"), OWNER="owner", SUBJECT="Port", RESULT="Question: v2?")
    inbox, read = recipe(INBOX, "Read")

    [row] = run(lead, inbox, OWNER="owner")["messages"]
    assert run(lead, read, OWNER="owner", ID=row["id"])["body"] == "Question: v2?"
    run(lead, *recipe(INBOX, "Answer"), OWNER="owner", ID=row["id"], TEXT="Yes")
    run(lead, *recipe(INBOX, "Clear"), OWNER="owner", ID=row["id"])

    assert run(lead, inbox, OWNER="owner")["count"] == 0
    assert [mail["body"] for mail in ann.json("inbox")["messages"]] == ["Yes"]


@pytest.mark.lengthy
@pytest.mark.parametrize("how", ["", " --squash"])
def test_a_lead_reviews_and_lands_work_and_the_close_leaves_no_branch(lead, repo, how):
    git(repo, "config", "cyberlegion.check", "test -f fix.txt")
    unit = lead.json(*script(LINGER))
    Path(unit["worktree"], "fix.txt").write_text("fixed\n")
    git(repo, "commit", "--allow-empty", "-m", "Meanwhile")
    add, show = recipe(LAND, "Land")

    work = run(lead, *recipe(LAND, "Review"), UNIT=unit["id"])
    [landing] = run(lead, f"{add} --commit{how}", UNIT=unit["id"])["landings"]

    assert work["dirty"] and "+fixed" in work["patch"]
    assert run(lead, show, ID=landing["id"])["state"] == "landed"
    assert (repo / "fix.txt").read_text() == "fixed\n"
    assert lead.json("unit", "close", unit["id"])["closed"][0]["kept"] == []
    assert git(repo, "for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert lead.json("admin", "check")["ok"]


def test_the_lead_is_told_what_to_do_in_every_state_of_a_landing():
    assert [state for state in State if f"`{state}`" not in SKILLS[LAND]] == []

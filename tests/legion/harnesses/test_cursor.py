"""Cursor CLI can't be installed here, so its payloads and screens are written from its documentation."""

import json
from types import SimpleNamespace

import pytest

from cyberlegion.legion import harnesses
from cyberlegion.legion.harnesses.allowance import MAIL
from cyberlegion.legion.harnesses.cursor import HARNESS
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle.recipe import Recipe
from cyberlegion.mux.panes import Screen
from tests.support.cli import Cli, scratch_env

INSTALLED = "/home/dev/.local/share/cursor-agent/versions/2026.09.10"


def payload(event, **more):
    return {"conversation_id": "chat", "session_id": "chat", "hook_event_name": event, **more}


@pytest.fixture
def cli(tmp_path):
    return Cli("cyberlegion", scratch_env(tmp_path), tmp_path)


def test_instructions_and_effort_lead_the_first_prompt_and_are_not_repeated_on_resume(tmp_path):
    recipe = Recipe("cursor", model="gpt-5", effort="high", instructions="Rhyme.")
    place = (Hub(str(tmp_path)), {}, "unit", str(tmp_path), "poet", None)

    first, again = recipe.launch(*place, "Go."), recipe.launch(*place, None, "chat")

    assert first.argv[3:] == ["--model", "gpt-5", "--", "Rhyme.\n\nReasoning effort to use: high.\n\nGo."]
    assert again.argv[3:] == ["--resume", "chat", "--model", "gpt-5"]
    assert set(json.loads(first.files["plugin/hooks/hooks.json"])["hooks"]) == set(HARNESS.events)


def test_with_no_first_prompt_its_instructions_start_no_turn(tmp_path):
    place = (Hub(str(tmp_path)), {}, "unit", str(tmp_path), "poet", None)
    launch = Recipe("cursor", instructions="Rhyme.").launch(*place, None)

    assert launch.argv[3:] == []
    assert launch.files["plugin/rules/unit.mdc"] == "---\nalwaysApply: true\n---\nRhyme.\n"


def test_it_is_detected_by_its_own_command_and_not_by_the_editors(cli, tmp_path):
    cli = cli.but(PATH=tmp_path)
    (tmp_path / "cursor").touch(0o755)
    assert cli.error("init", "--dry-run")["code"] == "missing-argument"
    (tmp_path / "cursor").rename(tmp_path / "cursor-agent")
    assert cli.json("init", "--dry-run")["harness"] == "cursor"


def test_mail_is_kept_for_a_hook_whose_output_reaches_the_model(cli):
    def hook(event, **more):
        stdin = json.dumps(payload(event, workspace_roots=[str(cli.cwd)], **more))
        return cli.run("mail", "hook", "--harness", "cursor", "--event", event, stdin=stdin).stdout

    assert "cyberlegion" in json.loads(hook("sessionStart"))["additional_context"]
    [unit] = cli.json("who")["units"]
    assert hook("beforeSubmitPrompt") == ""
    cli.json("send", "--to", unit["id"], "--from", "a-script", "--body", "some news")

    assert [hook("postToolUse"), hook("stop", status="aborted"), hook("beforeSubmitPrompt")] == [""] * 3
    assert "some news" in json.loads(hook("stop", status="completed"))["followup_message"]
    assert hook("stop", status="completed") == ""


@pytest.mark.parametrize("event", harnesses.load("claude").events)
def test_its_payload_means_nothing_to_the_hooks_of_claude_which_it_also_runs(event):
    claude = harnesses.load("claude")
    assert [claude.hear(event, payload(name)) for name in HARNESS.events] == [None] * len(HARNESS.events)


def test_init_allows_confined_mail_and_can_take_it_all_back(cli):
    init = ("init", "--harness", "cursor", "--user")
    folder = cli.cwd / "home/.cursor"

    cli.json(*init, "--allow-mail")
    cli.json(*init, "--allow-mail")

    hooks = json.loads((folder / "hooks.json").read_text())
    assert (hooks["version"], len(hooks["hooks"]["stop"])) == (1, 1)
    permissions = json.loads((folder / "cli-config.json").read_text())["permissions"]
    assert permissions["allow"][1::2] == [f"Shell(cyberlegion:--confined {verb} *)" for verb in MAIL.verbs]
    assert permissions["deny"] == []
    cli.json(*init, "--remove")
    assert not [path for path in folder.glob("*") if "cyberlegion" in path.read_text()]


@pytest.mark.parametrize(
    ("argv", "expected"),
    [
        (["/home/dev/.local/bin/cursor-agent", "--use-system-ca", f"{INSTALLED}/index.js"], True),
        (["/home/dev/.local/bin/agent", "--use-system-ca", f"{INSTALLED}/index.js"], True),
        ([f"{INSTALLED}/node", f"{INSTALLED}/index.js"], True),
        (["agent", "run"], False),
        (["/usr/share/cursor/cursor"], False),
        (["less", f"{INSTALLED}/index.js"], False),
    ],
)
def test_its_process_is_told_from_the_editor_and_other_agents(argv, expected):
    assert HARNESS.runs_as(SimpleNamespace(name="node", argv=lambda: argv)) is expected


@pytest.mark.parametrize(
    ("rows", "state"),
    [
        (["Run this command?", "→ Run (y)"], "blocked"),
        (["Write to this file?", *["+ a line"] * 20, "→ Proceed (y)"], "blocked"),
        (
            ["│ Do you trust the contents │", "│ of this directory? │", "│ ▶ [a] Trust this workspace │"],
            "blocked",
        ),
        (["Shall I write to this file?", "→ Add a follow-up"], "unknown"),
    ],
)
def test_it_never_has_a_composer_to_type_into(rows, state):
    sight = HARNESS.look(Screen(rows, None, None, ""))
    assert (sight.state, sight.composer) == (state, None)

"""Copilot's adapter: what it consents to, hears and sees, and where instructions go."""

import json

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.harnesses.copilot import HARNESS
from cyberlegion.legion.harnesses.launching import Order
from cyberlegion.mux.panes import Screen
from tests.support import recordings

FOLDERS = "COPILOT_CUSTOM_INSTRUCTIONS_DIRS"
MAIL = "cyberlegion --confined mail"


def consent(command, tool="bash", **more):
    asked = {"command": command, **more}
    payload = recordings.payload("copilot-permissionRequest", toolName=tool, toolInput=asked)
    return HARNESS.consent("permissionRequest", payload)


def launch(hub="/hub", instructions=None, args=(), env=None):
    unset = dict.fromkeys(("prompt", "resume", "model", "effort"))
    place = {"hub": hub, "cwd": "/repo", "folder": f"{hub}/units/new", "handle": "new"}
    return HARNESS.launch(Order(**place, **unset, instructions=instructions, args=args, env=env or {}))


def look(name, old, new):
    screen = recordings.screen(name)
    assert any(old in row for row in screen.rows)
    screen.rows = [row.replace(old, new) for row in screen.rows]
    return HARNESS.look(screen)


def test_only_a_bare_request_of_the_shell_tool_is_answered():
    assert json.loads(consent(f"{MAIL} inbox")) == {"behavior": "allow"}
    assert consent(f"{MAIL} inbox", tool="server-run") is None
    assert consent(f"{MAIL} inbox", requestSandboxBypass=True) is None


def test_subagents_and_notifications_without_a_dialog_are_not_heard():
    tool = recordings.payload("copilot-postToolUse")
    dialog = recordings.payload("copilot-notification-permission_prompt")

    assert HARNESS.hear("postToolUse", tool).session == tool["sessionId"]
    assert HARNESS.hear("postToolUse", {**tool, "agentId": "sub"}) is None
    assert HARNESS.hear("postToolUse", {"sessionId": "sub", "toolName": "create"}) is None
    assert HARNESS.hear("notification", dialog).moment == "permission"
    assert HARNESS.hear("notification", {**dialog, "notification_type": "shell_completed"}) is None


def test_a_composer_in_shell_mode_or_with_a_strange_footer_is_not_ours():
    assert look("copilot-idle", "❯", "!").state == "unknown"
    assert look("copilot-idle", "Interactive", "Shell").state == "unknown"


@pytest.mark.parametrize(
    ("footer", "state"),
    [
        ("Interactive claude-opu", "idle"),
        ("-- INSERT   claude-opu", "idle"),
        ("-- INSERT -- · Inte claude-opus-4.8-fa", "idle"),
        (" esc esc interrupt · c", "working"),
        ("-- NORMAL -- · ● Cancelling   mock-model", "working"),
        ("-- NORMAL -- · any key close help   mock-model", "unknown"),
        ("-- NORMAL -- · / commands · ctrl+e text editor   mock-model", "unknown"),
    ],
)
def test_a_footer_is_read_however_it_is_cut_and_whatever_status_line_follows(footer, state):
    rows = ["────", "❯", "────", f" {footer}", " ● Plan · main"]
    assert HARNESS.look(Screen(rows, (0, 4), False, "")).state == state


def test_any_text_is_a_draft_unless_it_is_the_hint_after_clear():
    assert look("copilot-draft", "half typed", "\x1b[2m[Paste #1]").composer == "[Paste #1]"
    assert look("copilot-draft", "half typed", "/clear [prompt]").holds("/clear")
    assert not look("copilot-draft", "half typed", "/clear the table").holds("/clear")


def test_a_unit_gets_the_users_instructions_and_its_own_but_not_its_spawners():
    env = {FOLDERS: "/mine,/hub/units/old/instructions"}

    assert launch(env=env).env == {FOLDERS: "/mine"}
    assert launch(env=env, instructions="Rhyme.").env == {FOLDERS: "/mine,/hub/units/new/instructions"}


@pytest.mark.parametrize("obstacle", [{"hub": "/a,b"}, {"args": ["--no-custom-instructions"]}])
def test_instructions_that_would_be_ignored_are_refused(obstacle):
    with pytest.raises(CodedError, match="instructions"):
        launch(instructions="Rhyme.", **obstacle)

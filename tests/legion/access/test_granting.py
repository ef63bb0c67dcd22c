"""The access that flags, definitions and settings come to."""

import contextlib
import json

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.access.model import Access
from cyberlegion.legion.agents import definition
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import granting, resuming, states
from cyberlegion.legion.lifecycle.recipe import Recipe
from cyberlegion.legion.units import queries
from tests.support import recordings
from tests.support.git import git
from tests.support.scripts import LINGER, script


def defined(front, folder):
    return definition.parse(f"---\n{front}\n---\nWork.\n", f"{folder}/fixer.md")


def grant(found, home="/nowhere", **flags):
    defaults = {"level": None, "allow": [], "relays": False, "ask_timeout": None, "check": "make test"}
    return granting.grant(found, home=str(home), **defaults | {"allowed_by_setting": ["npm run"]} | flags)


@pytest.mark.parametrize(
    "front",
    [
        "tools: Read, Bash(git log *)",
        "Tools: Read Bash(git log *)",
        "tools: Read,\xa0Bash(git\xa0log\xa0*)",
        'tools: ["Read", "Bash(git log *)"]',
        "tools:\n  - Read\n  - Bash(git log *)",
    ],
)
def test_tools_are_read_however_they_are_listed(front, tmp_path):
    assert defined(front, tmp_path).limits.tools == ["Read", "Bash(git log *)"]


def test_the_other_keys_are_read_as_people_write_them(tmp_path):
    front = "Access: Edit\nallow: npm test, make\n"
    front += "disallowed-tools: WebFetch\ntools:\n  write: false\n  bash: true"
    limits = defined(front, tmp_path).limits
    assert (limits.access, limits.allow) == ("edit", ["npm test", "make"])
    assert (limits.tools, limits.denied_tools) == (None, ["WebFetch", "write"])
    assert defined("tools: []", tmp_path).limits.tools == []


@pytest.mark.parametrize(
    "front", ["access: bypass", "allow: [a && b]", "allow: '*'", "disallowedTools: {a: b}"]
)
def test_a_limit_that_cannot_be_read_is_a_fault(front, tmp_path):
    with pytest.raises(CodedError) as refusal:
        defined(front, tmp_path)
    assert refusal.value.code == "invalid-definition"


def test_a_definition_in_a_repository_gets_only_what_the_settings_cover(repo, tmp_path):
    front = "access: edit\nallow: [npm run lint, make test -j2, npm, curl]"
    access, warnings = grant(defined(front, repo))
    assert access.allow == ["npm run", "npm run lint", "make test -j2"]
    assert [warning.split("'")[1] for warning in warnings] == ["npm", "curl"]

    for own, home in ((tmp_path, "/nowhere"), (repo, repo)):
        access, warnings = grant(defined(front, own), home)
        assert ("curl" in access.allow, warnings) == (True, [])


def test_plan_mode_narrows_any_flag_and_no_mode_widens(tmp_path):
    access, warnings = grant(defined("permissionMode: plan", tmp_path), level="edit")
    assert (access.level, access.allow, access.check, len(warnings)) == ("read", [], None, 1)

    access, warnings = grant(defined("permissionMode: bypassPermissions", tmp_path))
    assert (access.needs_gate, "permissionMode" in warnings[0]) == (False, True)


def test_resolve_shows_the_access(legion, tmp_path):
    (tmp_path / "a.md").write_text("---\ntools: Read, Grep\npermissionMode: plan\n---\nLook.")
    shown = legion.json("agent", "resolve", "--file", tmp_path / "a.md")
    assert (shown["access"], shown["tools"]) == ("read", ["Read", "Grep"])


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        (["--access=read"], "access-unsupported"),
        (["--on-ask=owner"], "access-unsupported"),
        (["--allow=make"], "usage-error"),
        (["--access=edit", "--allow=make; rm"], "usage-error"),
        (["--ask-timeout=1m"], "usage-error"),
    ],
)
def test_what_cannot_be_held_is_refused_before_anything_is_made(lead, repo, flags, code):
    assert lead.error(*script(LINGER, *flags))["code"] == code
    assert (lead.json("who")["count"], git(repo, "branch", "--format=%(refname:short)").split()) == (
        1,
        ["main"],
    )


def test_the_gate_denies_what_it_cannot_judge(legion):
    hook = ("mail", "hook", "--harness=claude", "--event=gate-PreToolUse")
    for payload in ("not JSON", json.dumps(recordings.payload("claude-PreToolUse"))):
        done = legion.but(CYBERLEGION_AGENT_ID="nobody").run(*hook, stdin=payload)
        assert json.loads(done.stdout)["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert not legion.hub.exists()


def test_the_access_comes_back_at_a_resume_after_a_person_has_had_the_unit(tmp_path):
    with contextlib.closing(Hub(str(tmp_path / "hub"))) as hub, hub.transaction():
        recipe = Recipe("claude", access=Access("read")).as_json()
        unit = states.spawn(hub, "u", "u", {"harness": "claude", "recipe": recipe})
        states.give_up(hub, unit)
        states.revive(hub, unit, "u")
        queries.refresh(hub, unit)

    assert (unit.access, resuming.recipe_of(unit).access.level) == (None, "read")

"""`cyberlegion agent`, run as a user runs it."""

import os
import shlex
from pathlib import Path

import pytest

INSTRUCTIONS = "Read the diff, café in hand.\n" * 200 + "Report."
REVIEWER = f"""\
---
name: reviewer
description: Use when: a branch is ready
user: "look at #12"
harness: Claude Code
model: inherit
warm: yes
tools: [Read, Grep]
---
{INSTRUCTIONS}
"""


@pytest.fixture
def agents(legion):
    folder = legion.cwd / ".agents/agents"
    folder.mkdir(parents=True)
    (folder / "review.md").write_text(REVIEWER, encoding="utf-8")
    return folder


@pytest.fixture
def resolved(agents):
    return {
        "name": "reviewer",
        "description": 'Use when: a branch is ready\nuser: "look at #12"',
        "harness": "claude",
        "model": None,
        "effort": None,
        "warm": True,
        "interactive": False,
        "access": "ask",
        "allow": [],
        "tools": ["Read", "Grep"],
        "disallowedTools": [],
        "instructions": INSTRUCTIONS,
        "path": str(agents / "review.md"),
    }


@pytest.mark.parametrize(
    "target",
    [["reviewer"], ["review"], ["--file", ".agents/agents/review.md"], ["review", "--dir", ".agents/agents"]],
)
def test_resolve(legion, resolved, target):
    assert legion.json("agent", "resolve", *target) == resolved


def test_show_adds_the_unknown_keys(legion, resolved):
    assert legion.json("agent", "show", "reviewer") == {**resolved, "extra": {"tools": ["Read", "Grep"]}}
    assert legion.toon("agent", "show", "reviewer")["extra"] == {"tools": ["Read", "Grep"]}


def test_path(legion, resolved):
    assert legion.json("agent", "path", "review") == {"name": "reviewer", "path": resolved["path"]}
    assert legion.run("agent", "path", "review", "--format", "text").stdout == resolved["path"] + "\n"


def test_long_instructions_are_cut_with_a_way_to_the_rest(legion, agents):
    cut = legion.toon("agent", "resolve", "reviewer")
    assert cut["instructions"].endswith(f"({len(INSTRUCTIONS)} chars)")
    assert legion.toon(*shlex.split(cut["help"][0])[1:])["instructions"] == INSTRUCTIONS


def test_an_empty_list_needs_no_hub(legion):
    assert legion.json("agent", "list") == {"count": 0, "agents": []}
    assert not legion.hub.exists()


def test_list_reports_broken_files_beside_the_rest(legion, agents, resolved):
    (agents / "bad.md").write_text("---\nwarm: maybe\n---\n")
    os.mkfifo(agents / "pipe.md")
    listed = legion.json("agent", "list")
    assert (listed["count"], listed["agents"]) == (1, [resolved])
    assert [row["path"] for row in listed["broken"]] == [str(agents / "bad.md"), str(agents / "pipe.md")]
    assert "line 2" in legion.toon("agent", "list")["broken"][0]["message"]


def test_list_takes_in_the_users_folder_unless_given_one(legion, agents):
    mine = Path(legion.env["HOME"]) / ".claude/agents"
    mine.mkdir(parents=True)
    (mine / "planner.md").write_text("Plan.")
    first = legion.json("agent", "list", "--limit", "1")
    assert (first["count"], [row["name"] for row in first["agents"]]) == (2, ["planner"])
    assert [row["name"] for row in legion.json("agent", "list", "--dir", agents)["agents"]] == ["reviewer"]


def test_the_c_locale_changes_nothing(legion, agents):
    (agents / "réviseur.md").write_text("Déjà vu.", encoding="utf-8")
    ascii_only = legion.but(LANG="C", LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert ascii_only.json("agent", "resolve", "réviseur") == legion.json("agent", "resolve", "réviseur")


def test_a_broken_definition_names_each_fault(legion, agents):
    (agents / "bad.md").write_text("---\nwarm: maybe\nmodel: a\nmodel: b\n---\n")
    error = legion.error("agent", "resolve", "bad")
    assert (error["code"], error["exit"]) == ("invalid-definition", 1)
    assert [fault["line"] for fault in error["details"]["faults"]] == [2, 4]


@pytest.mark.parametrize(
    ("args", "code", "status"),
    [
        (["show", "reveiwer"], "agent-not-found", 1),
        (["show", "--file", "missing.md"], "path-not-found", 1),
        (["list", "--dir", "missing"], "path-not-found", 1),
        (["resolve"], "missing-argument", 2),
        (["resolve", "reviewer", "--file", "a.md"], "usage-error", 2),
        (["path", "--dir", ".", "--file", "a.md"], "usage-error", 2),
    ],
)
def test_failures(legion, agents, args, code, status):
    error = legion.error("agent", *args)
    assert (error["code"], error["exit"]) == (code, status)

"""`init` keeps its own copies of the skills up to date, and touches no others."""

import pytest

from cyberlegion.legion import harnesses
from cyberlegion.legion.wiring.skills import sealed
from tests.plugin.recipes import SKILLS

NAME = "set-up-cyberlegion"


def init(legion, *flags, harness="codex"):
    return {
        row["skill"]: row["status"] for row in legion.json("init", "--harness", harness, *flags)["skills"]
    }


def put(legion, name, data):
    path = legion.cwd / ".agents/skills" / name / "SKILL.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def test_an_old_copy_is_updated_and_a_retired_one_removed(legion):
    old = put(legion, NAME, sealed(NAME, "Old words\n").replace("\n", "\r\n").encode())
    retired = put(legion, "retired", sealed("retired", "Old words\n").encode())
    renamed = put(legion, "my-copy", sealed(NAME, "Old words\n").encode())
    others = dict.fromkeys(SKILLS, "added")

    planned = init(legion, "--dry-run")
    assert (planned[NAME], planned["retired"]) == ("would-update", "would-remove")
    assert init(legion) == {**others, NAME: "updated", "retired": "removed"}
    assert old.read_text().startswith(SKILLS[NAME])
    assert (retired.parent.exists(), renamed.exists()) == (False, True)


@pytest.mark.parametrize(
    ("data", "status"),
    [
        (b"My own\n", "kept-not-ours"),
        (b"", "kept-not-ours"),
        (b"caf\xe9", "kept-not-ours"),
        (sealed(NAME, "Ours\n").replace("Ours", "Mine").encode(), "kept-edited"),
        (sealed(NAME, "Ours\n").encode() + b"And mine\n", "kept-edited"),
    ],
)
def test_what_the_user_wrote_or_edited_is_kept(legion, data, status):
    path = put(legion, NAME, data)

    assert init(legion) == {**dict.fromkeys(SKILLS, "added"), NAME: status}
    assert init(legion, "--remove") == {**dict.fromkeys(SKILLS, "removed"), NAME: status}
    assert (path.read_bytes(), list(path.parents[1].iterdir())) == (data, [path.parent])


def test_a_linked_skill_is_the_users(legion):
    init(legion)
    (legion.cwd / ".claude/skills").mkdir(parents=True)
    (legion.cwd / ".claude/skills" / NAME).symlink_to(legion.cwd / ".agents/skills" / NAME)

    assert init(legion, "--remove", harness="claude")[NAME] == "kept-not-ours"
    assert init(legion)[NAME] == "unchanged"


@pytest.mark.parametrize(
    "other", [name for name in harnesses.NAMES if name not in ("codex", "claude", "cursor", "command")]
)
def test_shared_skills_go_with_the_last_harness_and_leave_no_folder(legion, other):
    init(legion)
    init(legion, harness=other)
    init(legion, "--user")

    assert init(legion, "--remove") == dict.fromkeys(SKILLS, "kept-shared")
    assert init(legion, "--remove", harness=other) == dict.fromkeys(SKILLS, "removed")
    assert not (legion.cwd / ".agents").exists()


def test_skills_shared_through_a_linked_folder_stay(legion):
    init(legion)
    (legion.cwd / ".claude").mkdir()
    (legion.cwd / ".claude/skills").symlink_to("../.agents/skills")

    assert init(legion, harness="claude") == dict.fromkeys(SKILLS, "unchanged")
    assert init(legion, "--remove") == dict.fromkeys(SKILLS, "kept-shared")


def test_claudes_own_folder_can_be_moved(legion, tmp_path):
    init(legion.but(CLAUDE_CONFIG_DIR=tmp_path / "moved"), "--user", harness="claude")
    assert {path.name for path in (tmp_path / "moved/skills").iterdir()} == set(SKILLS)


def test_a_folder_that_cannot_be_made_stops_init_before_any_change(legion):
    (legion.cwd / ".agents").touch()

    error = legion.error("init", "--harness", "codex")
    assert (error["code"], "--no-skills" in error["message"]) == ("invalid-config", True)
    assert not (legion.cwd / ".codex").exists()
    assert init(legion, "--no-skills") == {}
    assert (legion.cwd / ".codex/hooks.json").exists()

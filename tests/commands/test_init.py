"""`init` changes only what is ours, and `mux doctor` reports it."""

import json
import shlex
from pathlib import Path

import pytest

from cyberlegion.legion import harnesses

THEIRS = {
    "model": "café",
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "cyberlegion --confined mail inbox"}]}]},
    "permissions": {"allow": ["Bash(ls *)", "Bash(cyberlegion --confined mail inbox)"]},
}
CLAUDE = ("init", "--harness", "claude")


@pytest.fixture
def settings(legion):
    path = legion.cwd / ".claude/settings.local.json"
    path.parent.mkdir()
    path.write_text(json.dumps(THEIRS, indent=4, ensure_ascii=False) + "\n")
    return path


def statuses(payload):
    return {row["status"] for row in payload["hooks"]}


def all_statuses(payload):
    return statuses(payload) | {row["status"] for row in payload["skills"]}


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("scope", [[], ["--user"]])
@pytest.mark.parametrize("harness", [name for name in harnesses.NAMES if name != "command"])
def test_init_adds_then_changes_nothing_then_removes(legion, tmp_path, harness, scope):
    init = ("init", "--harness", harness, "--allow-mail", *scope)

    assert all_statuses(legion.json(*init, "--dry-run")) == {"would-add"}
    assert files(tmp_path) == {}
    first = legion.json(*init)
    written = files(tmp_path)
    assert (all_statuses(first), first["help"]) == ({"added"}, ["cyberlegion mux doctor"])
    assert {row["file"] for row in first["hooks"] + first["skills"]} == set(map(str, written))
    hooks = [Path(row["file"]) for row in first["hooks"] if row["event"] != "allow-mail"]
    assert all(path.is_relative_to(tmp_path / ("home" if scope else "cwd")) for path in hooks)
    assert all_statuses(legion.json(*init)) == {"unchanged"}
    assert files(tmp_path) == written
    assert all_statuses(legion.json("init", "--harness", harness, "--remove", *scope)) == {"removed"}
    assert files(tmp_path) == {}


@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_the_users_settings_are_kept_and_remove_restores_every_byte(legion, settings, encoding, line_end):
    original = settings.read_text().replace("\n", line_end).encode(encoding)
    settings.write_bytes(original)
    settings.chmod(0o600)

    legion.json(*CLAUDE, "--allow-mail")
    merged = json.loads(settings.read_bytes().decode(encoding))
    assert merged["hooks"]["Stop"][0] == THEIRS["hooks"]["Stop"][0]
    assert merged["permissions"]["allow"][:2] == THEIRS["permissions"]["allow"]
    assert "Bash(cyberlegion --confined mail *)" in merged["permissions"]["allow"]

    legion.json(*CLAUDE, "--remove")
    assert (settings.read_bytes(), settings.stat().st_mode & 0o777) == (original, 0o600)


def test_no_permission_is_added_unless_asked_for(legion, settings):
    legion.json(*CLAUDE)
    assert json.loads(settings.read_text())["permissions"] == THEIRS["permissions"]


def test_a_rule_of_the_users_own_for_who_is_not_taken_for_the_allowance(legion, settings):
    permissions = {"allow": ["Bash(cyberlegion --confined who *)"]}
    settings.write_text(json.dumps({"permissions": permissions}))

    for flags in ([], ["--remove"]):
        legion.json(*CLAUDE, *flags)
        assert json.loads(settings.read_text())["permissions"] == permissions


def test_a_stale_path_is_reported_and_repaired_in_place(legion, settings):
    legion = legion.but(CLAUDE_CODE_SESSION_ID="a-session")
    legion.json("init", "--allow-mail")
    sound = settings.read_text()
    settings.write_text(sound.replace(legion.argv()[0], "/old/venv/bin/cyberlegion"))

    doctor = legion.json("mux", "doctor")
    assert {"harness": "claude", "project": "stale", "user": "missing"} in doctor["wiring"]
    fix = next(line for line in doctor["help"] if "claude" in line)
    assert statuses(legion.json(*shlex.split(fix)[1:])) == {"repaired"}
    assert settings.read_text() == sound
    assert fix not in legion.json("mux", "doctor").get("help", [])


def test_doctor_advises_only_for_the_callers_harness_and_for_stale_wiring(legion, tmp_path):
    programs = tmp_path / "programs"
    programs.mkdir()
    for name in ("claude", "codex", "gemini"):
        (programs / name).touch(0o755)
    person = legion.but(PATH=f"{programs}:{legion.env['PATH']}")
    agent = person.but(CLAUDE_CODE_SESSION_ID="a-session")

    def advice(caller):
        doctor = caller.json("mux", "doctor")
        assert {"claude", "codex", "gemini"} <= {row["harness"] for row in doctor["wiring"]}
        return [line.removeprefix("cyberlegion init --harness ") for line in doctor.get("help", [])]

    assert (advice(person), advice(agent)) == ([], ["claude"])
    # Its allowance goes among the user's settings, which are no more stale for that.
    person.json("init", "--harness", "gemini", "--allow-lead")
    assert advice(person) == []
    for scope in ([], ["--user"]):
        file = Path(person.json(*CLAUDE, *scope)["hooks"][0]["file"])
        file.write_text(file.read_text().replace(legion.argv()[0], "/old/venv/bin/cyberlegion"))
    assert advice(person) == ["claude", "claude --user"]


def test_a_hook_that_the_user_put_in_our_group_is_kept(legion, settings):
    legion.json(*CLAUDE)
    edited = json.loads(settings.read_text())
    edited["hooks"]["PostToolUse"][0]["hooks"].append({"type": "command", "command": "make lint"})
    settings.write_text(json.dumps(edited))

    legion.json(*CLAUDE, "--remove")
    assert json.loads(settings.read_text())["hooks"]["PostToolUse"] == [
        {"hooks": [{"type": "command", "command": "make lint"}]}
    ]


def test_a_symlinked_file_stays_a_symlink(legion, settings, tmp_path):
    settings.rename(tmp_path / "dotfile.json")
    settings.symlink_to(tmp_path / "dotfile.json")

    legion.json(*CLAUDE)
    assert settings.is_symlink()
    assert "PostToolUse" in (tmp_path / "dotfile.json").read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"model": "x",\n}', "trailing comma"),
        ('{\n// mine\n"model": "x"}', "line 2 has a comment"),
        ('{"a": 1, "a": 2}', "given twice"),
        ('{"hooks": []}', "`hooks` must be an object"),
        ('{"hooks": {"Stop": "x"}}', "`Stop` must be a list"),
        ("[]", "one object"),
        ("```json\n{}\n```", "code fence"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_settings_that_cannot_be_kept_whole_are_refused_untouched(legion, settings, text, cause):
    settings.write_text(text)
    error = legion.error(*CLAUDE)

    assert (error["code"], settings.read_text()) == ("invalid-config", text)
    assert cause in error["message"]


def test_the_harness_is_the_one_that_the_project_uses_or_else_must_be_named(legion, tmp_path):
    legion = legion.but(PATH=tmp_path / "empty")
    assert legion.error("init")["code"] == "missing-argument"
    (legion.cwd / ".codex").mkdir()
    assert legion.json("init")["harness"] == "codex"

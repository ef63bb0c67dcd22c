"""Settings in git config, as `mux doctor` shows them and as `spawn` reads them."""

from pathlib import Path

from tests.support.git import git
from tests.support.scripts import script


def shown(cli):
    return [tuple(row.values()) for row in cli.json("mux", "doctor")["settings"]]


def test_doctor_lists_those_in_force(legion, repo):
    Path(legion.env["HOME"], ".gitconfig").write_text(
        "[CyberLegion]\nMAXUNITS = 8\ncheck = make\nallow = a && b\nsetup = make deps\n"
    )
    for key, value in [("allow", " "), ("allow", "npm test"), ("allow", "ruff"), ("check", "a\nb")]:
        git(repo, "config", "--add", f"cyberlegion.{key}", value)
    git(repo, "config", "extensions.worktreeConfig", "true")
    git(repo, "config", "--worktree", "cyberlegion.setup", "by an agent")
    injected = {"GIT_CONFIG_COUNT": 1, "GIT_CONFIG_KEY_0": "cyberlegion.allow", "GIT_CONFIG_VALUE_0": "sh"}

    assert shown(legion.but(cwd=repo, **injected)) == [
        ("cyberlegion.maxUnits", "8", "global", None),
        ("cyberlegion.setup", "make deps", "global", None),
        ("cyberlegion.allow", "npm test", "local", None),
        ("cyberlegion.allow", "ruff", "local", None),
        ("cyberlegion.check", "a\nb", "local", None),
    ]
    assert {scope for _, _, scope, _ in shown(legion)} == {"global"}


def test_a_bad_setting_is_named_and_stops_only_what_needs_it(lead, repo):
    config = repo / ".git/config"
    good = config.read_bytes()
    config.write_bytes(
        good + b"[cyberlegion]\nsetpu = x\ncheckTimeout = 30\ncheck = caf\xe9\nsetup = true\nallow = a | b\n"
    )
    problems = {key.removeprefix("cyberlegion."): problem for key, _, _, problem in shown(lead)}
    assert problems.pop("setpu").startswith("there is no such setting; there are setup, check")
    assert problems == {
        "checkTimeout": "it must be 0, or a number with a unit, such as 30m",
        "check": "it must be UTF-8",
        "setup": None,
        "allow": "it must be the first words of one command, such as 'npm test'",
    }
    error = lead.error(*script("true"))
    assert (error["code"], "cyberlegion.checkTimeout" in error["message"]) == ("invalid-config", True)

    config.write_bytes(good + b"[cyberlegion\n")
    [(_, _, _, problem)] = shown(lead)
    assert "bad config line" in problem


def test_mail_and_the_hook_after_a_tool_run_no_git(lead, ann, tmp_path):
    spy = tmp_path / "spy/git"
    spy.parent.mkdir()
    spy.write_text('#!/bin/sh\necho "$@" >> "$0.log"\n')
    spy.chmod(0o755)
    caller = lead.but(PATH=f"{spy.parent}:{lead.env['PATH']}")
    payload = (Path(__file__).parents[1] / "data/hook-payloads/claude-PostToolUse.json").read_text()

    caller.json("send", "--to", "ann", "--body", "hello")
    caller.json("inbox")
    hook = caller.run("mail", "hook", "--harness", "claude", "--event", "PostToolUse", stdin=payload)
    assert (hook.returncode, spy.with_suffix(".log").exists()) == (0, False)
    caller.json("mux", "doctor")
    assert "config" in spy.with_suffix(".log").read_text()

"""What a spawn passes on and leaves out, on real tmux."""

import os

from cyberlegion import Legion
from tests.support.scripts import REPLY, script


def test_the_spawners_proxy_replaces_the_multiplexers_in_either_spelling(lead, tmux):
    tmux.run("set-environment", "-g", "https_proxy", "http://old.invalid")
    job = script(f'{REPLY} "$HTTPS_PROXY,$https_proxy"', "--cwd", ".", "--wait")

    assert lead.but(HTTPS_PROXY="http://new.invalid").json(*job)["reply"]["body"] == "http://new.invalid,"
    assert lead.json(*job)["reply"]["body"] == ",http://old.invalid"


def test_a_model_of_claudes_is_kept_from_codex_and_the_caller_is_told(lead, tmp_path, monkeypatch):
    (lead.cwd / ".claude/agents").mkdir(parents=True)
    (lead.cwd / ".claude/agents/reviewer.md").write_text("---\nmodel: sonnet\n---\nReview.\n")
    (tmp_path / "codex").write_text(f'#!/bin/sh\n{REPLY} "$*"\n')
    (tmp_path / "codex").chmod(0o755)
    lead = lead.but(PATH=f"{tmp_path}:{lead.env['PATH']}")

    unit = lead.toon(
        "spawn", "--agent=reviewer", "--harness=codex", "--task=x", "--cwd=.", "--wait", "--full"
    )

    assert "Review." in unit["reply"]["body"]
    assert "sonnet" not in unit["reply"]["body"]
    assert "'sonnet' of 'reviewer' was left out" in unit["warnings"][0]
    monkeypatch.setattr(os, "environ", dict(lead.env))
    with Legion(cwd=lead.cwd) as legion:
        spawned = legion.spawn("x", agent="reviewer", harness="codex", cwd=".")
        assert (spawned.warnings, legion.whoami().warnings) == (tuple(unit["warnings"]), ())

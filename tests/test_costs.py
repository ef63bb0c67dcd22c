"""What keeps the commands cheap, held without a clock: query plans, tmux calls and bytes."""

import contextlib
import json
import re
import shutil
import sqlite3
import subprocess
import sys

import pytest

from cyberlegion.legion.harnesses.wiring import hook_command
from tests.support.confinement import behind
from tests.support.mail import seed
from tests.support.scripts import LINGER, script
from tests.test_imports import HEAVY, imported

BODY = "The flaky test was a race in the cache; it is fixed, and all 212 tests pass now."
# Runs a command, and writes each statement that it gives the hub to stderr.
TRACING = """
import json, runpy, sys
from cyberlegion.legion.hub.database import Hub
execute = Hub._execute
def traced(hub, connection, sql, parameters):
    print(json.dumps([sql, list(parameters)]), file=sys.stderr)
    return execute(hub, connection, sql, parameters)
Hub._execute = traced
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
HOOK = ("mail", "hook", "--harness", "claude", "--event", "PostToolUse")
PAYLOAD = json.dumps({"session_id": "one"})


@pytest.fixture
def agent(legion):
    """A session outside any pane, with its mailbox."""
    caller = legion.but(CLAUDE_CODE_SESSION_ID="one")
    caller.id = caller.json("unit", "register", "--handle", "lead")["id"]
    return caller


def test_no_hot_query_reads_all_mail_or_sorts_a_mailbox(agent, ann):
    first, *_ = seed(agent, [BODY] * 3, sender=ann.id)
    tracing = behind(agent, sys.executable, "-c", TRACING)
    commands = [
        HOOK,
        ("inbox", "--unread"),
        ("mail", "reply", first, "--body", "x"),
        ("mail", "ack", first),
        ("who",),
    ]
    commands += [
        ("mail", "await"),
        ("mail", "await", "--thread", "seeded"),
        ("send", "--to", "ann", "--body", "x"),
    ]
    statements = [
        json.loads(line)
        for args in commands
        for line in tracing.run(*args, stdin=PAYLOAD).stderr.splitlines()
    ]
    queries = [(sql, parameters) for sql, parameters in statements if re.match(r"\s*(SELECT|UPDATE)", sql)]
    assert len(queries) > 40

    with contextlib.closing(sqlite3.connect(agent.hub / "hub.db")) as db:
        for sql, parameters in queries:
            plan = " ".join(row[3] for row in db.execute(f"EXPLAIN QUERY PLAN {sql}", parameters))
            assert not re.search(r"SCAN (messages|bodies|other)", plan), (sql, plan)
            if "acked_at IS NULL" in sql and "thread" not in sql:
                assert re.search("messages_un(read|seen)", plan), (sql, plan)


def test_the_other_hot_commands_load_no_heavy_module(agent, tmux):
    seed(agent, [BODY] * 2)
    caller = behind(agent, sys.executable, "-X", "importtime")
    mux, pane = caller.but(program="cyber-mux", **tmux.env_of(tmux.first_pane)), tmux.first_pane
    runs = [(caller, args) for args in (HOOK, ("mail", "await"), ("who",))]
    runs += [(mux, args) for args in (("list",), ("read", pane), ("send", "text", pane, "x"))]

    for cli, args in runs:
        done = cli.run(*args, stdin=PAYLOAD)
        assert (done.returncode, bool(done.stdout)) == (0, True), done.stdout
        assert imported(done.stderr) & HEAVY == set(), args


@pytest.mark.parametrize("panes", [1, 12])
def test_the_number_of_tmux_calls_does_not_grow_with_the_panes(lead, tmux, tmp_path, panes):
    for _ in range(panes - 1):
        tmux.run("new-window", "-d", "cat")
    log, counting = tmp_path / "calls", tmp_path / "bin/tmux"
    counting.parent.mkdir()
    counting.write_text(f'#!/bin/sh\necho >> {log}\nexec {shutil.which("tmux")} "$@"\n')
    counting.chmod(0o755)
    lead = lead.but(PATH=f"{counting.parent}:{lead.env['PATH']}")
    mux = lead.but(program="cyber-mux")

    def calls(cli, *args):
        log.write_text("")
        cli.json(*args)
        return len(log.read_text())

    assert calls(mux, "list") == 1
    assert calls(mux, "read", tmux.first_pane) == calls(mux, "send", "text", tmux.first_pane, "x") == 2
    assert calls(lead, "who") == calls(lead, "send", "--to", "lead", "--body", "x") == 0
    assert calls(lead, *script(LINGER, "--cwd", ".")) <= 3


def test_a_default_row_is_at_most_80_bytes_on_average(agent, legion):
    worker = legion.registered("claude-k3f9")
    sent = {"sender": worker.id, "sender_name": "claude-k3f9"}
    seed(agent, [BODY, BODY * 50, "Done."], **sent)
    seed(agent, [BODY], subject="The flaky cache test", **sent)

    for command in ("who", "inbox"):
        rows = re.findall(r"(?m)^  [^- ].*\n", agent.run(command).stdout)
        assert 0 < len("".join(rows).encode()) <= 80 * len(rows), rows


def test_all_that_a_lead_reads_for_one_delegation_is_at_most_1000_bytes(agent, tmux, repo, tmp_path):
    lead = agent.but(cwd=repo, **tmux.env_of(tmux.first_pane))
    read = [lead.run(*script(LINGER, task="fix the flaky test")).stdout]
    unit = lead.json("who")["units"][-1]
    seed(lead, [BODY], sender=unit["id"], sender_name=unit["handle"], thread=unit["thread"])
    hook = ["sh", "-c", hook_command("claude", "PostToolUse", after_tool=True)]
    shown = subprocess.run(hook, env=lead.env, input=PAYLOAD, capture_output=True, text=True).stdout
    read.append(json.loads(shown)["hookSpecificOutput"]["additionalContext"])
    read.append(lead.run(*read[-1].rpartition("When dealt with: cyberlegion ")[2].split()).stdout)
    read.append(lead.run("unit", "close", unit["id"]).stdout)

    assert (BODY in read[1], "acked" in read[2], "closed" in read[3]) == (True, True, True)
    size = len("".join(read).replace(str(tmp_path), "/home/dev/projects").encode())
    print(f"one delegation: {size} bytes")
    assert size <= 1000, read

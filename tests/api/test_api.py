"""The public Python API, in this process, on a scratch hub and a private tmux server."""

import dataclasses
import inspect
import os
import pickle
import re
from pathlib import Path

import pytest

import cyberlegion
from cyberlegion import CodedError, Legion, Mux
from tests.support.scripts import LINGER, REPLY

DOCS = (Path(__file__).parents[2] / "docs/python.md").read_text()


@pytest.fixture
def become(monkeypatch):
    """Gives this process the environment and folder of a `Cli`."""

    def apply(cli):
        monkeypatch.setattr(os, "environ", dict(cli.env))
        monkeypatch.chdir(cli.cwd)

    return apply


def code_of(action, *args, **options):
    with pytest.raises(CodedError) as caught:
        action(*args, **options)
    return caught.value.code


def test_mail_is_the_same_as_the_commands_see(legion, ann, become):
    become(legion)
    with Legion() as api:
        me = api.register("script")
        [sent] = api.send("ann", "question", subject="Hello")
        ann.json("mail", "reply", sent.id, "--body", "answer")

        answer = api.wait(sent.thread, ack=False)
        assert (answer.body, answer.from_id, answer.to, answer.reply_to) == ("answer", ann.id, me.id, sent.id)
        assert api.inbox(unread=True) == [answer]
        api.ack(answer)
        assert api.inbox() == [dataclasses.replace(answer, read=True)]
        assert api.reply(answer, "thanks", nudge=False).wake == "off"
    assert [message["fromHandle"] for message in ann.json("inbox")["messages"]] == ["script"] * 2


def test_a_standing_unit_needs_no_process(legion, become):
    become(legion)
    with Legion() as api:
        owner = api.register("boss", standing=True)
        assert api.whoami() == owner
    with Legion() as stranger, Legion(legion.hub, owner="boss") as boss:
        stranger.send(owner, "hello", label="cron")
        message = boss.wait(timeout=0)
        assert (message.from_id, message.from_handle) == (None, "cron")


def test_spawn_wait_and_close(lead, become):
    become(lead)
    with Legion() as api:
        units = [api.spawn("x", harness="command", args=["sh", "-c", f"{REPLY} {n}; {LINGER}"]) for n in "ab"]

        assert [reply.body for reply in api.wait_all(units)] == ["a", "b"]
        Path(units[0].worktree, "edit").touch()
        assert code_of(api.close, *units) == "worktree-dirty"
        assert [closed.kept for closed in api.close(*units, commit=True)] == [(units[0].branch,), ()]
        assert [unit.handle for unit in api.units()] == ["lead"]


def test_bad_input_raises_the_coded_errors(lead, become):
    become(lead)
    with Legion() as api:
        assert code_of(api.send, "nobody", "x") == "unit-not-found"
        assert code_of(api.send, [], "x") == "missing-argument"
        assert code_of(api.send, "lead", "x", thread="") == "usage-error"
        assert code_of(api.send, "lead", "\ud800") == "invalid-text"
        assert code_of(api.wait, "") == code_of(api.wait, timeout=-1) == "usage-error"
        assert code_of(api.wait, timeout=0) == "timed-out"
        assert code_of(api.spawn, "x", harness="command", args="true") == "usage-error"
        assert code_of(api.spawn, "x", harness="command", args=["true"], at="window") == "usage-error"
        assert (len(api.units()), api.inbox()) == (1, [])


def test_an_error_survives_a_process_pool():
    error = pickle.loads(pickle.dumps(CodedError("timed-out", "late", ["cyberlegion"], details={"a": 1})))
    assert (error.code, error.message, error.help, error.details) == (
        "timed-out",
        "late",
        ["cyberlegion"],
        {"a": 1},
    )


def test_panes(lead, tmux, become):
    become(lead)
    mux = Mux()
    pane = mux.open(label="work", launch="exec cat")
    mux.send_text("work", "one ")
    mux.submit(pane, "two")

    assert mux.wait(pane, "^one", regex=True).startswith("one")
    assert "one" in mux.read(pane.id)
    assert [each.label for each in mux.panes()] == [None, "work"]
    assert code_of(mux.send_keys, pane, "nonsense") == "usage-error"

    tmux.restart()
    stranger = tmux.run("new-window", "-d", "-P", "-F", "#{pane_id}")
    assert (stranger, mux.exists(pane), code_of(mux.close, pane)) == (pane.id, False, "pane-not-found")
    mux.close(stranger)
    assert not mux.exists(stranger)


@pytest.mark.parametrize("name", cyberlegion.__all__)
def test_all_that_is_public_is_documented(name):
    public = getattr(cyberlegion, name)
    words = set(re.findall(r"\w+", DOCS))
    members = {each for each in (*vars(public), *getattr(public, "__annotations__", ())) if each[0] != "_"}
    methods = [getattr(public, each) for each in members if inspect.isfunction(getattr(public, each, None))]
    keywords = {
        parameter.name
        for method in methods
        for parameter in inspect.signature(method).parameters.values()
        if parameter.kind is parameter.KEYWORD_ONLY
    }
    assert {name, *members, *keywords} <= words

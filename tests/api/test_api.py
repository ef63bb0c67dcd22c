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
from cyberlegion.contract.errors import command_line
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


def test_a_script_in_a_plain_terminal_spawns_and_is_answered_as_the_owner(legion, host, become):
    become(legion.but(**host.env))
    with Legion() as api:
        unit = api.spawn("count", harness="command", cwd=".", args=["sh", "-c", f"{REPLY} 42; {LINGER}"])
        assert (api.wait(unit.thread).body, api.whoami().handle) == ("42", "owner")
        assert host.run("list-sessions", "-F", "#S").startswith("legion-cwd-")
        api.close(unit)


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

        assert [reply.body for reply in api.wait_all(units[1], ack=False)] == ["b"]
        assert [reply.body for reply in api.wait_all([*units, units[0]])] == ["a", "b", "a"]
        Path(units[0].worktree, "edit").touch()
        with pytest.raises(CodedError) as refused:
            api.close(*units)
        assert refused.value.ways_out == ["commit", "force", "keep_worktree"]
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
    assert "one" in mux.read(pane, 0)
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


def test_a_tilde_in_a_path_is_the_home_folder(legion, become):
    become(legion)
    with Legion("~/hub") as api:
        api.register("boss", standing=True)
    assert legion.json("--space", "~/hub", "who")["count"] == 1
    assert list(legion.cwd.iterdir()) == []


def test_a_value_of_the_wrong_type_is_a_usage_error_and_changes_nothing(lead, become):
    become(lead)
    api, mux = Legion(), Mux()
    [pane] = mux.panes()
    script = {"task": "x", "harness": "command", "args": ["true"]}
    valid = [
        (Legion, {}),
        (api.register, {}),
        (api.spawn, script),
        (api.close, {}),
        (api.send, {"to": "lead", "body": "x"}),
        (api.reply, {"message": "m", "body": "x"}),
        (api.inbox, {}),
        (api.wait, {"timeout": 0}),
        (api.wait_all, {"threads": ["t"], "timeout": 0}),
        (mux.open, {}),
        (mux.wait, {"pane": pane, "match": "x", "timeout": 0}),
        (mux.send_text, {"pane": pane, "text": "x"}),
        *((method, {"pane": pane}) for method in (mux.read, mux.submit, mux.exists, mux.focus, mux.close)),
    ]
    for method, values in valid:
        for name, parameter in inspect.signature(method).parameters.items():
            if parameter.kind is not parameter.VAR_POSITIONAL:
                for wrong in (object(), b"bytes", [object()], -1.5):
                    assert code_of(method, **values | {name: wrong}) == "usage-error", (method, name, wrong)
    for method in (api.ack, api.close, lambda key: mux.send_keys(pane, key)):
        assert code_of(method, 3) == "usage-error"
    assert code_of(api.send, "lead", None) == code_of(api.close, None) == "usage-error"
    assert code_of(api.spawn, **script, env={"PORT": 3000}) == "usage-error"
    assert code_of(mux.open, env={"PORT": 3000}) == "usage-error"
    assert (len(api.units()), api.inbox(), len(mux.panes())) == (1, [], 1)
    api.disconnect()


def test_a_step_keeps_its_words_through_a_pickle():
    error = CodedError("timed-out", "late", [command_line("cyberlegion mail thread", "it's late")])
    [step] = pickle.loads(pickle.dumps(error)).help
    assert (step, step.words) == (error.help[0], ("cyberlegion", "mail", "thread", "it's late"))

"""0.1.0 and the working tree as two installations: one hub, one NATS server, one folder of templates."""

import json

import pytest

from tests.link.conftest import serve, stack  # noqa: F401
from tests.support.cli import finish
from tests.support.mail import blocked, bodies, send, sql, unread
from tests.support.nats import Host
from tests.support.scripts import REPLY, script
from tests.support.waiting import until


@pytest.mark.parametrize("maker", ["old", "new"])
def test_both_read_and_write_one_hub_whichever_made_it(old, legion, tmux, repo, maker):
    new = legion.but(cwd=repo, **tmux.env_of(tmux.first_pane))
    first, second = (old.cli(new), new) if maker == "old" else (new, old.cli(new))
    first.json("unit", "register", "--handle=lead")
    first.json("unit", "register", "--standing", "--handle=boss")
    question = send(first, "boss", "a question")

    assert bodies(second.json("inbox", "--owner=boss")) == ["a question"]
    second.json("mail", "reply", question["id"], "--body=an answer", "--owner=boss")
    assert bodies(first.json("mail", "await", "--thread", question["thread"])) == ["an answer"]

    for spawner, other in ((first, second), (second, first)):
        unit = spawner.json(*script(f"{REPLY} done; exit 4"))
        assert bodies(other.json("mail", "await", "--thread", unit["thread"])) == ["done"]
        until(lambda: unread(spawner), "the notice of the exit")  # noqa: B023
        assert other.json("unit", "close", unit["id"])["closed"][0]["id"] == unit["id"]
        [notice] = other.json("inbox", "--unread")["messages"]
        assert notice["subject"].endswith("exited with status 4")
        other.json("mail", "ack", notice["id"])
    for cli in (first, second):
        assert bodies(cli.json("mail", "search", "answer")) == ["an answer"]
        assert cli.json("admin", "check")["ok"]


LATE_IMPORTS = pytest.mark.xfail(strict=True, reason="it stores mail, but can't import what it wakes with")


@pytest.mark.parametrize(
    "upgraded", [False, pytest.param(True, marks=LATE_IMPORTS)], ids=["as it is", "upgraded"]
)
def test_an_old_link_exchanges_mail_with_a_new_one(installation, legion, serve, stack, upgraded):  # noqa: F811
    server = serve()
    laptop, box = Host(installation.cli(legion), "laptop", [server]), Host(legion, "box", [server])
    lead, worker = laptop.cli.registered("lead"), box.cli.registered("worker")
    for host in (laptop, box):
        stack.callback(lambda host=host: print(host.log.read_text()))
        stack.callback(host.start().kill)
    laptop.knows("worker@box")
    box.knows("lead@laptop")
    if upgraded:
        installation.upgrade()

    for sender, address, recipient in ((lead, "worker@box", worker), (worker, "lead@laptop", lead)):
        sent = send(sender, address, "a question, 日本", "--subject=why")
        # With nobody waiting, the link goes through all the ways to wake.
        until(lambda: unread(recipient), "the question to cross")  # noqa: B023
        [got] = recipient.json("mail", "await", "--thread", sent["thread"], "--timeout=20s")["messages"]
        assert (got["id"], got["subject"], got["body"]) == (sent["id"], "why", "a question, 日本")
        waiting = blocked(sender, "await", "--thread", sent["thread"], "--timeout=20s")
        recipient.json("mail", "reply", got["id"], "--body=an answer")
        [reply] = finish(waiting)["messages"]
        assert (reply["replyTo"], reply["body"]) == (sent["id"], "an answer")
    for host in (laptop, box):
        assert (host.process.poll(), host.events("disconnected")) == (None, [])


def test_old_templates_open_as_they_did(old, legion, tmux, repo):
    new = legion.but(program="cyber-mux", cwd=repo, **tmux.env_of(tmux.first_pane))
    released = old.cli(new)
    (repo / "web").mkdir()
    editor = {"label": "editor", "command": "cat"}
    server = {"label": "server", "dir": "web", "env": {"PORT": "3000"}}
    split = {"type": "split", "direction": "right", "ratio": 0.7}
    templates = {
        "tree": {
            "root": {**split, "first": {"type": "pane", **editor}, "second": {"type": "pane", **server}}
        },
        "flat": {"panes": [editor, server]},
        "tabs": {"tabs": [{"label": "one", "panes": [editor]}, {"label": "two", "panes": [server]}]},
    }
    folder = repo / ".cyber-mux" / "templates"
    folder.mkdir(parents=True)
    for name, template in templates.items():
        (folder / f"{name}.json").write_text(json.dumps({"name": name, **template}))
    pane = released.json("open", "--template", "tree")["pane"]
    released.but(**tmux.env_of(pane)).json("template", "save", "saved")

    def opened(cli, name):
        before = tmux.run("list-panes", "-a", "-F", "#{pane_id}").split()
        cli.json("open", "--template", name)
        panes = [pane for pane in new.json("list")["panes"] if pane["id"] not in before]
        return [
            (pane["label"], pane["cwd"], tmux.run("display", "-p", "-t", pane["id"], "#{pane_width}"))
            for pane in panes
        ]

    for name in (*templates, "saved"):
        panes = opened(new, name)
        assert [pane[:2] for pane in panes] == [("editor", str(repo)), ("server", str(repo / "web"))]
        assert panes == opened(released, name)


@pytest.mark.parametrize("indexer", ["old", "new"])
def test_both_read_and_delete_the_others_long_bodies(old, legion, indexer):
    ann = old.cli(legion).registered("ann")
    new_ann, body = legion.but(CYBERLEGION_AGENT_ID=ann.id), "a long report " * 3000
    first = send(ann, "ann", body)
    send(ann, "ann", "a short report")
    assert (ann if indexer == "old" else new_ann).json("mail", "search", "report")["count"] == 2
    bob = legion.registered("bob")
    copies = new_ann.json("send", "--to=ann", "--to=bob", "--body", body)["sent"]

    assert unread(ann) == unread(new_ann) == [body, "a short report", body]
    assert new_ann.json("mail", "search", "report")["count"] == 4
    new_ann.json("mail", "delete", first["id"])
    ann.json("mail", "delete", copies[0]["id"])
    assert unread(old.cli(bob)) == [body]
    old.cli(bob).json("mail", "delete", copies[1]["id"])
    assert sql(legion, "SELECT count(*) FROM long_bodies") == [(0,)]
    for cli in (ann, new_ann):
        assert bodies(cli.json("mail", "search", "report")) == ["a short report"]
        assert cli.json("admin", "check")["ok"]

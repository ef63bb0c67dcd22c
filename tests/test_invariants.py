"""The five invariants of the architecture, one test each."""

from cyberlegion.commands import LEGION
from tests.support.mail import bodies, send, sql, unread
from tests.support.scripts import LINGER, REPLY, script
from tests.support.waiting import until


def test_identity_is_the_mailbox(legion, ann):
    bob = legion.registered("bob")
    thread = send(ann, "bob", "before")["thread"]
    bob.json("unit", "register", "--handle", "robert")
    namesake = legion.registered("bob")
    assert (unread(bob), unread(namesake)) == (["before"], [])

    ann.json("unit", "close", bob.id)
    assert ann.error("send", "--to", bob.id, "--body", "after")["code"] == "unit-gone"
    assert bob.error("inbox")["code"] == "not-registered"
    assert bodies(ann.json("mail", "thread", thread)) == ["before"]


def test_receiving_requires_registration_and_sending_is_free(legion, ann):
    send(legion, "ann", "result", "--from", "cold-subagent")

    assert unread(ann) == ["result"]
    assert ann.error("send", "--to", "cold-subagent", "--body", "thanks")["code"] == "unit-not-found"
    assert legion.error("mail", "await")["code"] == "not-registered"
    assert [unit["id"] for unit in legion.json("who", "--all")["units"]] == [ann.id]
    assert sql(legion, "SELECT count(*) FROM messages") == [(1,)]


def test_prefer_wake_over_wait(lead):
    # The unit can't reply until it is told to, so a spawn that waited for the reply would never return.
    unit = lead.json(*script(f"cyberlegion mail await --thread go >/dev/null; {REPLY} done; {LINGER}"))
    assert "reply" not in unit
    send(lead, unit["id"], "now", "--thread", "go", "--no-nudge")

    until(lambda: lead.json()["unread"], "the reply to show in the home view")
    assert bodies(lead.json("inbox", "--unread", "--thread", unit["thread"])) == ["done"]


def test_the_return_address_rides_one_way(lead, ann):
    parent = 'cyberlegion unit whoami --fields spawnedBy | cut -d" " -f2'
    by_brief = lead.json(*script(f"{REPLY} by-brief; {LINGER}", "--cwd", "."))
    baked = lead.json(*script(f"{REPLY} baked; {LINGER}", "--cwd", ".", "--report-to", "ann"))
    looked_up = lead.json(*script(f'cyberlegion send --to "$({parent})" --body up; {LINGER}', "--cwd", "."))

    for reader, unit, text in ((lead, by_brief, "by-brief"), (ann, baked, "baked"), (lead, looked_up, "up")):
        assert bodies(reader.json("mail", "await", "--from", unit["id"], "--timeout", "1m")) == [text]
    # One message out and one back for each: nobody had to ask where to answer.
    assert sql(lead, "SELECT kind, count(*) FROM messages GROUP BY kind") == [("brief", 3), ("mail", 3)]


def test_mechanism_is_the_clis_and_routing_is_the_legates(lead, tmux, repo):
    folder = repo / ".agents" / "agents"
    folder.mkdir(parents=True)
    panes = tmux.run("list-panes", "-a")
    for name, warm in (("warm", True), ("cold", False)):
        (folder / f"{name}.md").write_text(f"---\nname: {name}\nwarm: {warm}\n---\nReview it.\n")
        assert lead.json("agent", "resolve", name)["warm"] is warm
    assert tmux.run("list-panes", "-a") == panes

    # `warm` is advice for the caller: asked for a unit, the command makes one, whatever the definition says.
    for name in ("warm", "cold"):
        unit = lead.json(*script(LINGER, "--agent", name, "--cwd", "."))
        assert unit["pane"] in tmux.run("list-panes", "-a", "-F", "#{pane_id}").split()
    assert not {"dispatch", "delegate", "route", "subagent"} & set(" ".join(LEGION.paths).split())

"""Restored hubs, newer peers, bad files and tight limits: the link goes on, and loses nothing."""

import json
from pathlib import Path

import pytest

from cyberlegion.legion.link import wire
from tests.link.test_link import linked, mail, publish
from tests.support.mail import bodies, restore, send, sql, unread
from tests.support.waiting import until


def roster(sent, status):
    unit = {"id": "u1", "handle": "guest", "status": status, "statusAt": 1, "pruned": False}
    return wire.encode({"epoch": "e", "sent": {"laptop": sent}, "units": [unit]})


@pytest.fixture
def lone(serve, host):
    server = serve()
    laptop = host("laptop", [server])
    laptop.lead, laptop.url = laptop.cli.registered("lead"), server.url
    laptop.start()
    until(lambda: laptop.events("connected"), "the connection")
    return laptop


def test_a_hub_that_went_back_in_time_is_heard_and_a_repeat_is_not(lone):
    to = lone.lead.id
    first = mail(5, to, body="first")
    assert publish(lone.url, ("legion.other.mail.laptop", first))
    until(lambda: unread(lone.lead), "the first")
    lone.lead.json("mail", "delete", "m5")

    later = [mail(2, to, body="after the restore", sentAt=2), mail(6, to, body="last", sentAt=3)]
    assert publish(lone.url, *(("legion.other.mail.laptop", data) for data in [first, *later]))

    until(lambda: "last" in unread(lone.lead), "the last")
    assert unread(lone.lead) == ["after the restore", "last"]


def test_an_exit_is_believed_though_the_last_item_was_set_aside(lone):
    newer = ("legion.other.mail.laptop", mail(1, lone.lead.id, kind="hologram"))
    assert publish(lone.url, newer, ("legion.other.roster", roster(1, "exited")))
    lone.knows("guest@other", "exited")


def test_a_hub_that_takes_over_a_name_learns_of_a_close(serve, host):
    server = serve()
    pair = linked(host("laptop", [server]), host("box", [server]))
    send(pair.lead, "worker@box")
    until(lambda: unread(pair.worker) and not sql(pair.lead, "SELECT * FROM outbox"), "the mail")
    pair.box.kill()
    heir = host("box", [server], "--force").start()
    heir.knows("lead@laptop")

    pair.lead.json("unit", "close", "lead")

    until(lambda: heir.cli.json("who", "--all")["count"] == 0, "the close to be believed")


def test_a_roster_over_the_payload_limit_loses_only_its_details(serve, host):
    server = serve("max_payload: 1600")
    laptop, box = host("laptop", [server]), host("box", [server])
    box.cli.registered("worker")
    sql(box.cli, "UPDATE units SET branch = ?1, agent = ?1", "\N{GRINNING FACE}" * 200)
    laptop.start(), box.start()
    laptop.knows("worker@box")
    assert not box.events("disconnected")


@pytest.mark.parametrize("flag", ["--creds", "--nkey"])
def test_a_file_that_holds_no_key_is_refused_unquoted(serve, host, tmp_path, flag):
    (tmp_path / "key").write_text("secretOne\n")
    laptop = host("laptop", [serve()], flag, tmp_path / "key")
    error = laptop.cli.error(*laptop.args)
    assert (error["code"], "secretOne" in json.dumps(error)) == ("invalid-config", False)


def test_an_error_that_is_not_the_networks_ends_no_link(serve, host):
    server = serve()
    pair = linked(host("laptop", [server]), host("box", [server]))
    sql(pair.worker, "CREATE TRIGGER jam BEFORE INSERT ON texts BEGIN SELECT raise(ABORT, 'jam'); END")
    send(pair.lead, "worker@box", "kept")
    until(lambda: pair.box.events("disconnected"), "the fault")
    sql(pair.worker, "DROP TRIGGER jam")
    assert bodies(pair.worker.json("mail", "await")) == ["kept"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_log_on_a_full_disk_ends_no_link(lone, host):
    box = host("box", [lone])
    box.cli.registered("worker")
    with open("/dev/full", "w") as full:
        box.process = box.cli.start(*box.args, stdout=full)
    lone.knows("worker@box")


def test_migrating_a_linked_hub_makes_no_mailbox_of_a_remote_unit(lone, legion):
    assert publish(lone.url, ("legion.other.roster", roster(0, "standing")))
    lone.knows("guest@other")
    legion.json("admin", "migrate", "--from", lone.cli.hub, "--to", legion.hub)
    assert [unit["handle"] for unit in legion.json("who", "--all")["units"]] == ["lead"]


def test_mail_that_nats_will_not_take_is_kept_and_said_to_be(lone, legion):
    assert publish(lone.url, ("legion.other.roster", roster(0, "a-later-status")))
    lone.knows("guest@other", "active")

    send(lone.lead, "guest@other")

    assert "other" in until(lambda: lone.events("held"), "the link to say so")[0]["detail"]
    assert lone.lead.json("mux", "doctor")["link"]["backlog"] == 1
    [skipped] = legion.json("admin", "migrate", "--from", lone.cli.hub)["skipped"]
    assert skipped["why"].startswith("1 messages to other are not known to have arrived")


def test_a_running_link_follows_a_restore_and_keeps_its_name(lone, tmp_path):
    lone.cli.json("admin", "backup", tmp_path / "backup")
    restore(lone.cli, tmp_path / "backup")

    assert publish(lone.url, ("legion.other.mail.laptop", mail(1, lone.lead.id, body="after the restore")))

    until(lambda: unread(lone.lead) == ["after the restore"], "the mail to arrive")
    assert lone.cli.json("admin", "check")["link"]["state"] == "connected"
    assert lone.cli.error(*lone.args)["code"] == "link-running"


@pytest.mark.parametrize("then", ["nothing", "more mail"])
def test_mail_that_the_server_lost_goes_again_in_order(serve, host, then):
    server = serve()
    pair = linked(host("laptop", [server]), host("box", [server]))
    leaver = pair.laptop.cli.registered("leaver")
    pair.box.knows("leaver@laptop")
    send(pair.lead, "worker@box", "arrived before")
    until(lambda: unread(pair.worker), "the first")
    pair.box.kill()
    for body in ("lost one", "lost two"):
        send(leaver, "worker@box", body)
    pair.laptop.cli.json("unit", "close", "leaver")
    until(lambda: not sql(pair.lead, "SELECT 1 FROM outbox"), "NATS to take them")

    server.lose_store()
    later = ["later"] if then == "more mail" else []
    for body in later:
        send(pair.lead, "worker@box", body)
    pair.box.start()

    expected = ["arrived before", "lost one", "lost two", *later]
    until(lambda: len(unread(pair.worker)) >= len(expected), "all the mail", 60)
    assert unread(pair.worker) == expected
    assert pair.laptop.events("resending")
    until(lambda: "leaver" not in str(pair.box.cli.json("who", "--all")), "the closed unit to go")
    until(lambda: not sql(pair.lead, "SELECT 1 FROM unconfirmed"), "the confirmation")

"""Two hubs and a real NATS server."""

import asyncio
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import nats
import pytest

from cyberlegion.legion.link import wire
from tests.support.cli import finish
from tests.support.confinement import behind
from tests.support.mail import blocked, bodies, send, unread
from tests.support.scripts import REPLY, script
from tests.support.waiting import until
from tests.test_imports import imported

DOCS = (Path(__file__).parents[2] / "docs/link.md").read_text()


def linked(laptop, box):
    lead, worker = laptop.cli.registered("lead"), box.cli.registered("worker")
    laptop.start(), box.start()
    laptop.knows("worker@box"), box.knows("lead@laptop")
    return SimpleNamespace(laptop=laptop, box=box, lead=lead, worker=worker)


@pytest.fixture
def pair(serve, host):
    server = serve()
    both = linked(host("laptop", [server]), host("box", [server]))
    both.server = server
    return both


def publish(url, *messages, **options):
    """Whether JetStream stored them all."""

    async def run():
        async def ignore(_):
            pass

        client = await nats.connect(url, error_cb=ignore, **options)
        try:
            for subject, data in messages:
                await client.jetstream(timeout=2).publish(subject, data)
        except TimeoutError:
            return False
        finally:
            await client.close()
        return True

    return asyncio.run(run())


def mail(number, to, **changes):
    item = {"kind": "mail", "id": f"m{number}", "from": "u1", "fromHandle": "guest", "to": to, "thread": "t"}
    return wire.split("e", number, item | {"body": "sound", "sentAt": 1, "quiet": False} | changes, 2**20)[0]


def test_a_question_and_its_threaded_reply_cross_and_sent_follows_them(pair):
    waiter = blocked(pair.worker, "await", "--from", "lead@laptop")
    sent = send(pair.lead, "worker@BOX", "question")
    assert (sent["to"], sent["wake"]) == (f"{pair.worker.id}@box", "deferred")

    [question] = finish(waiter)["messages"]
    assert (question["id"], question["sender"]) == (sent["id"], "lead@laptop")
    pair.worker.json("mail", "reply", question["id"], "--body", "answer")

    [answer] = pair.lead.json("mail", "await", "--thread", sent["thread"])["messages"]
    assert (answer["body"], answer["replyTo"], answer["from"]) == ("answer", sent["id"], sent["to"])
    assert bodies(pair.lead.json("mail", "thread", sent["thread"])) == ["question", "answer"]
    until(lambda: pair.lead.json("mail", "sent")["messages"][0]["state"] == "acked", "the receipt")


def test_a_worker_spawned_there_reports_here_and_its_exit_is_seen(pair, tmux):
    there = pair.box.cli.but(CYBER_MUX="tmux", TMUX=tmux.env_of(tmux.first_pane)["TMUX"])
    flags = ("--cwd", ".", "--at", "workspace", "--report-to", "lead@laptop")

    quick = there.json(*script(f"{REPLY} done", *flags))
    assert bodies(pair.lead.json("mail", "await", "--thread", quick["thread"])) == ["done"]

    silent = there.json(*script("cyberlegion mail await --thread go; exit 3", *flags, "--handle", "silent"))
    pair.laptop.knows("silent@box")
    waiter = blocked(pair.lead, "await", "--thread", silent["thread"])
    send(pair.lead, "silent@box", "now", "--thread", "go")
    assert finish(waiter)["error"]["code"] == "unit-gone"
    [notice] = pair.lead.json("inbox", "--unread")["messages"]
    assert (notice["kind"], notice["subject"]) == ("notice", "On box: silent exited with status 3")


def test_an_exit_is_not_believed_before_the_last_reply_has_come(pair):
    thread = send(pair.lead, "worker@box")["thread"]
    until(lambda: unread(pair.worker), "the question")
    pair.laptop.kill()
    pair.worker.json(
        "send", "--to", "lead@laptop", "--thread", thread, "--body-file=-", stdin="x" * 3_000_000
    )
    pair.worker.json("unit", "close", "worker")
    until(lambda: pair.box.cli.json("mux", "doctor")["link"]["backlog"] == 0, "the reply to leave")
    waiter = blocked(pair.lead, "await", "--thread", thread)

    pair.laptop.start()

    assert finish(waiter)["outcome"] == "matched"
    until(lambda: pair.lead.json("who", "--all")["count"] == 1, "the close to be believed")


def test_a_body_at_the_limit_passes_whole(pair, tmp_path):
    body = ('é\n"\x01' * 4_000_000).encode()[: 16 * 2**20 - 1].decode()
    pair.lead.json("send", "--to", "worker@box", "--body-file", "-", stdin=body)
    assert bodies(pair.worker.json("mail", "await")) == [body]


def test_only_mail_reaches_a_remote_unit_and_only_a_known_one(pair):
    listed = pair.lead.json("who", "--all")
    assert [(row["name"], row["units"]) for row in listed["hosts"]] == [("box", 1)]
    assert [unit["handle"] for unit in pair.lead.json("who")["units"]] == ["lead"]
    for verb in ("close", "read", "nudge", "resume"):
        assert pair.lead.error("unit", verb, "worker@box")["code"] == "unit-remote"
    for address in ("nobody@box", "worker@nowhere", "@all"):
        assert pair.lead.error("send", "--to", address, "--body", "x")["code"] == "unit-not-found"
    assert (
        pair.lead.but(CYBERLEGION_AGENT_ID=f"{pair.worker.id}@box").error("inbox")["code"] == "not-registered"
    )
    assert send(pair.lead, "lead@laptop")["to"] == pair.lead.id


def test_offline_mail_waits_and_what_is_undeliverable_comes_back(pair):
    pair.laptop.kill()
    sent = send(pair.lead, "worker@box", "too late")
    pair.worker.json("unit", "close", "worker")
    check = pair.lead.json("admin", "check")
    assert (check["link"]["state"], check["link"]["backlog"]) == ("stopped", 1)
    assert [row["kind"] for row in check["problems"]] == ["link-down"]

    pair.laptop.start()

    [notice] = until(lambda: pair.lead.json("inbox")["messages"], "the mail to come back")
    assert (notice["kind"], notice["thread"], "too late" in notice["body"]) == (
        "notice",
        sent["thread"],
        True,
    )
    assert pair.lead.json("admin", "check")["ok"]


def test_the_links_outlive_a_restart_of_the_server(pair):
    pair.server.stop()
    until(lambda: pair.laptop.events("disconnected"), "the link to notice")
    send(pair.lead, "worker@box", "meanwhile")
    pair.server.start()

    assert bodies(pair.worker.json("mail", "await")) == ["meanwhile"]
    pair.laptop.process.terminate()
    assert pair.laptop.process.wait() == 0


def test_what_is_malformed_is_set_aside_and_stops_nothing(pair):
    to = pair.lead.id
    bad = [
        b"",
        b"legion1 e 1 0 1\n[",
        b"legion1 e 2 0 2\nhalf",
        mail(3, to, kind="brief"),
        mail(4, to, id="$(x)"),
    ]
    bad += [
        mail(5, to, fromHandle="lead@laptop"),
        mail(6, to, body=7),
        mail(7, to).replace(b"sound", b"\\ud800"),
    ]
    messages = [("legion.other.mail.laptop", data) for data in [*bad, mail(8, to), mail(8, to)]]
    assert publish(
        pair.server.url, ("legion.other.roster", b"{}"), ("legion.laptop.mail.laptop", mail(1, to)), *messages
    )
    send(pair.worker, "lead@laptop", "last")

    until(lambda: len(unread(pair.lead)) == 2, "the sound mail")
    assert [message["sender"] for message in pair.lead.json("inbox")["messages"]] == [
        "guest@other",
        "worker@box",
    ]
    assert pair.lead.json("mux", "doctor")["link"] == {
        "name": "laptop",
        "state": "connected",
        "backlog": 0,
        "setAside": 9,
    }


def test_two_hubs_cannot_hold_one_name_nor_one_hub_two_links(pair, host):
    rival = host("box", [pair.server])
    assert rival.cli.error(*rival.args)["code"] == "host-taken"
    assert pair.box.cli.error(*pair.box.args)["code"] == "link-running"

    pair.box.kill()
    heir = rival.cli.registered("heir")
    rival.args.append("--force")
    rival.start().knows("lead@laptop")
    send(heir, "lead@laptop", "from the new box")
    assert bodies(pair.lead.json("mail", "await")) == ["from the new box"]
    assert pair.box.cli.error(*pair.box.args)["code"] == "host-taken"


def test_the_documented_permissions_carry_mail_and_stop_a_forged_host(serve, host):
    config = re.search(r"(?s)```text\n(authorization.*?)```", DOCS)[1]
    user = re.search(r"(?s)    \{ user:.*\} \}\n", config)[0]
    passwords = {"PASSWORD_laptop": "secretOne", "PASSWORD_box": "secretTwo"}
    server = serve(config.replace(user, user + user.replace("laptop", "box")), passwords)
    names = ("laptop", "box")
    pair = linked(
        *(host(name, [server], NATS_USER=name, NATS_PASSWORD=passwords[f"PASSWORD_{name}"]) for name in names)
    )

    as_box = {"user": "box", "password": "secretTwo", "inbox_prefix": "_INBOX_box"}
    assert not publish(server.url, ("legion.boss.mail.laptop", mail(1, pair.lead.id)), **as_box)
    send(pair.worker, "lead@laptop", "genuine")
    assert bodies(pair.lead.json("mail", "await")) == ["genuine"]
    pair.laptop.kill()
    pair.laptop.start()
    send(pair.worker, "lead@laptop", "after a restart")
    assert bodies(pair.lead.json("mail", "await")) == ["after a restart"]

    intruder = host("third", [SimpleNamespace(url=server.url.replace("//", "//box:secretWrong@"))]).start()
    assert (
        until(lambda: intruder.events("disconnected"), "the refusal")[0]["detail"]
        == "the server refused the credentials"
    )
    assert not any("secret" in each.log.read_text() for each in (pair.laptop, pair.box, intruder))


def test_tls_with_a_client_certificate_and_an_nkey(serve, host, tmp_path):
    import nkeys

    key, cert, seed = tmp_path / "key.pem", tmp_path / "cert.pem", tmp_path / "seed"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", cert]
    subprocess.run(
        [*request, "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"],
        check=True,
        capture_output=True,
    )
    seed.write_bytes(nkeys.encode_seed(bytes(range(32)), nkeys.PREFIX_BYTE_USER) + b"\n")
    public = nkeys.from_seed(bytearray(seed.read_bytes().strip())).public_key.decode()
    tls = f'tls {{ cert_file: "{cert}", key_file: "{key}", ca_file: "{cert}", verify: true }}\n'
    server = serve(tls + f"authorization {{ users = [{{ nkey: {public} }}] }}")

    trusting = host(
        "a", [server], "--tlsca", cert, "--tlscert", cert, "--tlskey", key, "--nkey", seed
    ).start()
    wary = host("b", [server], "--nkey", seed).start()

    until(lambda: trusting.events("connected"), "the connection")
    assert until(lambda: wary.events("disconnected"), "the refusal")[0]["detail"].startswith("TLS failed")


def test_without_a_link_nothing_of_nats_is_imported_or_shown(ann):
    caller = behind(ann, sys.executable, "-X", "importtime")
    for args in (
        ("who", "--all"),
        ("mux", "doctor"),
        ("admin", "check"),
        ("send", "--to", "ann", "--body", "x"),
    ):
        done = caller.run(*args)
        assert (done.returncode, "nats" in imported(done.stderr)) == (0, False)
        assert not re.search("(?m)^(link|hosts)", done.stdout)

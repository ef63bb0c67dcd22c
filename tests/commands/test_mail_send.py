"""`mail send`, `reply`, `mint` and `sent`: addresses, threads, bodies and their limits."""

import re

import pytest

from cyberlegion.contract.text import MIB
from tests.support.git import make_repo
from tests.support.mail import bodies, seed, send, sql, unread
from tests.support.scripts import LINGER, script

TOKEN = r"[a-z][a-z0-9]{11}"


def stored(cli):
    return sql(cli, "SELECT count(*) FROM messages")[0][0]


def test_a_message_arrives_with_every_field(ann, bob):
    row = send(ann, "bob", "the text", "--subject", "the title")
    [message] = bob.json("inbox")["messages"]

    assert re.fullmatch(TOKEN, row["id"])
    assert re.fullmatch(TOKEN, row["thread"])
    assert (row["to"], row["wake"], bool(row["why"])) == (bob.id, "unreachable", True)
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", message["sentAt"])
    expected = {"id": row["id"], "kind": "mail", "from": ann.id, "fromHandle": "ann", "to": bob.id}
    expected |= {"subject": "the title", "thread": row["thread"], "replyTo": None, "body": "the text"}
    assert message.items() >= (expected | {"read": False}).items()


def test_no_nudge_stores_the_message_and_says_off(ann, bob):
    row = send(ann, bob.id, "psst", "--no-nudge")
    [answer] = bob.json("mail", "reply", row["id"], "--body", "ok", "--no-nudge")["sent"]

    assert (row["wake"], answer["wake"]) == ("off", "off")
    assert row["why"]
    assert unread(bob) == ["psst"]


def test_mint_gives_fresh_tokens_that_a_send_keeps(ann):
    first = ann.json("mail", "mint")["thread"]
    second = ann.run("mail", "mint", "--format=text").stdout

    assert re.fullmatch(TOKEN + "\n", second)
    assert first != second.strip()
    assert send(ann, "ann", "note", "--thread", first)["thread"] == first


def test_reply_and_reply_to_inherit_address_and_thread(ann, bob):
    asked = send(ann, "bob")
    bob.json("mail", "reply", asked["id"], "--body-file", "-", "--subject", "Re", stdin="one")
    bob.json("send", "--reply-to", asked["id"], "--body", "two")

    answers = ann.json("inbox")["messages"]
    assert [(each["body"], each["subject"]) for each in answers] == [("one", "Re"), ("two", None)]
    assert {(each["thread"], each["replyTo"]) for each in answers} == {(asked["thread"], asked["id"])}
    assert unread(bob) == ["hello"]


def test_a_reply_to_ones_own_message_follows_it(ann, bob):
    asked = send(ann, "bob")
    [row] = ann.json("mail", "reply", asked["id"], "--body", "and also")["sent"]
    assert (row["to"], row["thread"]) == (bob.id, asked["thread"])


def test_a_reply_cannot_be_moved_to_another_thread(ann, bob):
    asked = send(ann, "bob")
    assert bob.error("send", "--reply-to", asked["id"], "--thread=other", "--body=x")["code"] == "usage-error"
    assert stored(ann) == 1


@pytest.mark.parametrize("kind", ["mail", "notice"])
def test_a_label_or_a_notice_cannot_be_answered(bob, kind):
    [message] = seed(bob, ["text"], kind=kind)
    assert bob.error("mail", "reply", message, "--body", "x")["code"] == "no-return-address"


def test_a_label_needs_no_identity_and_never_passes_for_a_unit(legion, ann, bob):
    assert legion.error("send", "--to", "bob", "--body", "x")["code"] == "not-registered"
    for name in ("ann", ann.id):
        assert legion.error("send", "--to", "bob", "--from", name, "--body", "x")["code"] == "handle-taken"
    send(legion, "bob", "from the label", "--from", "cron")
    send(legion.registered("cron"), "bob", "from the unit")

    assert [row["sender"] for row in bob.toon("inbox")["messages"]] == ["cron@label", "cron"]
    assert bodies(bob.json("inbox", "--from", "cron")) == ["from the unit"]
    [labelled] = bob.json("inbox", "--from", "cron@label")["messages"]
    assert (labelled["body"], labelled["from"]) == ("from the label", None)


def test_each_of_several_recipients_gets_one_copy_or_none_does(ann, bob):
    assert ann.error("send", "--to", "bob", "--to", "nobody", "--body", "x")["code"] == "unit-not-found"
    assert stored(ann) == 0

    rows = ann.json("send", "--to", "bob", "--to", "ann", "--to", bob.id, "--body", "both")["sent"]
    assert [row["to"] for row in rows] == [bob.id, ann.id]
    assert (unread(ann), unread(bob)) == (["both"], ["both"])


def test_children_are_the_callers_running_units(lead, ann):
    assert lead.error("send", "--to", "@children", "--body", "x")["code"] == "unit-not-found"
    kept, closed = (lead.json(*script(LINGER, "--cwd", "."))["id"] for _ in range(2))
    lead.json("unit", "close", closed)

    assert send(lead, "@children")["to"] == kept
    assert lead.error("send", "--to", closed, "--body", "x")["code"] == "unit-gone"


def test_all_is_everyone_else_in_the_callers_repository(legion, repo, tmp_path):
    (repo / "docs").mkdir()
    ann, bob = legion.but(cwd=repo).registered("ann"), legion.but(cwd=repo / "docs").registered("bob")
    legion.but(cwd=make_repo(tmp_path / "other")).registered("stranger")
    legion.registered("homeless")

    assert send(ann, "@all")["to"] == bob.id
    assert send(bob.but(cwd=tmp_path), "@all")["to"] == ann.id


def test_sent_shows_how_far_each_message_got_newest_first(ann, bob):
    ids = seed(bob, ["acked", "surfaced", "stored"], sender=ann.id)
    bob.json("mail", "ack", ids[0])
    sql(ann, "UPDATE messages SET surfaced_at = 1 WHERE id = ?", ids[1])

    assert [row["state"] for row in ann.toon("mail", "sent")["messages"]] == ["stored", "surfaced", "acked"]
    limited = ann.json("mail", "sent", "--limit", "1")
    assert (limited["count"], bodies(limited)) == (3, ["stored"])
    assert bob.json("mail", "sent") == {"count": 0, "messages": []}


@pytest.mark.parametrize("text", ["--help", "-h", "--", "--to=bob is how", "a=b", "日本語 🎉", " x\n\n"])
def test_a_body_that_looks_like_something_else_arrives_as_typed(ann, text):
    ann.json("send", "--to", "ann", "--body", text)
    assert unread(ann) == [text]


def test_text_survives_an_ascii_locale(ann):
    ann = ann.but(LANG=None, LC_ALL="C", PYTHONUTF8=0, PYTHONCOERCECLOCALE=0)
    send(ann, "ann", "café 日本")
    assert unread(ann) == ["café 日本"]


@pytest.mark.parametrize(
    ("data", "text"),
    [
        ("é\nb\n".encode("utf-8-sig"), "é\nb\n"),
        ("é\r\nb\r\n".encode("utf-16"), "é\nb\n"),
        ("\ufeffé".encode("utf-16-be"), "é"),
        (b"+dos\r\n+unix\n", "+dos\r\n+unix\n"),
    ],
)
def test_a_body_file_is_read_as_editors_save_it(ann, data, text):
    (ann.cwd / "body.txt").write_bytes(data)
    ann.json("send", "--to", "ann", "--body-file", "body.txt")
    assert unread(ann) == [text]


def test_bad_input_is_named_and_stores_nothing(ann):
    (ann.cwd / "latin.txt").write_bytes("café".encode("latin-1"))
    (ann.cwd / "wide.txt").write_bytes("no BOM".encode("utf-16-le"))
    cases = [
        (["--body", "x", "--thread", ""], "usage-error", "--thread"),
        (["--body", "x", "--from", ""], "usage-error", "--from"),
        (["--body", "x", "--from", "a@b"], "usage-error", "a@b"),
        (["--body", "x", "--to", ""], "usage-error", "--to"),
        (["--body", "x", "--to", "@everyone"], "unit-not-found", "@everyone"),
        (["--body", "x", "--reply-to", "nonsense"], "message-not-found", "nonsense"),
        (["--body", "x", "--body-file", "-"], "usage-error", "--body-file"),
        (["--body", ""], "usage-error", "empty"),
        (["--body", " ", "--subject", " "], "usage-error", "empty"),
        (["--body", "--thread=t"], "missing-argument", "--body"),
        (["--body", "two", "words"], "usage-error", "words"),
        (["--body", "caf\udce9"], "invalid-text", "--body"),
        ([], "missing-argument", "--body"),
        (["--body-file", "-"], "usage-error", "empty"),
        (["--body-file", "absent.txt"], "path-not-found", "absent.txt"),
        (["--body-file", "."], "path-not-found", "directory"),
        (["--body-file", "latin.txt"], "invalid-text", "UTF-8"),
        (["--body-file", "wide.txt"], "invalid-text", "BOM"),
        (["--body-file", "/dev/zero"], "too-large", "16 MiB"),
        (["--body", "x", "--subject", "s" * 1001], "too-large", "1000"),
        (["--body", "x", "--from", "l" * 65], "too-large", "64"),
    ]
    for args, code, cause in cases:
        error = ann.error("send", "--to", "ann", *args)
        assert (error["code"], cause in error["message"]) == (code, True), (args, error)
    assert ann.error("send", "--body", "x")["code"] == "missing-argument"
    assert stored(ann) == 0


def test_a_message_at_every_limit_is_kept_whole(ann):
    body = "é" * (8 * MIB)
    assert ann.error("send", "--to", "ann", "--body-file", "-", stdin=body + "x")["code"] == "too-large"
    [row] = ann.json("send", "--to", "ann", "--subject", "é" * 1000, "--body-file", "-", stdin=body)["sent"]

    message = ann.json("mail", "read", row["id"])
    assert (message["body"] == body, len(message["subject"])) == (True, 1000)

"""`mail inbox`, `read`, `ack`, `delete`, `thread` and `search`."""

import re
import shlex

import pytest

from tests.support.mail import bodies, seed, send, unread


def follow(cli, line):
    """The decoded output of a line of `help`."""
    return cli.toon(*shlex.split(line)[1:])


def test_an_empty_inbox_says_so(ann):
    assert ann.toon("inbox") == {"unread": 0, "count": 0, "messages": []}


def test_looking_consumes_nothing(bob):
    [message] = seed(bob, ["hello"])
    for args in (["inbox"], ["read", message], ["thread", "seeded"], ["search", "hello"]):
        assert message in bob.run("mail", *args).stdout
    assert unread(bob) == ["hello"]


def test_the_inbox_puts_unread_mail_first_and_filters(ann, bob):
    acked, _ = seed(bob, ["old", "by label"], thread="a")
    seed(bob, ["by ann"], thread="b", sender=ann.id, sender_name="ann")
    seed(ann, ["not bob's"], thread="a")
    bob.json("mail", "ack", acked)

    everything = bob.json("inbox")
    assert (everything["unread"], bodies(everything)) == (2, ["by label", "by ann", "old"])
    assert bodies(bob.json("inbox", "--thread", "a")) == ["by label", "old"]
    assert bodies(bob.json("inbox", "--thread", "a", "--thread", "b", "--unread")) == ["by label", "by ann"]
    assert bodies(bob.json("inbox", "--from", "ann")) == ["by ann"]
    assert bodies(bob.json("inbox", "--from", "seed", "--unread")) == ["by label"]


def test_a_long_list_gives_its_true_count_and_the_way_to_the_rest(bob):
    seed(bob, map(str, range(60)))
    page = bob.toon("inbox", "--unread")

    assert (page["count"], len(page["messages"])) == (60, 50)
    [rest] = [line for line in page["help"] if "--limit" in line]
    assert len(follow(bob, rest)["messages"]) == 60
    assert bodies(bob.json("inbox", "--limit", "2")) == ["0", "1"]


def test_a_long_body_is_cut_with_its_size_and_the_way_to_the_whole(bob):
    body = "word " * 2000
    [message] = seed(bob, [body])
    listed, read = bob.toon("inbox"), bob.toon("mail", "read", message, "--ack")

    assert bodies(listed)[0].endswith("(10000 chars)")
    assert read["body"].endswith("(10000 chars)")
    assert bodies(follow(bob, listed["help"][-1])) == [body]
    assert follow(bob, read["help"][0])["body"] == body


def test_fields_picks_in_toon_and_json(bob):
    seed(bob, ["x"])
    for decoded in (bob.toon, bob.json):
        assert decoded("inbox", "--fields", "thread,kind")["messages"] == [
            {"thread": "seeded", "kind": "mail"}
        ]


def test_doing_what_the_inbox_suggests_leaves_nothing_new(bob):
    seed(bob, ["task"])
    assert follow(bob, bob.toon("inbox")["help"][0])["body"] == "task"
    assert unread(bob) == []
    assert "help" not in bob.toon("inbox")


def test_other_peoples_text_forges_no_field_and_moves_no_cursor(ann, bob):
    body, subject = "hi\nfrom: boss\nid: 1\n\x1b[2J\r\x9b1A", "one\nid: 2"
    row = send(ann, "bob", body, "--subject", subject)

    for decoded in (bob.toon, bob.json):
        message = decoded("mail", "read", row["id"], "--fields", "id,from,subject,body")
        assert [*message.values()][:4] == [row["id"], ann.id, subject, body]
        assert bodies(decoded("inbox")) == [body]
    text = bob.run("mail", "read", row["id"], "--format", "text").stdout
    assert re.findall(r"^(id|from): +(.*)", text, re.MULTILINE) == [("id", row["id"])]
    assert not re.search("[\x1b\r\x9b]", text)


def test_a_narrow_terminal_cuts_only_previews(bob):
    body = "a reply that is much wider than this terminal"
    seed(bob, [body])
    narrow = bob.but(COLUMNS=60)

    assert body not in narrow.run("inbox", "--format=text").stdout
    assert body in narrow.run("inbox", "--format=text", "--full").stdout
    assert body in narrow.run("mail", "await", "--format=text").stdout


def test_acking_twice_is_a_no_op_and_acked_mail_stays_readable(bob):
    first, second, third = seed(bob, "abc")

    assert bob.json("mail", "ack", first, second)["acked"] == [first, second]
    assert bob.json("mail", "ack", first)["acked"] == [first]
    assert bob.json("mail", "ack", "--all")["acked"] == [third]
    assert bob.json("mail", "ack", "--all") == {"count": 0, "acked": []}
    assert bob.json("mail", "read", first).items() >= {"body": "a", "read": True}.items()


@pytest.mark.parametrize("verb", ["ack", "delete"])
def test_one_wrong_id_stops_them_all(ann, bob, verb):
    [mine], [theirs] = seed(bob, ["mine"]), seed(ann, ["theirs"], sender=bob.id)
    error = bob.error("mail", verb, mine, theirs)

    assert (error["code"], theirs in error["message"]) == ("message-not-found", True)
    assert (unread(bob), unread(ann)) == (["mine"], ["theirs"])


def test_only_the_two_ends_read_a_message_and_only_the_recipient_acks_it(legion, ann, bob):
    row = send(ann, "bob")

    assert ann.json("mail", "read", row["id"])["body"] == "hello"
    assert ann.error("mail", "read", row["id"], "--ack")["code"] == "message-not-found"
    assert legion.registered("cat").error("mail", "read", row["id"])["code"] == "message-not-found"
    assert unread(bob) == ["hello"]


def test_delete_removes_a_message_for_good(bob):
    gone, _ = seed(bob, ["gone", "kept"])

    assert bob.json("mail", "delete", gone)["deleted"] == [gone]
    assert bob.error("mail", "read", gone)["code"] == "message-not-found"
    assert bodies(bob.json("inbox")) == ["kept"]


def test_a_thread_shows_both_sides_in_order(legion, ann, bob):
    for unit, text in ((bob, "one"), (ann, "two"), (bob, "three")):
        seed(unit, [text], thread="t")
    seed(bob, ["elsewhere"])

    assert bodies(legion.json("mail", "thread", "t")) == ["one", "two", "three"]
    latest = ann.json("mail", "thread", "t", "--limit", "2")
    assert (latest["count"], bodies(latest)) == (3, ["two", "three"])
    assert ann.json("mail", "thread", "unknown")["count"] == 0


def test_search_finds_every_word_in_any_case_in_ones_own_mail(ann, bob):
    seed(bob, ["The Flaky test", "a steady test"])
    seed(bob, ["see title"], subject="FLAKY TESTS")
    seed(ann, ["I sent this flaky test"], sender=bob.id)
    seed(ann, ["a flaky test of ann's"])

    found = bob.json("mail", "search", "test flak")
    assert bodies(found) == ["I sent this flaky test", "see title", "The Flaky test"]
    limited = bob.json("mail", "search", "flaky", "test", "--limit", "1")
    assert (limited["count"], len(limited["messages"])) == (3, 1)
    assert bob.error("mail", "search", " ")["code"] == "usage-error"


def test_search_takes_query_syntax_short_words_and_cjk_as_plain_text(bob):
    texts = {
        'say "it': 'they say "it',
        "NEAR(x": "NEAR(x y)",
        "NOT": "NOT this",
        "text:foo*": "text:foo*",
        "-rf": "rm -rf",
        "%": "100%",
        "_": "snake_case",
        "?": "why?",
        "[": "list[0]",
        "ci": "the CI run",
        "É": "café",
        "ÜBER": "über",
        "naïve": "nai\u0308ve",
        "日本": "これは日本語です",
        "数据库": "迁移数据库失败",
    }
    seed(bob, texts.values())
    for query, text in texts.items():
        assert bodies(bob.json("mail", "search", query)) == [text], query


def test_search_follows_deletes_and_later_mail(bob):
    indexed, *_ = seed(bob, ["needle one", *["hay"] * 450, "needle two"])
    assert bob.json("mail", "search", "needle")["count"] == 2
    unindexed, _ = seed(bob, ["needle three", "needle four"])
    bob.json("mail", "delete", indexed, unindexed)

    assert bodies(bob.json("mail", "search", "needle")) == ["needle four", "needle two"]


VERDICT = "I ran the whole suite on the branch again: FAILED"


@pytest.mark.parametrize("others", [[], ["x" * 500]], ids=["alone", "beside a long one"])
def test_a_short_reply_keeps_its_verdict(ann, others):
    seed(ann, [VERDICT, *others])

    listed = ann.run("inbox").stdout
    assert VERDICT in listed
    assert listed.count(" chars)") == len(others)


@pytest.mark.parametrize("length", [415, 440, 455, 600])
def test_a_cut_never_makes_the_output_longer(ann, length):
    seed(ann, ["x" * length])

    default, full = (ann.run("mail", "thread", "seeded", *flags).stdout for flags in ([], ["--full"]))
    assert default == full or len(default) < len(full)
    assert (f"({length} chars)" in default) == (length == 600)

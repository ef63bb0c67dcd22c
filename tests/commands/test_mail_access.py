"""Whose mail a caller may touch: `--owner` and `--confined`."""

import shlex

import pytest

from tests.support.mail import bodies, seed, send, unread


@pytest.fixture
def boss(legion):
    """The id of a standing unit."""
    return legion.json("unit", "register", "--standing", "--handle", "boss")["id"]


def test_an_owner_sends_and_receives_as_the_standing_unit_whoever_runs_it(legion, ann, boss):
    asked = send(ann, "ann", "status?", "--owner", "boss")
    [answer] = ann.json("mail", "reply", asked["id"], "--body", "fine")["sent"]

    assert answer["to"] == boss
    assert bodies(ann.json("--owner=boss", "inbox")) == ["fine"]
    assert bodies(legion.json("mail", "await", "--owner", "boss")) == ["fine"]
    assert unread(ann) == ["status?"]


def test_owner_never_opens_a_running_units_mailbox(legion, ann):
    for args in (["inbox"], ["thread", "t"], ["send", "--to", "ann", "--body", "x"]):
        assert legion.error("mail", *args, "--owner", "ann")["code"] == "unit-not-found"


def test_the_help_for_a_missing_owner_makes_it(legion):
    fix = legion.error("inbox", "--owner", "night shift")["help"][0]
    legion.json(*shlex.split(fix)[1:])
    assert legion.json("inbox", "--owner", "night shift")["count"] == 0


def test_an_owner_is_not_a_label(legion, boss):
    letter = ["send", "--to", "boss", "--body", "x"]
    assert legion.error(*letter, "--from", "boss")["code"] == "handle-taken"
    assert legion.error(*letter, "--from", "cron", "--owner", "boss")["code"] == "usage-error"


def test_a_confined_caller_keeps_to_its_own_hub_identity_and_verbs(ann, boss, tmp_path):
    [message] = seed(ann, ["kept"])
    for args in (
        ["mail", "delete", message],
        ["mail", "inbox", "--owner", "boss"],
        ["mail", "inbox", "--space", tmp_path / "other"],
        ["mail", "send", "--to", "boss", "--body", "x", "--from", "someone"],
        ["unit", "close", "boss"],
        ["unit", "register", "--handle", "renamed"],
    ):
        error = ann.error("--confined", *args)
        assert (error["code"], error["help"]) == ("confined", ["cyberlegion --confined mail inbox --unread"])
    assert bodies(ann.json("--confined", "mail", "inbox", "--space", ann.hub)) == ["kept"]


def test_a_confined_caller_sees_and_answers_only_its_own_part_of_a_thread(ann, bob):
    [private] = seed(bob, ["to bob"], thread="t", sender=bob.id)
    seed(ann, ["to ann"], thread="t")

    assert bodies(ann.json("--confined", "mail", "thread", "t")) == ["to ann"]
    assert ann.error("--confined", "mail", "reply", private, "--body", "x")["code"] == "message-not-found"


def test_a_confined_body_comes_from_stdin_or_the_units_own_folder(ann, tmp_path):
    own, sibling = ann.cwd, tmp_path / "cwd-sibling"
    for folder, text in ((own, "own"), (sibling, "outside")):
        (folder / "sub").mkdir(parents=True)
        (folder / "note").write_text(text)
    (own / "link").symlink_to(sibling / "note")
    (own / "door").symlink_to(sibling / "sub")
    (own / "alias").symlink_to("note")
    letter = ["--confined", "mail", "send", "--to", "ann", "--body-file"]

    for path in (sibling / "note", "../cwd-sibling/note", "link", "door/../note"):
        assert ann.error(*letter, path)["code"] == "confined", path
    assert ann.but(cwd=sibling).error(*letter, "note")["code"] == "confined"
    for path in ("sub/../note", "alias", "-"):
        ann.json(*letter, path, stdin="piped")
    assert unread(ann) == ["own", "own", "piped"]


def test_help_names_the_program_in_full_for_a_confined_caller_without_it_on_the_path(ann):
    [message] = seed(ann, ["x"])
    [line] = ann.but(PATH="/nonexistent").json("--confined", "mail", "inbox")["help"]
    assert shlex.split(line) == ann.argv("--confined", "mail", "read", message, "--ack")

"""The parser, and its inverse: the command lines that `help` offers."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cyberlegion.commands import LEGION
from cyberlegion.commands.call import Call, carry
from cyberlegion.contract.errors import CodedError
from cyberlegion.frontends.cli.parser import ParsedLine

WORDS = [
    "mail",
    "send",
    "search",
    "spawn",
    "help",
    "--",
    "-",
    "",
    "-h",
    "--to",
    "--body",
    "--full",
    "--limit",
]
TRICKY = [*WORDS, "--format=json", "--owner", "a --owner b", "-x y", "it's", "1", "5s"]
texts = st.sampled_from(TRICKY) | st.text(st.characters(codec="utf-8", exclude_characters="\0"))


def parse(*argv):
    request = ParsedLine(LEGION)
    request.parse(argv)
    return request.path, request.values


@pytest.mark.parametrize(
    "line",
    [
        "--format json --space s mail inbox --unread",
        "mail --format=json inbox --unread --space=s",
        "inbox --space s --unread --format JSON --format json",
    ],
)
def test_global_flags_go_anywhere_in_either_spelling(line):
    assert parse(*line.split()) == ("mail inbox", {"format": "json", "space": "s", "unread": True})


def test_everything_after_two_dashes_is_left_alone():
    _, values = parse("spawn", "--task", "x", "--", "--format", "", "--", "-h")
    assert values == {"task": "x", "args": ["--format", "", "--", "-h"]}


@pytest.mark.parametrize(
    ("line", "code", "named"),
    [
        ("post", "usage-error", "'post'"),
        ("mail post", "usage-error", "'post'"),
        ("inbox --unrea", "unknown-flag", "'--unrea'"),
        ("inbox -u", "unknown-flag", "'-u'"),
        ("inbox --unread=no", "usage-error", "--unread"),
        ("inbox --format xml", "usage-error", "toon, json, text"),
        ("inbox --limit 1 --limit 2", "usage-error", "twice"),
        ("inbox --limit ²", "usage-error", "whole number"),
        (f"inbox --limit {10**30}", "usage-error", "whole number"),
        ("inbox --from", "missing-argument", "--from"),
        ("inbox --from --unread", "missing-argument", "--from"),
        ("send --body --to bob", "missing-argument", "--body"),
        ("send --body --to=bob", "missing-argument", "--body"),
        ("mail read one two", "usage-error", "'two'"),
    ],
)
def test_a_fault_is_named(line, code, named):
    with pytest.raises(CodedError) as raised:
        parse(*line.split())
    assert (raised.value.code, raised.value.exit_status, named in raised.value.message) == (code, 2, True)


@pytest.mark.parametrize("line", ["inbox --nonsense --format json", "nonsense --format json"])
def test_the_format_is_known_even_after_a_fault(line):
    request = ParsedLine(LEGION)
    with pytest.raises(CodedError):
        request.parse(line.split())
    assert request.values["format"] == "json"


@given(st.lists(texts, max_size=6))
def test_any_words_give_a_command_or_a_usage_error(argv):
    try:
        path, _ = parse(*argv)
    except CodedError as error:
        assert error.exit_status == 2
    else:
        assert path in ("", *LEGION.paths, *LEGION.groups)


@given(texts)
def test_any_text_can_be_given_with_an_equals_sign(text):
    assert parse("send", f"--body={text}")[1] == {"body": text}


@given(st.lists(texts, min_size=1, max_size=3), texts.filter(str.strip), texts.filter(str.strip))
def test_a_call_written_out_as_help_parses_back_to_itself(words, space, owner):
    values = {"text": words, "limit": 0, "full": True, "space": space, "owner": owner}
    line = carry(LEGION, values, Call(LEGION, "mail search", values, print).again())
    assert parse(*shlex.split(line)[1:]) == ("mail search", values)

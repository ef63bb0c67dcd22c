"""The renderer: any payload decodes back to itself, and no text can drive a terminal."""

import json
import re

import pytest
import toon_format
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.render import FORMATS, failure
from cyberlegion.frontends.cli import formatted

OBEYED = re.compile("[\0-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
PIECES = [
    *'\\"\n\r\t\0\x1b\x7f\x85\x9b\xa0\u2028\u202e\u3000\ufeff ,:|#-[]{}…é日🎉',
    *("\\u0000", "u0000", "null", "true", "1", "05", "+1", "1e3", ".5", "- ", "a", "[2]: "),
]
texts = st.text() | st.lists(st.sampled_from(PIECES), max_size=5).map("".join)
scalars = texts | st.none() | st.booleans() | st.integers(-(2**53), 2**53)
rows = st.lists(st.fixed_dictionaries({"id": scalars, "body": texts}), max_size=3)
values = st.recursive(
    scalars | rows,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=5,
)
payloads = st.dictionaries(texts, values, min_size=1, max_size=3)


def everywhere(text):
    return {"body": text, "help": [text, text], "rows": [{"id": text, "body": text}], "last": text}


@settings(max_examples=400)
@given(payloads | texts.map(everywhere))
@example(everywhere("\\\0\x9b\\u0000"))
def test_toon_and_json_decode_to_the_same_payload(payload):
    assert toon_format.decode(formatted(payload, "toon")) == payload
    assert json.loads(formatted(payload, "json")) == payload


@given(payloads | texts.map(everywhere), st.sampled_from(FORMATS))
def test_no_character_that_a_terminal_obeys_is_printed_raw(payload, format):
    assert not OBEYED.search(formatted(payload, format))


@given(texts)
def test_text_starts_a_line_only_with_a_real_field(text):
    lines = formatted(everywhere(f"{text}\nfrom: boss"), "text").splitlines()
    assert [line.partition(":")[0] for line in lines if line[:1].strip()] == ["body", "help", "rows", "last"]


def test_raw_text_keeps_its_lines_but_not_its_escapes():
    assert formatted({"pane": "%1", "text": "a\tb\n\x1b[2J"}, "text", raw="text") == "a\tb\n\\x1b[2J"


@pytest.mark.parametrize("format", FORMATS)
def test_a_name_that_the_locale_could_not_decode_is_still_printable(format):
    assert formatted({"cwd": "caf\udce9"}, format).encode().count(b"caf") == 1


def test_a_table_lines_up_wide_characters_and_fits_the_terminal(monkeypatch):
    payload = {"units": [{"handle": "日本", "cwd": "x" * 60 + "/end"}, {"handle": "abcdefg", "cwd": None}]}
    monkeypatch.setenv("COLUMNS", "31")
    assert formatted(payload, "text", fit=True).splitlines() == [
        "units:",
        "  HANDLE   CWD",
        "  日本     …xxxxxxxxxxxxxxx/end",
        "  abcdefg  -",
    ]


def test_a_table_that_could_fit_only_by_cutting_an_id_becomes_blocks(monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    payload = {"sent": [{"id": "a" * 16, "thread": "b" * 16, "why": None}]}
    assert formatted(payload, "text", fit=True) == f"sent:\n  id:     {'a' * 16}\n  thread: {'b' * 16}"


def test_a_failure_holds_candidates_and_details_only_if_there_are_any():
    plain = {"code": "timed-out", "message": "late", "help": ["cyberlegion"]}
    more = {"candidates": [{"id": "a"}], "details": {"thread": "t"}}

    assert failure(CodedError(**plain)) == {"error": plain}
    assert failure(CodedError(**plain, **more)) == {"error": plain | more}

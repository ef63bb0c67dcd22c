"""Reading templates: what is accepted, and how each fault is named."""

import contextlib
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.templates import files, reading
from cyberlegion.mux.templates.model import Fork, Leaf, arranged

# Users have files like this one. It may never be changed to make a test pass.
FIRST_FORMAT = """{
  "$schema": "anything", "name": "dev", "description": "Café",
  "tabs": [
    {"label": "code", "root": {"type": "split", "direction": "right", "ratio": 0.7,
      "first": {"type": "pane", "label": "édit", "command": "vi", "dir": "src", "env": {"Port": 80, "E": ""}},
      "second": {"direction": "down", "first": {}, "second": {"label": null}}}},
    {"panes": [{"label": "a"}, {"type": "pane"}], "arrange": "even-vertical"}
  ]
}
"""
PANE = {"type": "pane"}


def split(direction, ratio, first, second):
    return {"type": "split", "direction": direction, "ratio": ratio, "first": first, "second": second}


EDITOR = {**PANE, "label": "édit", "command": "vi", "dir": "src", "env": {"Port": "80", "E": ""}}
MEANING = {
    "name": "dev",
    "description": "Café",
    "tabs": [
        {"label": "code", "root": split("right", 0.7, EDITOR, split("down", 0.5, PANE, PANE))},
        {"root": split("down", 0.5, {**PANE, "label": "a"}, PANE)},
    ],
}


def read(text):
    return reading.understand(files.parse(text, "t.json"), "t.json")


def faults(text):
    with pytest.raises(CodedError) as caught:
        read(text)
    assert caught.value.code == "invalid-template"
    return {each["at"]: f"{each['problem']}; {each['fix']}" for each in caught.value.details["faults"]}


@pytest.mark.parametrize(
    "data",
    [
        FIRST_FORMAT.encode(),
        FIRST_FORMAT.replace("\n", "  \r\n").encode("utf-8-sig"),
        FIRST_FORMAT.encode("utf-16"),
        FIRST_FORMAT.replace('"label"', '"Label "')
        .replace("right", "RIGHT ")
        .replace("split", "Split")
        .encode(),
    ],
    ids=["plain", "bom-crlf", "utf-16", "case"],
)
def test_the_first_format_keeps_its_meaning_however_it_is_saved(tmp_path, data):
    (tmp_path / "t.json").write_bytes(data)
    assert reading.load(str(tmp_path / "t.json")).as_document() == MEANING


def test_every_fault_is_reported_at_once_with_its_path():
    found = faults("""{"description": 1, "tabs": [
        {"root": {"type": "split", "direction": "rigth", "ratio": 70,
                  "first": {"comand": "x", "label": "a", "dir": "/etc"}}},
        {"panes": [{"label": "a", "dir": "x/../../y"}, {"dir": "a", "dir": "b", "env": {"A-B": "", "C": []}},
                   {"command": "\\u0000", "label": "x", "LABEL": "y"}, 3], "arrange": "grid"},
        {"root": {}, "panes": []}]}""")
    expected = {
        "name": "no name",
        "description": "must be text",
        "tabs[0].root.direction": "did you mean 'right'",
        "tabs[0].root.ratio": "below 1",
        "tabs[0].root.second": "a split needs",
        "tabs[0].root.first.comand": "did you mean 'command'",
        "tabs[0].root.first.dir": "not relative",
        "tabs[1].panes[0].label": "tabs[0].root.first has the same",
        "tabs[1].panes[0].dir": "leads outside",
        "tabs[1].panes[1].dir": "twice",
        "tabs[1].panes[1].env.A-B": "can't name a variable",
        "tabs[1].panes[1].env.C": "must be text",
        "tabs[1].panes[2].command": "NUL",
        "tabs[1].panes[2].label": "twice",
        "tabs[1].panes[3]": "must be an object",
        "tabs[1].arrange": "tiled",
        "tabs[2]": "root and panes",
        "tabs[2].panes": "empty",
    }
    assert found.keys() == expected.keys()
    assert {at: text for at, text in found.items() if expected[at] not in text} == {}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        ('{"name": "x",\n"panes": [],\n}', "line 2 has a trailing comma"),
        ("{\n// why\n}", "line 2 has a comment"),
        ("{“name”: 1}", "line 1 has the quote mark “"),
        ('{"dir": "a\\c"}', "lone backslash"),
        ('{"a": 1\n"b": 2}', "line 2 has something else where a comma"),
        ('{"a": [', "too early"),
        ("[" * 500_000, "nested too deeply"),
        ("1" * 5000, "digits"),
        ('{"name": "x", "root": ' + '{"direction": "down", "first": ' * 99 + "{}" + "}" * 100, "64 deep"),
        (json.dumps({"name": "x", "panes": [{}] * 65}), "more than 64 panes"),
        (json.dumps(dict.fromkeys(range(50_000))), "more than 200 faults"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_syntax_and_excess_are_named(text, words):
    assert words in list(faults(text).values())[-1]


def test_tiles_fill_row_by_row():
    a, b, c, d, e = panes = [Leaf(label) for label in "abcde"]
    top = Fork("right", 0.3333, a, Fork("right", 0.5, b, c))
    assert arranged(panes, "tiled") == Fork("down", 0.5, top, Fork("right", 0.5, d, e))


WORDS = sorted({*re.findall(r'"(\w+)"', FIRST_FORMAT)})
TEXTS = st.sampled_from(WORDS) | st.text(st.characters(), max_size=4)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=5),
)
COMMANDS = st.text(st.characters(codec="utf-8", exclude_characters="\0")).filter(str.strip)
TREES = st.recursive(
    st.fixed_dictionaries({"type": st.just("pane")}, optional={"command": COMMANDS}),
    lambda inner: st.builds(split, st.sampled_from(["right", "down"]), st.floats(0.01, 0.99), inner, inner),
    max_leaves=20,
)


@given(TREES)
def test_any_tree_is_read_as_written(root):
    document = {"name": "x", "root": root}
    assert read(json.dumps(document)).as_document() == document


@given(st.data(), JSON)
def test_any_value_anywhere_is_refused_with_a_code_or_survives_desugaring(data, value):
    document = json.loads(FIRST_FORMAT)
    target = data.draw(st.sampled_from(list(reading.Reader(document, "").objects.values())))
    target[data.draw(st.sampled_from([*target, *WORDS]))] = value
    with contextlib.suppress(CodedError):
        plain = read(json.dumps(document)).as_document()
        again = reading.Reader(plain, "")
        assert (again.faults, again.template.as_document()) == ([], plain)

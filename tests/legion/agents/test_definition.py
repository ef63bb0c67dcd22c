"""What a file's text means: valid YAML, what people publish instead, and what is refused."""

import json
import os
import subprocess
import sys
import time

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.agents import definition

SAMPLE = """\
---
name: réviseur
description: Reviews changes: style, then tests. See #12
harness: claude
model: opus
effort: high
warm: true
interactive: false
tools: [Read, Grep]
---
Read the diff.

---

    name: indented code
"""
EXPECTED = {
    "name": "réviseur",
    "description": "Reviews changes: style, then tests. See #12",
    "harness": "claude",
    "model": "opus",
    "effort": "high",
    "warm": True,
    "interactive": False,
    "instructions": "Read the diff.\n\n---\n\n    name: indented code",
    "extra": {"tools": ["Read", "Grep"]},
}


def fields(found):
    return {key: getattr(found, key) for key in EXPECTED}


def front(matter):
    return definition.parse(f"---\n{matter}\n---\nBody.\n", "/agents/stem.md")


def refusal(source):
    with pytest.raises(CodedError) as caught:
        definition.parse(source, "/agents/stem.md")
    assert caught.value.code == "invalid-definition"
    assert all(fault["problem"] and fault["fix"] for fault in caught.value.details["faults"])
    return caught.value


SAVED = {
    "plain": SAMPLE.encode(),
    "bom": SAMPLE.encode("utf-8-sig"),
    "crlf": SAMPLE.replace("\n", "\r\n").encode(),
    "cr": SAMPLE.replace("\n", "\r").encode(),
    "utf-16": SAMPLE.replace("\n", "\r\n").encode("utf-16"),
    "trailing-spaces": SAMPLE.replace("\n", " \t\n").encode(),
    "leading-blank-lines": f"\n  \n{SAMPLE}".encode(),
    "no-final-newline": SAMPLE.rstrip().encode(),
    "indented": SAMPLE.replace("\n", "\n  ", 8).encode(),
    "key-case": SAMPLE.replace("model", "Model").replace("description", "DESCRIPTION").encode(),
    "value-case": SAMPLE.replace("claude", "Claude Code")
    .replace("high", "HIGH")
    .replace("true", "Yes")
    .encode(),
    "colon-spacing": SAMPLE.replace("model: ", "model:").replace("warm: ", "warm :\t").encode(),
    "comments": SAMPLE.replace("harness", "# who runs it\nharness").replace("opus", "opus # best").encode(),
    "quotes": SAMPLE.replace("model: opus", "\"model\": 'opus'").replace("true", '"true"').encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_how_a_file_was_saved_changes_nothing(tmp_path, form):
    path = tmp_path / "a.md"
    path.write_bytes(SAVED[form])
    found = definition.load(path)
    assert fields(found) == EXPECTED
    assert found.path == str(path)


@pytest.mark.parametrize(
    "source", ["# Title\n\nDo it.\n\n---\n\nMore.", "---\n---\n# Title\n\nDo it.\n\n---\n\nMore."]
)
def test_a_file_without_keys_takes_the_defaults(source):
    assert fields(definition.parse(source, "/agents/stem.md")) == {
        "name": "stem",
        "description": "",
        "harness": None,
        "model": None,
        "effort": None,
        "warm": False,
        "interactive": False,
        "instructions": "# Title\n\nDo it.\n\n---\n\nMore.",
        "extra": {},
    }


@pytest.mark.parametrize(
    "description",
    [
        "Use when: a build fails",
        "#1 for C# and F# # really",
        '"Quoted" at the start only',
        "[beta] *very* careful",
        "*Careful* {always}",
        "Has escapes.\\n\\n<example>\\nContext: as typed",
        "Wraps\nonto an unindented line",
        'Valid YAML by accident\nContext: a build failed\nuser: "why?"\nassistant: "Looking."',
        'Twice\nuser: "one"\nuser: "two"',
        "Examples:\n\n<example>\nname: not a key\nmodel: nor this\n  indented\n</example>",
        "Lists\nExamples:\n- first: one\n- second",
        "Headed\nTriggers: a failure\n\n# When\nAny time",
        "Labelled\nUse it when: tests fail",
    ],
)
def test_a_description_keeps_all_its_text(description):
    found = front(f"name: a\ndescription: {description}\nowner: qa\nmodel: opus")
    assert (found.name, found.description, found.model) == ("a", description, "opus")
    assert found.extra == {"owner": "qa"}


@pytest.mark.parametrize(
    "value",
    [
        '"Escaped\\ttab" # a comment',
        "'It''s quoted'",
        '"Runs on\nmodel: inside the quotes"',
        "|\n  Kept\n    lines: yes\n  ---\n  # too",
        ">-\n  Folded\n  lines",
        "Plain\n  and folded\n\n  twice",
        "\n  Starts below",
    ],
)
def test_a_yaml_description_means_what_yaml_says(value):
    matter = f"description: {value}\nseen: today"
    found = front(matter)
    assert found.description == yaml.safe_load(matter)["description"].strip()
    assert (found.model, found.extra) == (None, {"seen": "today"})


def test_a_key_with_a_space_may_follow_a_quoted_description():
    assert front('description: "Short"\nlast seen: today').extra == {"last seen": "today"}


def test_settings_named_like_dialogue_stay_settings():
    found = front("description: Short\ncontext: fork\nexamples:\n  - user: hi there")
    assert found.description == "Short"
    assert found.extra == {"context": "fork", "examples": [{"user": "hi there"}]}


@pytest.mark.parametrize(
    ("matter", "key", "value"),
    [
        ("model: 4.10", "model", "4.10"),
        ("model: GPT-5:high", "model", "GPT-5:high"),
        ("model: opus[1m]", "model", "opus[1m]"),
        ("model: Inherit", "model", None),
        ("model:", "model", None),
        ("model: null", "model", None),
        ("name: no", "name", "no"),
        ("name: 007", "name", "007"),
        ("harness: claude-code", "harness", "claude"),
        ("harness: Gemini CLI", "harness", "gemini"),
        ("harness: ｃｏｄｅｘ", "harness", "codex"),
        ("harness: Other", "harness", "other"),
        ("interactive: ON", "interactive", True),
        ("warm: true\nWarm: yes", "warm", True),
        ("shared: &m opus\nmodel: *m", "model", "opus"),
    ],
)
def test_values(matter, key, value):
    assert getattr(front(matter), key) == value


def test_unknown_keys_are_kept_as_json():
    found = front(
        "description: d\nmcp: {\nmodel: x,\nport: 80\n}\ntools: Read, Grep\nmaxTurns: 5\nversion: 1.10\n"
        "made: 2025-01-02\nlimit: .inf\nskills:\n- a\n- 'true'\n- true\nhooks:\n\tstop: 0.5\n"
        "hint: [file] [line]\nglob: *\nobject: !!python/name:os.system x"
    )
    assert json.loads(json.dumps(found.extra, allow_nan=False)) == {
        "mcp": {"model": "x", "port": 80},
        "tools": "Read, Grep",
        "maxTurns": 5,
        "version": "1.10",
        "made": "2025-01-02",
        "limit": ".inf",
        "skills": ["a", "true", True],
        "hooks": {"stop": 0.5},
        "hint": "[file] [line]",
        "glob": "*",
        "object": "x",
    }


@pytest.mark.parametrize(
    ("source", "lines", "words"),
    [
        ("---\nmodel: a\nModel: b\n---\n", [3], "line 2"),
        ("\n---\nwarm: maybe\nname: [a, b]\ninteractive: 2\n---\n", [3, 4, 5], "'maybe'"),
        ("---\nname: a\n\nYou review.\n", [1], "never closed"),
        ("name: a\n---\nYou review.\n", [1], "never opened"),
        ("# Title\n---\nname: a\n---\n", [1], "above the front matter"),
        ("```markdown\n---\nname: a\n---\n```\n", [1], "above the front matter"),
        (" \n", [None], "empty"),
        ("---\ncolor: red\nmodel opus\n---\n", [3], "belongs to no key"),
        ("---\ndescription: d\n  model: opus\n---\n", [3], "could be a key"),
        ("---\ndescription: d\nmodel = opus\n---\n", [3], "could be a key"),
        ("---\ntools: [a, b\nmodel: opus\n---\n", [2], "bracket"),
        ('---\nmodel: "opus\n---\n', [2], "quotes"),
        ("---\nmodel: “opus”\n---\n", [2], "straight quotes"),
        ("---\nhooks:\n  a: 1\n  a: 2\n---\n", [2], "twice"),
    ],
)
def test_ambiguity_is_refused_with_its_lines(source, lines, words):
    error = refusal(source)
    assert [fault["line"] for fault in error.details["faults"]] == lines
    assert words in error.message


BOMB = "k0: &k0 [x, x]\n" + "".join(f"k{n + 1}: &k{n + 1} [{f'*k{n}, ' * 9}]\n" for n in range(20))
COSTLY = {
    "brackets": "a: " + "[" * 400_000 + "]" * 400_000,
    "open-brackets": "a: " + "[" * 900_000,
    "dashes": "a:\n" + "- " * 400_000 + "x",
    "bomb": BOMB,
    "text-bomb": f"a: &a {'x' * 500_000}\nb: [{'*a, ' * 1000}]",
    "alias-tower": "k0: &k0 [x]\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}]\n" for n in range(100)),
    "keys": "".join(f"k{n}: '\n" for n in range(90_000)),
}


@pytest.mark.parametrize("kind", COSTLY)
def test_costly_front_matter_is_refused_quickly(kind):
    started = time.process_time()
    refusal(f"---\n{COSTLY[kind]}\n---\n")
    assert time.process_time() - started < 3


@pytest.mark.parametrize(
    ("make", "code"),
    [
        (lambda path: None, "path-not-found"),
        (os.mkfifo, "invalid-definition"),
        (lambda path: path.write_bytes(b"caf\xe9"), "invalid-definition"),
        (lambda path: path.write_bytes(b"x" * (definition.LIMIT + 1)), "too-large"),
    ],
)
def test_files_that_cannot_be_loaded(tmp_path, make, code):
    make(tmp_path / "a.md")
    with pytest.raises(CodedError) as caught:
        definition.load(tmp_path / "a.md")
    assert caught.value.code == code


def test_a_file_at_the_limit_loads(tmp_path):
    (tmp_path / "a.md").write_bytes(b"x" * definition.LIMIT)
    assert len(definition.load(tmp_path / "a.md").instructions) == definition.LIMIT


def test_simple_front_matter_needs_no_yaml():
    program = (
        "import sys; from cyberlegion.legion.agents import catalog, definition;"
        "definition.parse('---\\nname: a\\ndescription: b: c\\ntools: x, y\\n---', 'a.md');"
        "print('yaml' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


WORDS = st.text(st.characters(categories=["L", "N", "P", "S"]) | st.sampled_from(" :#'\"[{"), max_size=120)
NESTED = st.recursive(
    WORDS | st.booleans() | st.none() | st.integers(-(10**9), 10**9),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text("abc", min_size=1), inner, max_size=3)
    ),
    max_leaves=8,
)
PIECES = [*"\n\n\n \t\"'[]{}#|>\\", "---", "- ", ": ", "&a ", "*a", "!!", "x", "\x1b", "\\ud800"]
PIECES += ["\ndescription: ", "\nname: ", "\nwarm: ", "\nuser: ", "\nk: ", "<example>", "</example>"]


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(description=WORDS, other=NESTED, flow=st.sampled_from([None, False]))
def test_what_a_yaml_library_writes_is_read_back(description, other, flow):
    data = {"description": description, "other": other, "model": "m"}
    matter = yaml.safe_dump(
        data | {"list": [1]}, sort_keys=False, default_flow_style=flow, allow_unicode=True
    )
    found = front(matter)
    assert (found.description, found.model) == (description.strip(), "m")
    assert found.extra == {"other": other, "list": [1]}


@settings(derandomize=True, deadline=None, database=None, max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_gives_a_definition_or_faults_with_lines(matter):
    try:
        found = front(matter)
    except CodedError as error:
        assert all(1 <= fault["line"] <= matter.count("\n") + 3 for fault in error.details["faults"])
    else:
        assert found.name
        assert json.loads(json.dumps(fields(found), ensure_ascii=False).encode()) == fields(found)

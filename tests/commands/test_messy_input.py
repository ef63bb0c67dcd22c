"""Every kind of file that we read gives the same result however an editor saved it, in any locale."""

import json
import re

import pytest

from tests.support.scripts import LINGER

DEFINITION = (
    "---\nname: poet\ndescription: Rhymes: café\nharness: claude\nwarm: true\n---\nWrite.\n\nThen stop.\n"
)
TEMPLATE = '{\n  "name": "two",\n  "arrange": "tiled",\n  "panes": [{"label": "café"}, {"label": "b"}]\n}\n'
SETTINGS = '{\n  "model": "café"\n}\n'
PROSE = "Café ☕\n\n  indented\n"

SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16-le": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-le"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
}
# These change prose, where every character is the writer's own, so they are for structured files only.
TYPED = {
    "trailing-spaces": lambda text: text.replace("\n", "  \n").encode(),
    "blank-lines-first": lambda text: ("\n \n" + text).encode(),
}
RECASED = {
    "other-case": lambda text: re.sub(
        r"\b(name|harness|warm|claude|true|arrange|tiled|panes|label)\b", lambda word: word[0].upper(), text
    ).encode()
}


def definition(cli, path):
    return {**cli.json("agent", "resolve", "--file", path), "path": None}


def template(cli, path):
    return cli.but(program="cyber-mux").json("template", "show", "--file", path, "--desugar")


def body(cli, path):
    return cli.json("mail", "read", cli.json("send", "--to", "lead", "--body-file", path)["sent"][0]["id"])[
        "body"
    ]


def brief(cli, path):
    unit = cli.json(
        "spawn", "--harness", "command", "--cwd", ".", "--brief-file", path, "--", "sh", "-c", LINGER
    )
    return cli.json("mail", "read", unit["brief"])["body"]


def settings(cli, path):
    target = cli.cwd / ".claude/settings.local.json"
    target.parent.mkdir(exist_ok=True)
    target.unlink(missing_ok=True)
    target.symlink_to(path)
    cli.json("init", "--harness", "claude")
    return json.loads(path.read_bytes())


@pytest.mark.parametrize(
    ("read", "text", "forms"),
    [
        (definition, DEFINITION, SAVED | TYPED | RECASED),
        (template, TEMPLATE, SAVED | TYPED | RECASED),
        (settings, SETTINGS, SAVED | TYPED),
        (body, PROSE, SAVED),
        (brief, PROSE, SAVED),
    ],
    ids=["definition", "template", "settings", "body", "brief"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(lead, tmp_path, read, text, forms):
    path = tmp_path / "input"
    path.write_text(text)
    expected = read(lead, path)
    ascii_only = lead.but(LANG="C", LC_ALL="C", PYTHONCOERCECLOCALE="0", PYTHONUTF8="0")
    assert "afé" in str(expected)

    for name, save in forms.items():
        path.write_bytes(save(text))
        assert read(ascii_only, path) == expected, name


@pytest.mark.parametrize(
    ("program", "args"),
    [
        ("cyberlegion", ["send", "--to", "lead", "--body-file"]),
        ("cyberlegion", ["spawn", "--harness", "claude", "--brief-file"]),
        ("cyberlegion", ["agent", "show", "--file"]),
        ("cyber-mux", ["template", "show", "--file"]),
    ],
)
def test_a_limit_is_enforced_before_the_input_is_read_whole(lead, tmp_path, program, args):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(1 << 40)
    assert lead.but(program=program).error(*args, tmp_path / "huge")["code"] == "too-large"

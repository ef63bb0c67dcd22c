"""What a corrected command line keeps, and what it must never offer."""

import sys
import tomllib
from pathlib import Path

import pytest
import toon_format

from cyberlegion.commands import LEGION
from cyberlegion.contract import extras
from cyberlegion.frontends.cli import main


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("unit clsoe w --comit", "unit close w --commit"),
        ("unit close w --dry-run", "unit close REF"),
        ("admin gc --older-than 7 --apply", "admin gc --older-than 30d"),
        ("spawn fix it --harness codex", "unit spawn --task TEXT --harness codex"),
        ("--confnied inbox", "--confined mail inbox"),
        ("--spcae=/x nonsense", "--space /x"),
        (f"send --too a --body {'x' * 400}", "mail send --to a --body TEXT"),
        ("admin link --url nats://me:secret@host:1 --nmae a", "admin link --url URL --name a"),
    ],
    ids=lambda text: text[:30],
)
def test_the_first_help_line(typed, offered, capfd):
    assert main(LEGION, typed.split()) == 2
    assert toon_format.decode(capfd.readouterr().out)["error"]["help"][0] == f"cyberlegion {offered}"


def test_the_extras_are_those_of_the_package():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    declared = {name: needs for name, needs in project["optional-dependencies"].items() if name != "dev"}
    assert {name: [requirement] for name, (_, requirement) in extras.EXTRAS.items()} == declared


@pytest.mark.parametrize(
    ("receipt", "start"),
    [("pipx_metadata.json", "pipx inject tool"), ("uv-receipt.toml", "uv pip install --python /tool/python")],
)
def test_an_extra_is_added_to_the_installation_that_runs(tmp_path, monkeypatch, receipt, start):
    (tmp_path / "tool").mkdir()
    (tmp_path / "tool" / receipt).touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "tool"))
    monkeypatch.setattr(sys, "executable", "/tool/python")
    monkeypatch.setattr(extras, "EXTRAS", {"top": (["absent_package"], "textual>=8")})
    assert extras.missing() == {"top": f"{start} 'textual>=8'"}

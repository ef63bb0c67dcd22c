"""What a corrected command line keeps, and what it must never offer."""

import re
import shlex
import sys
import tomllib
from pathlib import Path
from unittest.mock import Mock

import pytest
import toon_format

from cyberlegion.commands import LEGION, PROGRAMS, retrying
from cyberlegion.commands.call import Call
from cyberlegion.contract import extras
from cyberlegion.contract.errors import CodedError
from cyberlegion.frontends.cli import main
from tests.support.cli import BIN


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        # Spelling
        ("unit clsoe w --comit", "unit close w --commit"),
        ("--confnied inbox", "--confined mail inbox"),
        ("--spcae=/x nonsense", "--space /x"),
        ("admin migrate --from old --dry", "admin migrate --from old --dry-run"),
        ("spawn --task x --harness claude-code", "unit spawn --task x --harness claude"),
        ("spawn --task x --access readonly", "unit spawn --task x --access read"),
        ("plan run plan.yaml", ""),
        # Quoting
        ("spawn fix it --harness codex", "unit spawn --task TEXT --harness codex"),
        ("spawn --task x --allow npm test", "unit spawn --task x --allow PREFIX"),
        ("spwan --task '$(date); *'", "unit spawn --task '$(date); *'"),
        ('spwan --task "don\'t $(date)"', "unit spawn --task TEXT"),
        # No guess destroys, or lifts a guard.
        ("unit clone w", "unit close REF"),
        ("unit close w --no-force", "unit close w --FLAG"),
        ("unit close w --for", "unit close w --FLAG"),
        ("unit close w --force=no", "unit close w --FLAG"),
        ("unit close w --no-commit", "unit close w --FLAG"),
        # Nothing is dropped that may have held the command back.
        ("run plan.yaml --dry-run", "task run plan.yaml --FLAG"),
        ("spawn --task x --sandbox strict -- a", "unit spawn --task x --FLAG VALUE -- a"),
        ("stop scout", "task stop --FLAG VALUE"),
        ("spawn --task x --access look", "unit spawn --task x --access LEVEL"),
        ("spawn --task x --access edit --access read", "unit spawn --task x --access LEVEL"),
        ("spawn --task x --deadline --wait", "unit spawn --task x --deadline TIME --wait"),
        ("run --for 8 --max-tokens 1M", "task run --for TIME --max-tokens N"),
        ("admin gc --older-than 7 --apply", "admin gc --older-than TIME --apply"),
        # Nothing long or secret is repeated.
        (f"send --too a --body {'x' * 400}", "mail send --to a --body TEXT"),
        ("admin link --url nats://me:secret@host:1 --nmae a", "admin link --url URL --name a"),
        ("spawn --task x --evn KEY=secret", "unit spawn --task x --env KEY=VALUE"),
        ("spawn --task x --env secret --wiat", "unit spawn --task x --env NAME=VALUE --wait"),
    ],
    ids=lambda text: text[:40],
)
def test_the_first_help_line(typed, offered, capfd, monkeypatch):
    # A confined line names the program by its path, unless PATH finds it.
    monkeypatch.setenv("PATH", str(BIN))
    assert main(LEGION, shlex.split(typed)) == 2
    first = toon_format.decode(capfd.readouterr().out)["error"]["help"][0]
    assert first == f"cyberlegion {offered}".strip()


@pytest.mark.parametrize("way_out", ["workspace", "at", "owner"])
def test_a_way_out_repeats_no_secret_and_nothing_long(way_out, monkeypatch, capfd):
    error = CodedError("no-mux", "refused")
    error.ways_out = [way_out]
    monkeypatch.setattr(LEGION.load("unit spawn"), "run", Mock(side_effect=error))
    main(LEGION, ["spawn", "--task", "x" * 400, "--at", "pane:down", "--env", "KEY=secret"])
    assert re.search("unit spawn --task TEXT --at .* --env KEY=VALUE", capfd.readouterr().out)


@pytest.mark.parametrize("code", ["usage-error", "mux-failed"])
def test_an_example_that_changes_something_is_never_the_first_line(code):
    for program in PROGRAMS.values():
        for call in (Call(program, path, {}, print) for path in program.paths):
            first = retrying.steps(call, CodedError(code, "refused"))[0]
            is_invented = first in call.command.examples and not re.search("[A-Z]{2}", first)
            assert call.command.effect == "read" or not is_invented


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

"""Every name that a release offered is still there. `tests/test_contract.py` checks the real payloads."""

import copy

import pytest

from cyberlegion.commands import LEGION
from cyberlegion.commands.declare import Arg
from tests.released import surface
from tests.released.promises import RELEASES, broken, check_payload
from tests.test_contract import COMMANDS, case_of

FIRST = RELEASES["0.1.0"]


@pytest.mark.parametrize("part", surface.PARTS)
def test_nothing_released_is_gone_or_changed(part):
    now = surface.PARTS[part]()
    for version, release in RELEASES.items():
        assert release[part]
        assert broken(release[part], now, version) == []


def test_the_contract_test_still_makes_every_run_whose_payload_is_held():
    runs = {f"{name} (failing)" for name in COMMANDS}
    runs |= {name for name in COMMANDS if case_of(name).works is not None}
    for release in RELEASES.values():
        assert set(release["payloads"]) <= runs


@pytest.mark.parametrize(
    ("name", "replacement", "fault"),
    [
        (None, Arg("--new N", ""), None),
        (None, Arg("--new N", "", required=True), "now requires --new"),
        ("--subject", None, "--subject is gone"),
        ("--subject", Arg("--subject N", "", "count"), "kind: was 'text', is 'count'"),
        ("--subject", Arg("--subject S", "", "text", choices=["a"]), "choices: was 'any', is ['a']"),
        ("--to", Arg("--to REF", ""), "repeats: was True, is False"),
    ],
)
def test_a_flag_may_be_added_but_not_removed_or_changed(monkeypatch, name, replacement, fault):
    command = LEGION.load("mail send")
    args = [arg for arg in (*command.args, replacement) if arg and (arg.name != name or arg is replacement)]
    monkeypatch.setattr(command, "args", args)
    faults = broken(FIRST["commands"], surface.commands())
    assert len(faults) == (1 if fault else 0)
    assert all(line.endswith(fault) for line in faults)


def test_released_flags_may_not_come_to_conflict(monkeypatch):
    command = LEGION.load("mail send")
    monkeypatch.setattr(command, "exclusive", [["--subject", "--thread"], ["--new", "--thread"]])
    assert broken(FIRST["commands"], surface.commands()) == [
        "/cyberlegion mail send: --subject now conflicts with --thread"
    ]


@pytest.mark.parametrize(
    ("read", "is_kept"),
    [
        (lambda self, pane, lines=50, new=False, *, newer=None: "", True),
        (lambda self, pane="", lines=50: "", True),
        (lambda self, pane, lines=51: "", False),
        (lambda self, pane, lines: "", False),
        (lambda self, pane, rows=50: "", False),
        (lambda self, pane, *, lines=50: "", False),
        (lambda self, pane, new=False, lines=50: "", False),
        (lambda self, pane, lines=50, *, new: "", False),
        (None, False),
    ],
)
def test_a_signature_may_only_grow(monkeypatch, read, is_kept):
    monkeypatch.setattr("cyberlegion.frontends.api.mux.Mux.read", read)
    assert (broken(FIRST["python"], surface.python()) == []) == is_kept


@pytest.mark.parametrize(
    "path",
    [
        "commands/cyberlegion who",
        "commands/cyber-mux wait",
        "commands/cyberlegion (any command)/arguments/--format/choices/json",
        "errors/unit-gone",
        "errors/unit-gone/exit",
        "variables/CYBERLEGION_BRIEF",
        "mcp/mcp/mail_send",
        "mcp/mcp --allow-spawn/unit_spawn/arguments/task",
        "python/Message/fields/from_id",
        "python/CodedError/attributes/details",
    ],
)
def test_each_kind_of_name_may_come_but_not_go(path):
    fewer = holder = copy.deepcopy(FIRST)
    *parents, last = path.split("/")
    for key in parents:
        holder = holder[key]
    if isinstance(holder, list):
        holder.remove(last)
    else:
        del holder[last]
    assert broken(FIRST, fewer) == [f"/{'/'.join(parents)}: {last} is gone"]
    assert broken(fewer, FIRST) == []


def test_a_payload_may_gain_keys_but_not_lose_or_retype_one(ann):
    payload = ann.json("send", "--to", "ann", "--body=x")
    [row] = payload["sent"]
    check_payload("cyberlegion send", {**payload, "new": 1, "sent": [{**row, "new": 1}]})
    without_thread = {key: value for key, value in row.items() if key != "thread"}
    for rows in ([without_thread], [{**row, "id": 7}], [], row):
        with pytest.raises(AssertionError, match="printed more"):
            check_payload("cyberlegion send", {**payload, "sent": rows})

"""The same inputs, good and bad, through the command line, the API and MCP: the same records and codes."""

import dataclasses
import json
import os
import re

import anyio.from_thread
import pytest
from mcp import Client, StdioServerParameters

from cyberlegion import Closed, CodedError, Landing, Legion, Message, Sent, Unit
from cyberlegion.commands import LEGION
from cyberlegion.frontends.api.records import from_payload
from tests.support.git import git
from tests.support.mail import sql
from tests.support.scripts import LINGER, REPLY
from tests.support.stand_in_agent import StandIn, install

# A tool, the type of its records, and the key of the payload that holds them.
RECORDS = {
    "mail_send": (Sent, "sent"),
    "mail_reply": (Sent, "sent"),
    "mail_inbox": (Message, "messages"),
    "mail_await": (Message, "messages"),
    "mail_ack": (None, None),
    "unit_who": (Unit, "units"),
    "unit_whoami": (Unit, None),
    "unit_spawn": (Unit, None),
    "unit_resume": (Unit, "resumed"),
    "unit_close": (Closed, "closed"),
}
# MCP has no tools for these.
RECORDS |= {f"land_{verb}": (Landing, "landings") for verb in ("add", "list", "cancel")}
RECORDS["land_show"] = (Landing, None)
SCRIPT = {"task": "x", "harness": "command", "args": ["true"]}
BAD = [
    ("unit-not-found", "mail_send", {"to": ["nobody"], "body": "x"}),
    ("missing-argument", "mail_send", {"to": [], "body": "x"}),
    ("usage-error", "mail_send", {"to": [" "], "body": "x"}),
    ("usage-error", "mail_send", {"to": ["lead"], "body": " "}),
    ("usage-error", "mail_send", {"to": ["lead"], "body": "x", "thread": ""}),
    ("invalid-text", "mail_send", {"to": ["lead"], "body": "a\0b"}),
    ("too-large", "mail_send", {"to": ["lead"], "body": "x", "subject": "s" * 1001}),
    ("message-not-found", "mail_reply", {"id": "missing", "body": "x"}),
    ("message-not-found", "mail_ack", {"id": ["missing"]}),
    ("usage-error", "mail_inbox", {"limit": -1}),
    ("usage-error", "mail_inbox", {"limit": "many"}),
    ("usage-error", "mail_await", {"thread": [""], "timeout": "1ms"}),
    ("timed-out", "mail_await", {"thread": ["quiet"], "timeout": "1ms"}),
    ("usage-error", "unit_spawn", SCRIPT | {"harness": "nonsense"}),
    ("usage-error", "unit_spawn", SCRIPT | {"at": "window"}),
    ("usage-error", "unit_spawn", SCRIPT | {"task": ""}),
    ("usage-error", "unit_spawn", SCRIPT | {"branch": ""}),
    ("usage-error", "unit_spawn", SCRIPT | {"env": ["NOT A NAME=1"]}),
    ("usage-error", "unit_spawn", SCRIPT | {"cwd": ".", "base": "HEAD"}),
    ("usage-error", "unit_spawn", SCRIPT | {"access": "all"}),
    ("usage-error", "unit_spawn", SCRIPT | {"on_ask": "lead"}),
    ("usage-error", "unit_spawn", SCRIPT | {"allow": ["make"]}),
    ("usage-error", "unit_spawn", SCRIPT | {"ask_timeout": "1000ms"}),
    ("access-unsupported", "unit_spawn", SCRIPT | {"access": "read"}),
    ("path-not-found", "unit_spawn", SCRIPT | {"cwd": "missing"}),
    ("agent-not-found", "unit_spawn", SCRIPT | {"agent": "missing"}),
    ("handle-taken", "unit_spawn", SCRIPT | {"handle": "lead"}),
    ("unit-not-found", "unit_resume", {"ref": ["nobody"]}),
    ("missing-argument", "unit_resume", {"ref": []}),
    ("usage-error", "unit_resume", {"ref": ["lead"], "all": True}),
    ("unit-not-found", "unit_close", {"ref": ["nobody"]}),
]


def outcome(tool, payload):
    if "error" in payload:
        return payload["error"]["code"]
    kind, key = RECORDS[tool]
    if kind is None:
        return []
    return [from_payload(kind, row) for row in (payload[key] if key else [payload])]


def by_command(cli):
    def ask(tool, **values):
        stdin = b""
        if "\0" in values.get("body", ""):  # No argument can hold one.
            stdin, values["body_file"] = values.pop("body"), "-"
        flags, others = [], []
        for arg in LEGION.load(tool.replace("_", " ")).args:
            if arg.key in values:
                for value in values[arg.key] if arg.repeats else [values[arg.key]]:
                    if not arg.is_flag:
                        others.append(value)
                    else:
                        flags.append(arg.name if value is True else f"{arg.name}={value}")
        done = cli.run("--format=json", *tool.split("_"), *flags, "--", *others, stdin=stdin)
        return outcome(tool, json.loads(done.stdout))

    return ask


def by_tool(portal, client):
    def ask(tool, **values):
        return outcome(tool, json.loads(portal.call(client.call_tool, tool, values).content[0].text))

    return ask


def by_method(api):
    def seconds(time):
        return time and int(time.removesuffix("ms")) / 1000

    def spawn(env=(), ask_timeout=None, no_setup=False, deadline=None, **values):
        values["deadline"] = seconds(deadline)
        env = dict(each.split("=") for each in env)
        return [api.spawn(env=env, ask_timeout=seconds(ask_timeout), setup=not no_setup, **values)]

    methods = {
        "mail_send": api.send,
        "mail_reply": lambda id, body: [api.reply(id, body)],
        "mail_inbox": api.inbox,
        "mail_await": lambda thread, timeout: api.wait_all(thread, timeout=seconds(timeout)),
        "mail_ack": lambda id: api.ack(*id) or [],
        "land_add": lambda ref, **terms: api.land(*ref, **terms),
        "land_list": api.landings,
        "land_show": lambda id: [api.landing(id)],
        "land_cancel": lambda id: [api.cancel_landing(id)],
        "unit_who": api.units,
        "unit_whoami": lambda: [api.whoami()],
        "unit_spawn": spawn,
        "unit_resume": lambda ref=(), **terms: api.resume(*ref, **terms),
        "unit_close": lambda ref, **terms: api.close(*ref, **terms),
    }

    def ask(tool, **values):
        try:
            return methods[tool](**values)
        except CodedError as error:
            return error.code

    return ask


def session(ask):
    """Leaves no unread mail and no unit behind, so each way in starts from the same state."""
    seen = [ask("unit_whoami"), ask("unit_who")]
    [sent] = ask("mail_send", to=["lead"], body="é\n", subject="Hello")
    [answer] = ask("mail_reply", id=sent.id, body="answer")
    seen += [[sent, answer], ask("mail_inbox", unread=True, limit=0), ask("mail_inbox", unread=True, limit=1)]
    seen += [ask("mail_ack", id=[sent.id]), ask("mail_await", thread=[sent.thread], timeout="1ms")]

    # Equal edits within one second would be one commit, which only the first branch needs to keep.
    program = ["sh", "-c", f'pwd > edit; {REPLY} "$PORT"; {LINGER}']
    [unit] = ask(
        "unit_spawn",
        task="x",
        harness="COMMAND",
        handle="w",
        env=["PORT=3000"],
        args=program,
        deadline="3600000ms",
    )
    assert (unit.deadline, ask("unit_resume", all=True)) == ("1h", [])
    [reply] = ask("mail_await", thread=[unit.thread], timeout="60000ms")
    assert (reply.body, reply.read) == ("3000", True)
    assert ask("unit_close", ref=["w"]) == "worktree-dirty"
    seen += [
        [dataclasses.replace(unit, pane=None), reply],
        ask("unit_close", ref=["w"], commit=True, tree=True),
    ]
    assert ask("mail_inbox", unread=True) == []
    return without_what_is_minted(
        seen, [sent.id, sent.thread, answer.id, unit.id, unit.brief, unit.thread, reply.id]
    )


def without_what_is_minted(seen, minted):
    text = re.sub(r"datetime\.datetime\(.*?\)", "TIME", repr(seen))
    for number, each in enumerate(minted):
        text = text.replace(each, f"<{number}>")
    return text


@pytest.fixture
def ways_in(lead, monkeypatch, tmp_path):
    install(tmp_path / "bin")
    lead = lead.but(PATH=f"{tmp_path / 'bin'}{os.pathsep}{lead.env['PATH']}")
    monkeypatch.setattr(os, "environ", dict(lead.env))
    monkeypatch.chdir(lead.cwd)
    program, *args = lead.argv("mcp", "--allow-spawn", "--format=json")
    server = StdioServerParameters(command=program, args=args, env=lead.env, cwd=lead.cwd)
    with (
        anyio.from_thread.start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server)) as client,
        Legion() as api,
    ):
        yield {"command": by_command(lead), "api": by_method(api), "mcp": by_tool(portal, client)}


def test_every_way_in_gives_the_same_records_and_codes(ways_in, lead):
    for code, tool, values in BAD:
        codes = {name: ask(tool, **values) for name, ask in ways_in.items()}
        assert codes == dict.fromkeys(ways_in, code), (tool, values)
    assert (lead.json("inbox")["count"], lead.json("who")["count"]) == (0, 1)

    command, api, mcp = (session(ask) for ask in ways_in.values())
    assert api == command
    assert mcp == command


def test_every_way_in_grants_the_same_access_and_can_skip_the_set_up(ways_in, lead, tmp_path):
    git(lead.cwd, "config", "cyberlegion.setup", "exit 3")
    terms = {"access": "edit", "allow": ["npm test", "make"], "on_ask": "owner", "ask_timeout": "90000ms"}
    expected = {"level": "edit", "allow": ["npm test", "make"], "relays": True, "ask_timeout": 90}

    for name, ask in ways_in.items():
        assert ask("unit_spawn", **SCRIPT) == "setup-failed", name
        StandIn(tmp_path / "bin", name, hold=True)
        [unit] = ask("unit_spawn", task="x", harness="claude", handle=name, no_setup=True, **terms)
        [(recipe,)] = sql(lead, "SELECT recipe FROM units WHERE id = ?", unit.id)
        access = json.loads(recipe)["access"]
        assert {key: access[key] for key in expected} == expected, name


def test_the_command_line_and_the_api_make_plans_alike(legion, repo, monkeypatch):
    person = legion.but(cwd=repo)
    monkeypatch.setattr(os, "environ", dict(person.env))
    (repo / "cart.yaml").write_text("tasks: [{key: a, harness: claude}, {key: b, after: a}]")
    with Legion(cwd=repo) as api:
        shown, tried = (
            person.json("task", "import", "cart.yaml", "--dry-run"),
            api.import_plan("cart.yaml", dry_run=True),
        )
        assert [vars(task) | {"after": list(task.after)} for task in tried.tasks] == shown["tasks"]
        assert (tried.added, list(tried.warnings)) == (shown["added"], shown["warnings"])
        assert api.import_plan("cart.yaml").added == 2
        added = person.json("task", "add", "Do it", "--after", "b"), api.add_task("Do it", after="b")
        assert (added[0]["key"], added[0]["state"]) == ("do-it", "waiting")
        assert (added[1].key, added[1].state) == ("do-it-2", "waiting")


def test_the_command_line_and_the_api_land_alike(legion, repo, monkeypatch):
    person = legion.but(cwd=repo)
    monkeypatch.setattr(os, "environ", dict(person.env))
    with Legion(cwd=repo) as api:
        ways = {"command": by_command(person), "api": by_method(api)}
        for name, ask in ways.items():
            git(repo, "branch", name, git(repo, "commit-tree", "-p", "HEAD", "-m", name, "HEAD^{tree}"))
            assert ask("land_add", ref=[name]) == "missing-argument"
            assert ask("land_add", ref=[name], check="true", no_check=True) == "usage-error"
            [entry] = ask("land_add", ref=[name], check="echo fine", wait=True)
            assert (entry.state, entry.landed_as) == ("landed", git(repo, "rev-parse", "main"))
            assert ask("land_cancel", id=entry.id) == "landing-closed"
        for ask in ways.values():
            assert ask("land_list", all=True, limit=1) == [entry]
            [shown] = ask("land_show", id=entry.id)
            assert (shown, shown.check, shown.log.splitlines()[-1]) == (entry, "echo fine", "fine")

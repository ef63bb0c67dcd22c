"""`cyberlegion mcp`, through the official client, and over bare pipes where a client has to misbehave."""

import contextlib
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import anyio
import pytest
import toon_format
from mcp import Client, StdioServerParameters

import cyberlegion
from tests.support.folders import copy_live
from tests.support.git import git
from tests.support.mail import bodies, in_trouble, seed, send, sql, unread, with_backstop
from tests.support.scripts import LINGER, REPLY
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

MAIL_TOOLS = "mail_send mail_reply mail_inbox mail_read mail_ack mail_await mail_thread unit_who unit_whoami"
WORKERS_TOOLS = "task_show task_done task_stuck"


@pytest.fixture
def anyio_backend():
    return "asyncio"


def connect(cli, *flags, **options):
    program, *args = cli.argv("mcp", *flags)
    return Client(StdioServerParameters(command=program, args=args, env=cli.env, cwd=cli.cwd), **options)


async def use(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    [content] = result.content
    payload = toon_format.decode(content.text)
    assert result.is_error == ("error" in payload)
    return payload


async def follow(client, line):
    tool, _, arguments = line.partition(" ")
    return await use(client, tool, **json.loads(arguments))


def waiters(unit):
    return len([path for path in unit.hub.glob(f"bells/{unit.id}/await-*") if "." not in path.name])


async def until_waiters(unit, count):
    await anyio.to_thread.run_sync(until, lambda: waiters(unit) == count, f"{count} waiters")


def without_backstop(unit):
    """So that only a ring can end a wait."""
    return with_backstop(unit, 3600)


@contextlib.contextmanager
def waiting_on_pipes(unit):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with without_backstop(unit).start("mcp", **pipes) as server:

        def tell(method, params, **more):
            message = {"jsonrpc": "2.0", "method": method, "params": params, **more}
            server.stdin.write(json.dumps(message).encode() + b"\n")

        try:
            about = {"name": "test", "version": "1"}
            tell(
                "initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about}, id=1
            )
            server.stdout.readline()
            tell("notifications/initialized", {})
            tell("tools/call", {"name": "mail_await"}, id=2)
            until(lambda: waiters(unit), "the waiter")
            yield server
        finally:
            server.kill()


async def test_spawn_await_and_close_by_following_help(lead, tmux):
    async with connect(lead, "--allow-spawn") as client:
        job = {"harness": "command", "task": "count", "args": ["sh", "-c", f"{REPLY} 42; {LINGER}"]}
        unit = await use(client, "unit_spawn", **job)
        assert bodies(await follow(client, unit["help"][0])) == ["42"]
        assert (await use(client, "mail_inbox", unread=True))["count"] == 0
        assert (await use(client, "unit_close", ref=[unit["id"]]))["count"] == 1

        second = await use(client, "unit_spawn", wait=True, **job)
        assert second["reply"]["body"] == "42"
        assert (await follow(client, second["help"][0]))["closed"][0]["id"] == second["id"]
        tools = (await client.list_tools()).tools
    assert tmux.run("list-panes", "-a", "-F", "#{pane_id}") == tmux.first_pane
    assert [tool.name for tool in tools if tool.annotations.destructive_hint] == ["unit_close"]
    assert size(tools) < 12800


@pytest.mark.lengthy
async def test_outside_any_pane_a_client_spawns_as_the_owner_only_if_it_was_started_so(legion, host, repo):
    person = legion.but(cwd=repo, **host.env)
    job = {"harness": "command", "task": "count", "args": ["sh", "-c", f"{REPLY} 42; {LINGER}"]}
    async with connect(person, "--allow-spawn") as client:
        assert (await use(client, "unit_spawn", **job))["error"]["code"] == "not-registered"
    person.json("unit", "register", "--standing")
    async with connect(person, "--allow-spawn", "--owner", "owner") as client:
        unit = await use(client, "unit_spawn", **job)
        assert bodies(await follow(client, unit["help"][0])) == ["42"]
    assert host.run("list-sessions", "-F", "#S").startswith("legion-shop-")


async def test_a_spawn_names_no_file_outside_the_units_folder(lead, tmp_path):
    definition = "---\nname: counter\n---\n"
    (tmp_path / "outside.md").write_text(definition)
    (lead.cwd / "inside.md").write_text(definition)
    (lead.cwd / "link.md").symlink_to(tmp_path / "outside.md")
    job = {"harness": "command", "task": "count", "args": ["sh", "-c", LINGER]}
    async with connect(lead, "--allow-spawn") as client:
        for path in (
            {"agent_file": "../outside.md"},
            {"agent_file": "link.md"},
            {"worktree_path": "../tree"},
        ):
            assert (await use(client, "unit_spawn", **job, **path))["error"]["code"] == "confined"
        unit = await use(client, "unit_spawn", **job, agent_file="inside.md", cwd=str(tmp_path))
        assert unit["handle"].startswith("counter-")
    assert not (tmp_path / "tree").exists()


@pytest.mark.lengthy
async def test_a_lead_does_a_task_and_runs_its_plan_detached(lead):
    git(lead.cwd, "config", "cyberlegion.check", "true")
    tasks = [{"key": key, "title": key, "changes": False} for key in ("look", "ask")]
    (lead.cwd / "cart.json").write_text(json.dumps({"tasks": tasks}))
    async with connect(lead, "--allow-spawn") as client:
        assert (await use(client, "task_import", file="cart.json"))["added"] == 2
        await use(client, "task_claim", key="look")
        assert (await use(client, "task_show"))["key"] == "look"
        assert (await use(client, "task_done", summary="All is well"))["state"] == "done"
        await use(client, "task_claim", key="ask")
        assert (await use(client, "task_stuck", why="Which currency?"))["state"] == "parked"
        await use(client, "task_retry", key=["ask"])
        await use(client, "task_cancel", key=["ask"])

        started = await use(client, "task_run", detach=False)
        [mail] = (await use(client, "mail_await", thread=[started["thread"]], timeout="60s"))["messages"]
        report = await use(client, "task_report")

    assert started["pane"] and "cart" in mail["subject"]
    assert [task["state"] for task in report["tasks"]] == ["done", "cancelled"]


def size(tools):
    listed = [tool.model_dump(by_alias=True, exclude_none=True) for tool in tools]
    return len(json.dumps(listed, separators=(",", ":")))


async def test_by_default_the_tools_are_few_and_confined(ann, bob, tmp_path):
    (tmp_path / "outside").write_text("private")
    (ann.cwd / "inside").write_text("a plan")
    async with connect(ann) as client:
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == [*MAIL_TOOLS.split(), *WORKERS_TOOLS.split()]
        read_only = [tool.name for tool in tools if tool.annotations.read_only_hint]
        assert read_only == ["mail_inbox", "mail_thread", "unit_who", "unit_whoami", "task_show"]
        assert size(tools) < 5800

        for arguments, code in (
            ({"body_file": "../outside"}, "confined"),
            ({"body_file": "/dev/stdin"}, "confined"),
            ({"body_file": "-"}, "confined"),
            ({"body": "x", "from": "label"}, "confined"),
            ({"body": "x", "owner": "boss"}, "unknown-flag"),
            ({"body": "x", "space": str(tmp_path)}, "unknown-flag"),
            ({"body": "x", "no_nudge": "no"}, "usage-error"),
            ({"body": ["x"]}, "usage-error"),
            ({"body": "\0"}, "invalid-text"),
        ):
            assert (await use(client, "mail_send", to="bob", **arguments))["error"]["code"] == code, arguments
        assert (await use(client, "unit_close", ref="bob"))["error"]["code"] == "usage-error"
        await use(client, "mail_send", to=["bob"], body_file="inside")
    assert unread(bob) == ["a plan"]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_payloads_and_errors_are_those_of_the_command_line(ann, bob, mode):
    send(bob, "ann", "日本 " * 40)
    async with connect(ann, mode=mode) as client:
        for line, arguments in (
            ("mail inbox", {}),
            ("mail inbox --full", {"full": True}),
            ("mail inbox --limit -1", {"limit": -1}),
            ("mail send --to nobody --body x", {"to": ["nobody"], "body": "x"}),
            ("mail send --to bob", {"to": ["bob"]}),
            ("mail send --to '' --body x", {"to": [""], "body": "x"}),
            ("mail read nonsense", {"id": "nonsense"}),
            ("mail ack x --all", {"id": ["x"], "all": True}),
            ("mail await --timeout 5", {"timeout": 5}),
            ("mail await --thread t --timeout 1ms", {"thread": ["t"], "timeout": "1ms"}),
        ):
            words = shlex.split(line)
            both = [
                await use(client, "_".join(words[:2]), **arguments),
                toon_format.decode(ann.run(*words).stdout),
            ]
            helps = [payload.get("error", payload).pop("help") for payload in both]
            assert both[0] == both[1]
            assert len(helps[0]) == len(helps[1])


async def test_a_stalled_wait_ends_with_its_cause_and_the_api_raises_the_same(ann, bob):
    send(ann, "bob", "a question", "--thread", "job")
    in_trouble(bob, bob.id, "context-full")
    async with connect(ann) as client:
        error = (await use(client, "mail_await", thread=["job"]))["error"]
        assert (error["code"], error["details"]["cause"]) == ("unit-stalled", "context-full")
        assert error["details"]["awaited"][0]["trouble"]["message"] == "the API's words"
        assert (await follow(client, error["help"][-1]))["error"]["code"] == "unit-stalled"

    with cyberlegion.Legion(space=str(ann.hub)) as api:
        api.register("cy")
        api.send("bob", "another question", thread="other")
        with pytest.raises(cyberlegion.CodedError) as raised:
            api.wait("other", timeout=30)
    assert (raised.value.code, raised.value.details["awaited"]) == (
        error["code"],
        error["details"]["awaited"],
    )


async def test_waits_hold_up_no_other_call_and_a_cancelled_one_consumes_nothing(ann, bob):
    async with connect(without_backstop(ann)) as client:
        async with anyio.create_task_group() as group:
            # More than the threads that the SDK would allow.
            for _ in range(45):
                group.start_soon(use, client, "mail_await")
            await until_waiters(ann, 45)
            await use(client, "mail_send", to=["bob"], body="meanwhile")
            group.cancel_scope.cancel()
        await until_waiters(ann, 0)

        send(bob, "ann", "late")
        assert (unread(ann), unread(bob)) == (["late"], ["meanwhile"])
        assert bodies(await use(client, "mail_await")) == ["late"]
    assert unread(ann) == []


async def test_a_cancelled_spawn_leaves_the_unit_and_its_reply(lead):
    job = f"cyberlegion mail await --thread go; {REPLY} done; {LINGER}"
    arguments = {"harness": "command", "task": "x", "handle": "w", "wait": True, "args": ["sh", "-c", job]}
    async with connect(without_backstop(lead), "--allow-spawn") as client:
        async with anyio.create_task_group() as group:
            group.start_soon(client.call_tool, "unit_spawn", arguments)
            await until_waiters(lead, 1)
            group.cancel_scope.cancel()
        await until_waiters(lead, 0)
        send(lead, "w", "now", "--thread", "go")
        assert until(lambda: unread(lead), "the reply") == ["done"]


def test_the_server_ends_with_its_client_in_mid_wait(ann):
    with waiting_on_pipes(ann) as server:
        server.stdin.close()
        assert (server.wait(30), waiters(ann)) == (0, 0)


def test_an_answer_that_could_not_be_written_consumes_nothing(ann, bob):
    with waiting_on_pipes(ann) as server:
        server.stdout.close()
        send(bob, "ann", "keep me")
        until(lambda: not waiters(ann), "the wait to end")
        server.stdin.close()
        assert server.wait(30) == 0
    assert unread(ann) == ["keep me"]


async def test_the_servers_own_flags_apply_to_every_tool(legion, tmp_path):
    other = legion.but(CYBERLEGION_ROOT=tmp_path / "other")
    other.id = other.json("unit", "register", "--standing", "--handle", "boss")["id"]
    seed(other, ["for the boss"])
    async with connect(legion, "--space", other.hub, "--owner", "boss") as client:
        inbox = await use(client, "mail_inbox")
        assert (await follow(client, inbox["help"][0]))["body"] == "for the boss"
        assert (await use(client, "mail_inbox"))["unread"] == 0
    assert not legion.hub.exists()


async def test_a_caller_is_registered_on_first_use_only_if_it_can_be_recognised(legion, tmux):
    async with connect(legion) as client:
        error = (await use(client, "unit_whoami"))["error"]
        assert error["code"] == "not-registered"
        assert error["help"][-1].endswith(" mcp --owner owner")
    seated = legion.but(**tmux.env_of(tmux.first_pane))
    async with connect(seated) as client:
        assert (await use(client, "unit_whoami"))["id"] == seated.json("unit", "whoami")["id"]


async def test_a_hub_that_was_upgraded_or_moved_is_not_written_to(ann, bob):
    async with connect(ann) as client:
        await use(client, "mail_send", to="bob", body="first")
        ann.hub.rename(ann.hub.with_name("aside"))
        assert (await use(client, "mail_send", to="bob", body="x"))["error"]["code"] == "not-registered"
        ann.hub.with_name("aside").rename(ann.hub)
        await use(client, "mail_send", to="bob", body="second")
        assert sorted(unread(bob)) == ["first", "second"]
        sql(ann, "PRAGMA user_version = 999")
        assert (await use(client, "mail_send", to="bob", body="x"))["error"]["code"] == "hub-too-new"


def test_without_the_sdk_the_error_says_how_to_install_it(legion):
    code = "import sys; sys.modules['mcp'] = None; del sys.argv[0]; exec(open(sys.argv[0]).read())"
    legion.prefix = [sys.executable, "-c", code]
    error = legion.error("mcp")
    assert error["code"] == "extra-missing"
    words = shlex.split(error["message"].partition("install it with: ")[2])
    assert (words[-1], sys.executable in words) == ("mcp>=2.4,<3", True)


async def test_a_running_server_needs_nothing_more_of_its_package(ann, tmp_path):
    package = tmp_path / "site/cyberlegion"
    copy_live(Path(cyberlegion.__file__).parent, package)
    ann.json("unit", "register", "--standing")

    async with connect(ann.but(PYTHONPATH=package.parent)) as client:
        shutil.rmtree(package)
        sent = await use(client, "mail_send", to=["owner", "ann"], body="news")
        listed = await use(client, "unit_who", all=True)

    assert (sent["count"], listed["count"]) == (2, 2)

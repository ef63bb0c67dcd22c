"""Who am I, and who else is there: `unit register`, `whoami`, `who` and `prune`, without hooks."""

import contextlib

import pytest

from tests.support.confinement import without_processes
from tests.support.hosts import StandIn, in_pane, shell_named
from tests.support.mail import bodies, seed, send, sql, unread
from tests.support.scripts import LINGER, script
from tests.support.tmux import TmuxServer
from tests.support.waiting import until

STAMPS = ("process", "shell", "harness_process")


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def server(tmp_path, cleanup):
    """Starts another tmux server, whose panes have the variables of a caller."""

    def start(cli):
        started = TmuxServer(tmp_path / "other-tmux", env=cli.but(CYBER_MUX=None).env)
        cleanup.callback(started.stop)
        return started

    return start


@pytest.fixture
def agent(cleanup):
    """Starts a stand-in for a harness's process."""

    def start(cli, *argv):
        started = StandIn(cli, *argv)
        cleanup.callback(started.end)
        return started

    return start


def me(cli):
    return cli.json("unit", "whoami")["id"]


def is_nobody(cli):
    return cli.error("unit", "whoami")["code"] == "not-registered"


def register(cli, *flags):
    return cli.json("unit", "register", *flags)


def statuses(cli, *flags):
    return {unit["handle"]: unit["status"] for unit in cli.json("who", *flags)["units"]}


def seated(cli, server):
    return cli.but(**server.env_of(server.first_pane))


def reboot(cli):
    for column in STAMPS:
        sql(cli, f"UPDATE units SET {column} = 'an earlier boot' || substr({column}, instr({column}, '|'))")


def test_a_caller_with_no_pane_is_told_the_variable_that_names_it(legion):
    assert is_nobody(legion)
    unit = register(legion)
    name, _, value = unit["export"].partition("=")

    assert (me(legion.but(**{name: value})), unit["status"]) == (unit["id"], "active")
    assert is_nobody(legion)
    assert is_nobody(legion.but(**{name: "stale"}))


def test_an_id_that_the_caller_made_up_names_it_once_registered(legion):
    job = legion.but(CYBERLEGION_AGENT_ID="nightly-job")
    assert register(job)["id"] == me(job)


def test_whoami_and_who_describe_a_unit_in_a_pane(lead, tmux, repo):
    seed(lead, ["one", "two"])
    expected = {"id": lead.id, "handle": "lead", "status": "active", "harness": None, "spawnedBy": None}
    assert lead.json("unit", "whoami").items() >= expected.items()

    expected |= {"pane": tmux.first_pane, "unread": 2, "repo": str(repo), "branch": "main", "worktree": None}
    [unit] = lead.json("who")["units"]
    assert unit.items() >= expected.items()
    home = lead.json()
    assert (home["self"]["id"], home["unread"], home["units"]) == (lead.id, 2, [unit])


def test_registering_again_or_renaming_keeps_the_id_and_the_inbox(lead, ann):
    seed(lead, ["kept"])

    assert register(lead).items() >= {"id": lead.id, "handle": "lead"}.items()
    assert lead.error("unit", "register", "--handle", "ann")["code"] == "handle-taken"
    assert register(lead, "--handle", "chief", "--harness", "codex")["harness"] == "codex"
    assert send(ann, "chief", "new")["to"] == lead.id
    assert ann.error("send", "--to", "lead", "--body", "x")["code"] == "unit-not-found"
    assert unread(lead) == ["kept", "new"]


def test_a_standing_unit_is_made_once_and_is_nobodys_identity(lead):
    boss = register(lead, "--standing", "--handle", "boss")

    assert (boss["status"], boss["pane"]) == ("standing", None)
    assert register(lead, "--standing", "--handle", "boss")["id"] == boss["id"]
    assert (me(lead), lead.json("unit", "whoami", "--owner", "boss")["id"]) == (lead.id, boss["id"])
    assert lead.error("unit", "register", "--standing", "--handle", "lead")["code"] == "handle-taken"
    assert lead.error("unit", "register", "--handle", "boss")["code"] == "handle-taken"


def test_handles_that_a_slug_would_merge_are_distinct_units(legion):
    handles = ["日本", "中国", "a b", "a/b", "A B", "é" * 64]
    units = [legion.registered(handle) for handle in handles]

    rows = units[0].json("send", "--body", "x", *(f"--to={handle}" for handle in handles))["sent"]
    assert [row["to"] for row in rows] == [unit.id for unit in units]
    assert [unit["handle"] for unit in legion.toon("who")["units"]] == handles


def test_a_bad_handle_registers_nobody(legion, ann):
    bad = dict.fromkeys(["", "a@b", "-x", "two\nlines", "\x1b[1m"], "usage-error")
    for handle, code in (bad | {"x" * 65: "too-large", "ann": "handle-taken"}).items():
        assert legion.error("unit", "register", f"--handle={handle}")["code"] == code, handle
    assert list(statuses(legion, "--all")) == ["ann"]


def test_another_units_id_cannot_be_a_handle(legion, ann):
    # An id outranks a handle, so mail to that handle would go to the other unit.
    for flags in ([], ["--standing"]):
        assert legion.error("unit", "register", "--handle", ann.id, *flags)["code"] == "handle-taken"


def test_an_exited_unit_answers_to_its_handle_until_another_takes_it(lead, legion, tmux, ann):
    tmux.stop()
    assert send(ann, "lead", "for the first")["to"] == lead.id

    second = legion.registered("lead")
    assert send(ann, "lead", "for the second")["to"] == second.id != lead.id
    assert unread(second) == ["for the second"]


def test_a_branch_that_two_units_share_is_ambiguous(legion, repo):
    ann, bob = (legion.but(cwd=repo).registered(handle) for handle in ("ann", "bob"))
    error = ann.error("send", "--to", "main", "--body", "x")

    assert (error["code"], error["exit"]) == ("ambiguous-unit", 2)
    assert {each["id"] for each in error["candidates"]} == {ann.id, bob.id}
    assert unread(ann) == unread(bob) == []
    named = legion.registered("main")
    assert send(ann, "main")["to"] == named.id


def test_the_same_pane_id_on_another_server_is_a_stranger(lead, legion, tmux, server):
    other = server(legion)
    assert other.first_pane == tmux.first_pane
    stranger = seated(legion, other)
    for each, text in ((tmux, "mine"), (other, "theirs")):
        each.run("send-keys", "-t", each.first_pane, f"echo {text}", "Enter")

    assert is_nobody(stranger)
    assert is_nobody(stranger.but(CYBERLEGION_AGENT_ID=lead.id))
    assert register(stranger)["id"] != lead.id
    until(lambda: "mine" in stranger.json("unit", "read", "lead")["text"], "the unit's own screen")
    stranger.json("unit", "close", "lead")
    assert other.run("list-panes", "-a", "-F", "#{pane_id} #{pane_dead}") == f"{other.first_pane} 0"


def test_after_a_restart_the_pane_with_the_same_id_is_a_stranger(lead, legion, tmux, ann):
    unit = lead.json(*script(LINGER, "--cwd", ".", "--handle", "worker"))
    tmux.restart()
    assert tmux.run("new-window", "-d", "-P", "-F", "#{pane_id}", "cat") == unit["pane"]

    assert is_nobody(seated(legion, tmux))
    assert is_nobody(legion.but(**tmux.env_of(unit["pane"])))
    found = statuses(legion)
    # The notice of the worker's exit goes on to the owner, who may have been made by now.
    found.pop("owner", None)
    assert found == {"lead": "exited", "worker": "exited", "ann": "active"}
    assert send(ann, "worker")["wake"] == "unreachable"
    assert legion.error("unit", "focus", "lead")["code"] == "pane-not-found"
    legion.json("unit", "close", "lead", "worker")
    assert tmux.run("list-panes", "-a", "-F", "#{pane_dead}").split() == ["0", "0"]
    assert tmux.run("capture-pane", "-p", "-t", unit["pane"]).strip() == ""


def test_a_server_that_inherited_an_identity_does_not_pass_it_to_its_panes(legion, agent, server):
    variables = {"CLAUDE_CODE_SESSION_ID": "starter", "CLAUDECODE": "1"}
    starter = register(agent(legion.but(**variables), "claude").caller)["id"]
    other = server(legion.but(CYBERLEGION_AGENT_ID=starter, **variables))
    pane = in_pane(legion, other, other.first_pane)

    assert is_nobody(pane)
    unit = register(pane)
    assert (unit["pane"], unit["harness"]) == (other.first_pane, None)
    assert me(pane) == unit["id"] != starter


@pytest.mark.parametrize("inherited", ["the pane", "the variable"])
def test_a_nested_agent_is_not_its_parent(legion, tmux, agent, inherited):
    env = seated(legion, tmux) if inherited == "the pane" else legion.but(CYBERLEGION_AGENT_ID="outer")
    parent = agent(env.but(CLAUDE_CODE_SESSION_ID="outer"), "claude").caller
    unit = register(parent, "--handle", "parent")
    send(legion, "parent", "private", "--from", "cron", "--no-nudge")
    before = parent.json("unit", "whoami")
    inner = shell_named("claude", legion.cwd)
    nested = parent.child(inner, "-c", '"$@"; exit $?', "claude", CLAUDE_CODE_SESSION_ID="inner")

    assert nested.error("mail", "ack", "--all")["code"] == "not-registered"
    assert register(nested, "--handle", "nested")["id"] != unit["id"]
    assert (parent.json("unit", "whoami"), unread(parent)) == (before, ["private"])
    # A later context of the parent, as after /clear, is still the parent.
    assert me(parent.child(CLAUDE_CODE_SESSION_ID="cleared")) == unit["id"]


def test_a_resumed_session_is_the_same_unit(legion, agent):
    session = legion.but(CLAUDE_CODE_SESSION_ID="one")
    first = agent(session, "claude")
    unit = register(first.caller, "--handle", "lead")
    first.end()
    assert statuses(legion) == {"lead": "exited"}

    assert register(agent(session, "claude").caller)["id"] == unit["id"]
    assert statuses(legion) == {"lead": "active"}


@pytest.mark.parametrize("sandboxed", [False, True])
def test_two_codex_sessions_with_one_environment_are_two_units(legion, tmux, agent, sandboxed):
    env = seated(legion, tmux).but(CYBERLEGION_AGENT_ID="of-the-first")
    if sandboxed:
        one, two = (without_processes(env).but(CODEX_THREAD_ID=thread) for thread in ("one", "two"))
    else:
        daemon = agent(env, "codex", "app-server").caller
        one, two = (daemon.child(CODEX_THREAD_ID=thread) for thread in ("one", "two"))

    first = register(one)
    assert is_nobody(two)
    second = register(two)
    assert (me(one), me(two), first["harness"]) == (first["id"], second["id"], "codex")
    send(one, second["id"], "for two", "--no-nudge")
    assert (unread(one), unread(two)) == ([], ["for two"])


def test_after_a_reboot_all_have_exited_and_adopting_brings_back_id_inbox_and_children(lead, legion, server):
    child = lead.json(*script(LINGER, "--cwd", ".", "--handle", "child"))
    legion.registered("paneless")
    register(legion, "--standing", "--handle", "boss")
    seed(lead, ["the reply"], sender=child["id"])
    reborn = seated(legion, server(legion))
    assert reborn.error("unit", "register", "--adopt", "lead")["code"] == "unit-running"
    reboot(legion)

    assert statuses(legion) == dict.fromkeys(["lead", "child", "paneless"], "exited") | {"boss": "standing"}
    assert is_nobody(lead)
    unit = register(reborn, "--adopt", "lead")
    assert (unit["id"], unit["handle"], unit["status"], me(reborn)) == (lead.id, "lead", "active", lead.id)
    assert unread(reborn) == ["the reply"]
    assert [each["id"] for each in legion.json("who")["units"] if each["spawnedBy"] == lead.id] == [
        child["id"]
    ]


def test_a_session_that_registered_before_adopting_brings_its_mail_along(lead, tmux, ann):
    seed(lead, ["old"])
    seed(ann, ["new"])
    tmux.stop()

    assert register(ann, "--adopt", "lead")["id"] == me(ann) == lead.id
    assert unread(ann) == ["old", "new"]
    assert statuses(ann, "--all") == {"lead": "active"}


def test_only_an_exited_unit_can_be_adopted(legion, ann):
    register(legion, "--standing", "--handle", "boss")
    legion.json("unit", "close", "ann")
    for ref, code in {"boss": "unit-running", "ann": "unit-gone", "nobody": "unit-not-found"}.items():
        assert legion.error("unit", "register", "--adopt", ref)["code"] == code


def test_prune_drops_a_dead_unit_from_who_and_keeps_its_mail(lead, legion, tmux, ann):
    seed(lead, ["kept"])
    tmux.stop()

    assert [unit["id"] for unit in legion.json("unit", "prune")["pruned"]] == [lead.id]
    assert legion.json("unit", "prune")["count"] == 0
    assert statuses(legion) == {"ann": "active"}
    assert statuses(legion, "--all") == {"ann": "active", "lead": "exited"}
    assert bodies(legion.json("mail", "thread", "seeded")) == ["kept"]


def test_a_unit_that_was_silent_for_years_is_not_pruned(lead, ann):
    sql(lead, "UPDATE units SET created_at = 1, named_at = 1, status_at = 1")
    assert lead.json("unit", "prune")["count"] == 0
    assert statuses(lead) == {"lead": "active", "ann": "active"}


def test_a_probe_from_another_pid_namespace_is_no_evidence(lead, legion):
    sandboxed = without_processes(legion)

    assert sandboxed.json("unit", "prune")["count"] == 0
    assert sandboxed.error("unit", "register", "--handle", "lead")["code"] == "handle-taken"
    assert statuses(sandboxed) == statuses(legion) == {"lead": "active"}


def test_a_pid_that_another_process_has_taken_is_evidence(lead, legion):
    sql(lead, "UPDATE units SET process = process || '0'")
    assert statuses(legion) == {"lead": "exited"}

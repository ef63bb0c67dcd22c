"""Prints the tables in docs/performance.md. Ratios come from one interleaved run."""

import argparse
import json
import os
import platform
import select
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil

from benchmarks import heavy, landing, peer, plans
from benchmarks.hubs import BODY, LEGION, Bench
from benchmarks.linked import Linked
from benchmarks.timing import Case, execute, medians, peak_megabytes
from cyberlegion import Legion
from tests.support.cli import scratch_env
from tests.support.tmux import TmuxServer

MUX = str(Path(sys.executable).with_name("cyber-mux"))
SEND = ("mail", "send", "--to", "worker-1", "--body", BODY, "--no-nudge")
LARGE = ", large hub"


def hot_cases(bench):
    def with_news(_):
        assert "race in the cache" in bench.hook()

    def waiting(_):
        assert "matched" in bench.run("mail", "await")

    return [
        Case("mail send --no-nudge", lambda _: bench.run(*SEND)),
        Case("mail inbox --unread", lambda _: bench.run("mail", "inbox", "--unread"), prepare=bench.deliver),
        Case("mail ack", lambda message: bench.run("mail", "ack", message), prepare=bench.deliver),
        Case("hook, with news", with_news, prepare=bench.deliver),
        Case("mail await, with mail waiting", waiting, prepare=bench.deliver),
        Case("who", lambda _: bench.run("who")),
        Case("from a send's commit until await has printed", bench.wake, prepare=bench.start_waiter),
    ]


def other_cases(bench):
    def no_news(_):
        assert bench.hook() == ""

    def command_to_waiter(started):
        waiter, thread = started
        began = time.perf_counter()
        argv = [LEGION, "send", "--to", "lead", "--thread", thread, "--body", BODY]
        with subprocess.Popen(argv, env=bench.env, stdout=subprocess.DEVNULL):
            select.select([waiter.stdout], [], [])
            seconds = time.perf_counter() - began
        waiter.communicate()
        return seconds

    return [
        Case("floor", lambda _: execute([sys.executable, "-c", "import sqlite3, json"], bench.env)),
        Case("hook, with no news", no_news, prepare=bench.hook),
        Case("from starting a send until await has printed", command_to_waiter, prepare=bench.start_waiter),
    ]


def pane_cases(bench, tmux):
    env = {**bench.env, "CLAUDE_CODE_SESSION_ID": "", "CYBER_MUX": "tmux", **tmux.env_of(tmux.first_pane)}
    pane = tmux.run("new-window", "-d", "-P", "-F", "#{pane_id}", "cat")
    spawn = [
        LEGION,
        "spawn",
        "--harness",
        "command",
        "--cwd",
        ".",
        "--task",
        "x",
        "--format=json",
        "--",
        "cat",
    ]
    spawned = []

    def close_the_last():
        if spawned:
            bench.run("unit", "close", json.loads(spawned.pop())["id"])

    return [
        Case("cyber-mux list", lambda _: execute([MUX, "list"], env)),
        Case("cyber-mux read", lambda _: execute([MUX, "read", pane], env)),
        Case("cyber-mux send text", lambda _: execute([MUX, "send", "text", pane, "x\n"], env)),
        Case(
            "spawn --harness command --cwd .",
            lambda _: spawned.append(execute(spawn, env)),
            prepare=close_the_last,
        ),
    ]


def resident_cases(bench, stack):
    """The two ways in that keep the hub open."""
    os.environ.update(bench.env)
    api = stack.enter_context(Legion())
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    server = stack.enter_context(subprocess.Popen([LEGION, "mcp"], env=bench.env, **pipes))

    def ask(method, **params):
        print(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
            file=server.stdin,
            flush=True,
        )
        result = json.loads(server.stdout.readline())["result"]
        assert not result.get("isError"), result

    ask(
        "initialize",
        protocolVersion="2025-06-18",
        capabilities={},
        clientInfo={"name": "bench", "version": "1"},
    )
    print(
        json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=server.stdin, flush=True
    )
    arguments = {"to": ["worker-1"], "body": BODY, "no_nudge": True}
    return [
        Case("send, Python API", lambda _: api.send("worker-1", BODY, nudge=False)),
        Case("send, MCP", lambda _: ask("tools/call", name="mail_send", arguments=arguments)),
    ]


def other_figures(small, large):
    waiter, _ = small.start_waiter()
    process = psutil.Process(waiter.pid)
    before = sum(process.cpu_times()[:2])
    time.sleep(20)
    yield "An idle waiter, over 20 s", f"{(sum(process.cpu_times()[:2]) - before) / 20:.2%} of a core"
    waiter.kill()
    waiter.communicate()
    peaks = []
    for args in (
        SEND,
        ("inbox", "--unread"),
        ("mail", "await"),
        ("who",),
        ("mail", "hook", "--event=PostToolUse"),
    ):
        large.deliver()
        peaks.append(peak_megabytes([LEGION, *args], large.env, large.payload))
    yield "The most memory of those, large hub", f"{max(peaks):.0f} MB"
    for args in (("who",), ("inbox",)):
        rows = [line for line in large.run(*args).splitlines() if line.startswith("  ") and line[2] != "-"]
        yield (
            f"A default row of `{args[0]}`",
            f"{sum(len(row.encode()) + 1 for row in rows) / len(rows):.0f} bytes",
        )


def report(cases, seconds):
    print("| What | ms | Ratio |\n|---|---|---|")
    for case in cases:
        ratio = seconds[case.name] / seconds[case.against]
        basis = "floor" if case.against == "floor" else "small"
        print(f"| {case.name} | {seconds[case.name] * 1000:.1f} | {ratio:.2f} × {basis} |")


def report_speed(folder, env, options, stack):
    tmux = TmuxServer(folder / "tmux")
    stack.callback(tmux.stop)
    small, resident, panes = (
        Bench(folder / name, env, units=10, mail=100) for name in ("small", "resident", "panes")
    )
    large = Bench(folder / "large", env, units=1000, mail=options.messages)
    os.sync()

    cases = other_cases(small) + hot_cases(small) + pane_cases(panes, tmux) + resident_cases(resident, stack)
    for case in hot_cases(large):
        cases.append(Case(case.name + LARGE, case.run, prepare=case.prepare, against=case.name))
    linked = Linked(folder / "linked", env, stack)
    cases.append(linked.case())
    if why := peer.why_not():
        print(f"hcom is left out: {why}.", file=sys.stderr)
    else:
        cases += peer.cases(folder / "hcom")
    report(cases, medians(cases, options.rounds))
    print("\n| What | Figure |\n|---|---|")
    for row in (*other_figures(small, large), linked.throughput()):
        print(f"| {' | '.join(row)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--messages", type=int, default=1_000_000, help="in the large hub")
    parser.add_argument("--folder", help="where the scratch hubs go; its disk decides what a commit costs")
    parser.add_argument("--part", choices=["speed", "heavy", "landing", "plans"], help="only this part")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        folder = Path(scratch)
        env = scratch_env(folder)
        if options.part in (None, "speed"):
            with ExitStack() as stack:
                report_speed(folder, env, options, stack)
            print()
        if options.part in (None, "heavy"):
            heavy.report(folder, env)
            print()
        if options.part in (None, "landing"):
            landing.report(folder / "landing", env)
            print()
        if options.part in (None, "plans"):
            plans.report(folder / "plans", env)
            print()
    machine = (
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, load {os.getloadavg()[1]:.1f}"
    )
    print(f"{machine}; Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}")


if __name__ == "__main__":
    main()

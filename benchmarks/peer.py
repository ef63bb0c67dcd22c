"""hcom, a peer written in Rust, side by side. It checks for updates, so it runs only without a network."""

import select
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil

from benchmarks.hubs import BODY
from benchmarks.timing import Case, execute

HCOM = Path(sys.executable).with_name("hcom")


def why_not():
    if not HCOM.exists():
        return "it is not installed"
    return None if [name for _, name in socket.if_nameindex()] == ["lo"] else "it needs a network namespace"


def cases(folder):
    folder.mkdir()
    env = {"HOME": str(folder), "PATH": "/usr/bin:/bin", "HCOM_RELAY_ENABLED": "0"}

    def start():
        # It forgets an agent that has been silent for a while.
        for name in ("lead", "peer", "waiter"):
            execute([HCOM, "start", "--as", name], env)

    def send(to):
        return execute([HCOM, "send", f"@{to}", "--name", "lead", "--", BODY], env)

    def listen():
        start()
        argv = [HCOM, "listen", "--name", "waiter", "--timeout", "10", "--json"]
        listener = subprocess.Popen(argv, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        time.sleep(0.1)
        assert psutil.Process(listener.pid).is_running()
        return listener

    def wake(listener):
        started = time.perf_counter()
        sender = subprocess.Popen(
            [HCOM, "send", "@waiter", "--name", "lead", "--", BODY], env=env, stdout=subprocess.DEVNULL
        )
        select.select([listener.stdout], [], [])
        seconds = time.perf_counter() - started
        assert "race in the cache" in listener.communicate()[0].decode()
        sender.wait()
        return seconds

    return [
        Case("hcom: send", lambda _: send("peer"), prepare=start),
        Case("hcom: list", lambda _: execute([HCOM, "list"], env), prepare=start),
        Case("hcom: from starting a send to a woken listener", wake, prepare=listen),
    ]

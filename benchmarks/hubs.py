"""A scratch hub of a given size, with a hooked agent in it, and the hot commands as cases."""

import json
import os
import random
import select
import subprocess
import sys
import time
from pathlib import Path

import psutil

from benchmarks.timing import execute
from cyberlegion.legion.harnesses.wiring import hook_command
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.lifecycle import states
from cyberlegion.legion.mail import messages
from cyberlegion.legion.units import changes, liveness
from cyberlegion.legion.units.record import Status

LEGION = str(Path(sys.executable).with_name("cyberlegion"))
BODY = "The flaky test was a race in the cache; it is fixed, and all 212 tests pass now."


class Bench:
    """The caller is the unit `lead`. Mail is spread evenly over the units, and one in a hundred is unread."""

    def __init__(self, folder, env, *, units, mail):
        folder.mkdir()
        self.env = {**env, "CYBERLEGION_ROOT": str(folder / "hub"), "CLAUDE_CODE_SESSION_ID": "lead-session"}
        self.payload = folder / "payload.json"
        self.payload.write_text(json.dumps({"session_id": "lead-session", "tool_response": "x" * 2000}))
        self.hook_argv = ["/bin/sh", "-c", hook_command("claude", "PostToolUse", after_tool=True)]
        self.id = json.loads(self.run("unit", "register", "--handle", "lead", "--format=json"))["id"]
        self.hub = Hub(self.env["CYBERLEGION_ROOT"])
        self._fill(units, mail)

    def run(self, *args):
        return execute([LEGION, *args], self.env)

    def hook(self):
        return execute(self.hook_argv, self.env, self.payload)

    def deliver(self, thread=None):
        """Make one new message the lead's only unread one, and return its id."""
        with self.hub.transaction():
            self.hub.change(
                "UPDATE messages SET acked_at = 1 WHERE recipient = ? AND acked_at ISNULL", self.id
            )
            columns = {"kind": "mail", "sender": self.peer, "sender_name": "worker-1", "recipient": self.id}
            message = messages.insert(self.hub, BODY, thread=thread or mint(), **columns)
        # A command must find the database as it is between commands: with nobody holding it open.
        self.hub.close()
        return message.id

    def start_waiter(self):
        thread = mint()
        argv = [LEGION, "mail", "await", "--thread", thread]
        waiter = subprocess.Popen(argv, env=self.env, stdout=subprocess.PIPE)
        while not (
            bells.listeners(self.hub, self.id, "await") and psutil.Process(waiter.pid).status() == "sleeping"
        ):
            time.sleep(0.005)
        return waiter, thread

    def wake(self, started):
        """Seconds from a send's commit until the waiter has printed."""
        waiter, thread = started
        messages.insert(self.hub, BODY, kind="mail", sender_name="peer", recipient=self.id, thread=thread)
        committed = time.perf_counter()
        bells.ring(self.hub, self.id)
        select.select([waiter.stdout], [], [])
        seconds = time.perf_counter() - committed
        assert b"matched" in waiter.communicate()[0]
        self.hub.close()
        return seconds

    def _fill(self, units, mail):
        process, chance = liveness.stamp_of(os.getpid()), random.Random(0)
        with self.hub.transaction():
            ids = [mint() for _ in range(1, units)]
            for number, unit_id in enumerate(ids, 1):
                unit = states.register(self.hub, unit_id, f"worker-{number}")
                changes.set_harness(self.hub, unit, "claude")
                changes.set_shell(self.hub, unit, None, process)
                states.report(self.hub, unit, Status.IDLE)
            self.peer, everyone = ids[0], [self.id, *ids]
            for seq in range(1, mail + 1):
                row = (
                    seq,
                    mint(),
                    chance.choice(ids),
                    chance.choice(everyone),
                    mint(),
                    None if seq % 100 == 0 else 1,
                )
                self.hub.rows(
                    """INSERT INTO messages (seq, id, sender, recipient, thread, acked_at,
                                            kind, sender_name, sent_at)
                       VALUES (?, ?, ?, ?, ?, ?, 'mail', 'worker-1', 1)""",
                    *row,
                )
            self.hub.rows("INSERT INTO bodies SELECT seq, ? FROM messages", BODY)
        self.hub.close()

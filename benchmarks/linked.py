"""Two hubs linked through a NATS server on loopback."""

import select
import time

from benchmarks.hubs import BODY, Bench
from benchmarks.timing import Case
from cyberlegion import Legion
from cyberlegion.legion.mail import queries
from tests.support.cli import Cli
from tests.support.nats import Host, NatsServer
from tests.support.waiting import until

BURST = 3000


class Linked:
    def __init__(self, folder, env, stack):
        folder.mkdir()
        server = NatsServer(folder / "nats")
        stack.callback(server.stop)
        here, self._there = (Bench(folder / name, env, units=10, mail=100) for name in ("here", "there"))
        hosts = {}
        for name, bench in (("here", here), ("there", self._there)):
            hosts[name] = Host(Cli("cyberlegion", bench.env, folder), name, [server])
            hosts[name].cli.env = bench.env
            stack.callback(hosts[name].start().kill)
        hosts["here"].knows("lead@there")
        self._api = stack.enter_context(Legion(here.hub.root))
        self._api.register("owner", standing=True)

    def case(self):
        def wake(started):
            waiter, thread = started
            began = time.perf_counter()
            self._api.send("lead@there", BODY, thread=thread)
            select.select([waiter.stdout], [], [])
            seconds = time.perf_counter() - began
            assert b"matched" in waiter.communicate()[0]
            return seconds

        return Case(
            "from an API send until await has printed on another hub", wake, prepare=self._there.start_waiter
        )

    def throughput(self):
        began = time.perf_counter()
        for _ in range(BURST):
            self._api.send("lead@there", BODY, thread="burst", nudge=False)
        until(lambda: queries.count(self._there.hub, "thread = 'burst'") == BURST, "the burst", 300)
        return (
            f"{BURST:,} messages sent and stored on another hub",
            f"{BURST / (time.perf_counter() - began):.0f} a second",
        )

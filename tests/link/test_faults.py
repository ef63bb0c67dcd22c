"""Three hubs on a three-node cluster, while links are killed, a hub is away and a node is stopped.

Small by default; `scripts/endurance` runs it at full size.
"""

import os
import random
import re
import time
from collections import defaultdict

import pytest

from cyberlegion import Legion
from tests.support.mail import sql
from tests.support.nats import cluster
from tests.support.waiting import until

FULL = os.environ.get("ENDURANCE") == "full"
MESSAGES, KILLS = (5000, 60) if FULL else (300, 9)
# The streams' own is 1 s. At full size the hub also outstays JetStream's default of two minutes.
AWAY_FOR = 125 if FULL else 1.5
NAMES = ("a", "b", "c")
RECEIVED = """SELECT sender_name, body FROM messages JOIN bodies USING (seq)
              WHERE instr(sender, '@') ORDER BY seq"""


def is_connected(host):
    """Other events, such as `held`, may follow its connecting."""
    events = re.findall(r'"event":"(connected|disconnected|killed)"', host.log.read_text())
    return events[-1:] == ["connected"]


@pytest.mark.lengthy
@pytest.mark.timeout(900)
def test_each_message_arrives_exactly_once_and_in_its_senders_order(stack, host, tmp_path):
    chance = random.Random(int(os.environ.get("ENDURANCE_SEED", 1)))
    nodes = cluster(tmp_path)
    for node in nodes:
        stack.callback(node.stop)
    hosts = {name: host(name, nodes).start() for name in NAMES}
    legions = {name: stack.enter_context(Legion(hosts[name].cli.hub)) for name in NAMES}
    for legion in legions.values():
        legion.register("owner", standing=True)
    for name in NAMES:
        for other in set(NAMES) - {name}:
            hosts[name].knows(f"owner@{other}")

    def received(name):
        return sql(
            hosts[name].cli,
            RECEIVED,
        )

    def wait_for(names):
        for to in names:
            due = sum(len(sent[sender, to]) for sender in names)
            until(
                lambda to=to, due=due: sum(row[0][6:] in names for row in received(to)) >= due,
                f"the mail to {to}",
                180,
            )

    sent = defaultdict(list)
    awake, kills, left_at = set(NAMES), 0, 0.0
    for number in range(MESSAGES):
        sender, to = chance.sample(NAMES, 2)
        body = f"{number} " + "x" * (700_000 if number % 100 == 50 else 20)
        legions[sender].send(f"owner@{to}", body)
        sent[sender, to].append(body)
        if number % (MESSAGES // KILLS) == 1:
            # While it is connected and has work, so that the kill lands in the middle of some.
            victim = hosts[chance.choice(sorted(awake))]
            until(lambda victim=victim: is_connected(victim), "a link", 90)
            victim.kill()
            with victim.log.open("a") as log:
                log.write('{"event":"killed"}\n')
            victim.start()
            kills += 1
        if number == MESSAGES // 4:
            hosts["c"].kill()
            awake, left_at = {"a", "b"}, time.monotonic()
        if number == MESSAGES // 2:
            nodes[0].stop()
        if number == MESSAGES * 3 // 4:
            wait_for(awake)
            until(
                lambda left_at=left_at: time.monotonic() - left_at > AWAY_FOR,
                "the duplicate window to pass",
                AWAY_FOR + 5,
            )
            hosts["c"].start()
            awake = set(NAMES)

    wait_for(NAMES)
    for name in NAMES:
        until(lambda name=name: not sql(hosts[name].cli, "SELECT * FROM outbox"), "the outbox to empty", 90)
    for to in NAMES:
        for sender in set(NAMES) - {to}:
            assert [body for name, body in received(to) if name == f"owner@{sender}"] == sent[sender, to]
        assert hosts[to].cli.json("admin", "check")["link"]["setAside"] == 0
    print(f"{MESSAGES} messages, {kills} links killed, a hub away for over {AWAY_FOR} s, one node stopped")

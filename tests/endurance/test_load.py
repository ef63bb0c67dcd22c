"""Many processes send while others consume: nothing is lost, doubled, reordered or refused."""

import json
import os
import random
import signal
import subprocess
import sys
import time

import pytest

from tests.endurance import worker
from tests.endurance.size import FULL, SEED, TIMEOUT, report
from tests.support.mail import send, sql

SENDERS, CONSUMERS, MESSAGES = (32, 8, 10_000) if FULL else (6, 4, 240)
# These use the real command, and the rest the Python API.
COMMAND_SENDERS, COMMAND_CONSUMERS = (4, 2) if FULL else (2, 2)
COMMAND_MESSAGES = 100 if FULL else 8

pytestmark = pytest.mark.timeout(TIMEOUT)


@pytest.fixture
def start():
    started = []

    def start(unit, by_command, *plan):
        argv = [sys.executable, worker.__file__, "commands" if by_command else "api", *plan]
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        started.append(subprocess.Popen(argv, env=unit.env, cwd=unit.cwd, start_new_session=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def handled(process):
    printed = process.stdout.read()
    assert process.wait() == 0
    return [tuple(pair) for pair in json.loads(printed)]


def test_every_message_arrives_once_and_in_order(legion, start):
    chance = random.Random(SEED)
    # Two consumers compete for each mailbox.
    boxes = [legion.registered(f"box{number}") for number in range(CONSUMERS // 2)]
    homes = [boxes[number % len(boxes)] for number in range(CONSUMERS)]
    consumers = [start(box, number < COMMAND_CONSUMERS) for number, box in enumerate(homes)]
    by_api, rest = SENDERS - COMMAND_SENDERS, MESSAGES - COMMAND_SENDERS * COMMAND_MESSAGES
    shares = [COMMAND_MESSAGES] * COMMAND_SENDERS + [len(range(n, rest, by_api)) for n in range(by_api)]
    plans = [[chance.choice(boxes).id for _ in range(share)] for share in shares]
    senders = [
        start(legion.registered(f"s{number}"), number < COMMAND_SENDERS, f"s{number}", *plan)
        for number, plan in enumerate(plans)
    ]
    for process in senders + consumers:
        assert process.stdout.readline() == b"ready\n"

    began = time.monotonic()
    for process in consumers + senders:
        process.stdin.close()
    sent = [handled(process) for process in senders]
    for box in homes:
        send(box, box.id, worker.STOP)
    taken = [handled(process) for process in consumers]
    seconds = time.monotonic() - began

    addressed = [
        (*message, to)
        for messages, plan in zip(sent, plans, strict=True)
        for message, to in zip(messages, plan, strict=True)
    ]
    received = [
        (*message, box.id) for messages, box in zip(taken, homes, strict=True) for message in messages
    ]
    assert len(set(addressed)) == MESSAGES
    assert sorted(received) == sorted(addressed)
    for messages in taken:
        latest = {}
        for sender, number in (body.split() for _, body in messages):
            assert int(number) > latest.get(sender, -1)
            latest[sender] = int(number)
    assert sql(legion, "SELECT count(*), count(acked_at) FROM messages") == [(MESSAGES + CONSUMERS,) * 2]
    assert legion.json("admin", "check")["ok"]
    if FULL:
        assert all(taken)
    report(
        "load",
        senders=SENDERS,
        consumers=CONSUMERS,
        messages=MESSAGES,
        sent_by_command=sum(map(len, sent[:COMMAND_SENDERS])),
        taken_by_command=sum(map(len, taken[:COMMAND_CONSUMERS])),
        seconds=round(seconds, 1),
    )

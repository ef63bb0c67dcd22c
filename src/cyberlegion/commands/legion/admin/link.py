"""`admin link`."""

from __future__ import annotations

import os

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import context
from cyberlegion.contract import extras
from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload, record
from cyberlegion.contract.times import instant, now
from cyberlegion.legion.link import wire


def run(call: Call) -> None:
    name = call["name"].lower()
    if not wire.is_host(name):
        message = "--name takes up to 32 letters, digits, - and _, and can't be `label` or `notice`"
        raise CodedError("usage-error", message)
    extras.require("nats", "nats-py")
    from cyberlegion.legion.link.relay import Relay
    from cyberlegion.legion.link.server import Servers

    files = {"creds": "creds", "nkey": "nkey", "ca": "tlsca", "cert": "tlscert", "key": "tlskey"}
    servers = Servers(call["url"], os.environ, **{option: call[flag] for option, flag in files.items()})

    def report(event: Payload) -> None:
        call.emit({**event, "at": instant(now())})

    Relay(context.actor(call).hub, name, servers, report, force=call["force"]).run()


COMMAND = Command(
    "Carry mail and rosters to and from other machines through NATS JetStream, until stopped",
    run,
    args=[
        Arg(
            "--url URL",
            "A NATS server; NATS_USER and NATS_PASSWORD, or NATS_TOKEN, log in",
            required=True,
            repeats=True,
        ),
        Arg("--name HOST", "This machine's name, as in handle@HOST", required=True),
        Arg("--creds FILE", "A NATS credentials file", "path"),
        Arg("--nkey FILE", "A file with an NKey seed", "path"),
        Arg("--tlsca FILE", "The certificate authority to trust", "path"),
        Arg("--tlscert FILE", "A client certificate", "path"),
        Arg("--tlskey FILE", "Its key", "path"),
        Arg("--force", "Take the name from the hub that holds it"),
    ],
    exclusive=["--creds --nkey"],
    streams=True,
    shape=record("event detail at"),
    effect="write",
    examples=["cyberlegion admin link --url nats://nats.example.com:4222 --name laptop"],
)

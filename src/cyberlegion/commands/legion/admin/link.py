"""`admin link`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.contract.shape import Payload, record
from cyberlegion.contract.times import instant, now
from cyberlegion.legion.operations import linking


def run(call: Call) -> None:
    def report(event: Payload) -> None:
        call.emit({**event, "at": instant(now())})

    flags = {"creds": "creds", "nkey": "nkey", "ca": "tlsca", "cert": "tlscert", "key": "tlskey"}
    files = {option: call[flag] for option, flag in flags.items()}
    linking.run_link(actor_of(call), call["name"], call["url"], files, report, force=call["force"])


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

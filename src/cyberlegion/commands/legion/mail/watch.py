"""`mail watch`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import context
from cyberlegion.commands.legion.mail import shared
from cyberlegion.contract.errors import command_line
from cyberlegion.legion.mail import filters, waiting


def run(call: Call) -> None:
    actor = context.actor(call)
    wanted = filters.asked(actor, call["thread"], call["from"])
    try:
        for message in waiting.stream(actor.hub, actor.me(), wanted):
            call.full_help = [command_line("cyberlegion mail read", message.id, "--full")]
            call.emit(message.describe())
    except KeyboardInterrupt:
        pass  # Ctrl-C is how a stream is meant to end.


COMMAND = Command(
    "Print unread mail, then each message as it arrives; acks nothing",
    run,
    args=[Arg("--thread TOKEN", "Only on this thread", repeats=True), shared.FROM],
    streams=True,
    shape=shared.ONE_MESSAGE,
    effect="read",
    confined=True,
    examples=["cyberlegion mail watch --format json"],
)

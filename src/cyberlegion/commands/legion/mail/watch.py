"""`mail watch`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.mail import FROM, ONE_MESSAGE
from cyberlegion.contract.errors import command_line
from cyberlegion.legion.operations import waiting


def run(call: Call) -> None:
    try:
        for message in waiting.watch(actor_of(call), threads=call["thread"], sender=call["from"]):
            call.full_help = [command_line("cyberlegion mail read", message.id, "--full")]
            call.emit(message.describe())
    except KeyboardInterrupt:
        pass  # Ctrl-C is how a stream is meant to end.


COMMAND = Command(
    "Print unread mail, then each message as it arrives; acks nothing",
    run,
    args=[Arg("--thread TOKEN", "Only on this thread", repeats=True), FROM],
    streams=True,
    shape=ONE_MESSAGE,
    effect="read",
    confined=True,
    examples=["cyberlegion mail watch --format json"],
)

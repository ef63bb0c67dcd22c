"""`cyberlegion mail`: the arguments and payloads that its commands have in common."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg
from cyberlegion.contract.errors import command_line
from cyberlegion.contract.shape import PAGE, Payload, Shape, Table
from cyberlegion.legion.mail.messages import BEGINNING, FIELDS, Message

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

WRITING = (
    Arg("--body TEXT", "The text", "text"),
    Arg("--body-file FILE", "Read the text from a file, or from stdin with -", "path"),
    Arg("--subject TEXT", "A title for people", "text"),
    Arg("--no-nudge", "Store it without waking the recipient"),
)
FROM = Arg("--from REF", "Only from this unit or label")

SENT = Shape(sent=Table("id to toHandle thread wake why", "id to thread wake why"))
LISTED = Shape(messages=Table(FIELDS, "id sender subject body read", prose="subject body", width=28))
IN_FULL = Table(FIELDS, "id sender subject thread body", prose="subject body", width=PAGE)
ONE_MESSAGE = Shape(IN_FULL)


def body_chars(call: Call) -> int | None:
    """How much of each body must be read for what will be printed; None for all."""
    if call.omits("body"):
        return 0
    return None if call.shows_all else BEGINNING


def listing(call: Call, found: Sequence[Message], count: int) -> Payload:
    return call.listing("messages", [message.describe() for message in found], count)


def consumed(call: Call, found: Sequence[Message]) -> list[Payload]:
    """Messages that running the command again would not show, so a cut one points to `mail read`."""
    call.full_help = [
        command_line("cyberlegion mail read", message.id, "--full")
        for message in found
        if len(message.body) > PAGE
    ]
    return [{**message.describe(), "read": True, "state": "acked"} for message in found]

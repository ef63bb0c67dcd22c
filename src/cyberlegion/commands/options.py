"""Flags that mean the same in both programs, and what is made of them."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg
from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.contract.shape import Payload, record
from cyberlegion.mux.panes import PLACEMENTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

ENV = Arg("--env NAME=VALUE", "Set a variable for the program", "word", repeats=True)


def placement(default: str) -> Arg:
    return Arg("--at PLACE", f"{', '.join(PLACEMENTS)} (default: {default})", choices=PLACEMENTS)


def variables(call: Call) -> dict[str, str]:
    found = {}
    for item in call["env"]:
        name, equals, value = item.partition("=")
        if not equals:
            raise CodedError("usage-error", f"--env takes NAME=VALUE, and {quoted(name)} has no value")
        found[name] = value
    return found


_DEFAULT_LINES = 50
LINES = Arg("--lines N", f"How many (default {_DEFAULT_LINES}; 0 or --full for all)", "count")
SCREEN = record("pane text truncated", raw="text")


def screen(call: Call, read: Callable[[int | None], Payload]) -> Payload:
    """The payload of a verb that shows the end of a pane. `read` takes the number of lines."""
    by_default = call["lines"] is None and not call["full"]
    payload = read(_DEFAULT_LINES if by_default else call["lines"])
    if payload["truncated"] and by_default:
        call.suggest(call.again(full=True))
    return payload

"""How a command is declared. One declaration feeds parsing, `--help`, completion and the reference."""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.contract.render import FORMATS
from cyberlegion.contract.text import check_choice, from_argument
from cyberlegion.contract.times import parse_duration

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Literal

    from cyberlegion.commands.call import Call
    from cyberlegion.contract.shape import Payload, Shape

    # `text` may be empty or look like a flag; a `name` may not. A `word` goes to another program untouched.
    Kind = Literal["switch", "name", "text", "word", "path", "count", "duration"]
    Effect = Literal["read", "write", "destroy"]
    Offer = Literal[
        "units",
        "recipients",
        "owners",
        "definitions",
        "panes",
        "templates",
        "keys",
        "work",
        "branches",
        "landings",
        "plans",
        "tasks",
    ]

_OFFERS: dict[str, Offer] = {"REF": "units", "PANE": "panes", "KEY": "keys"}


class Arg:
    """A flag (`--to REF`, or a switch such as `--all`) or a positional argument (`REF`).

    The name `-- ARGS` takes everything after `--`. `offers` names the live values that Tab
    completes; a `REF`, `PANE` or `KEY` has its own without it.
    """

    def __init__(
        self,
        usage: str,
        help: str,
        kind: Kind = "name",
        *,
        required: bool = False,
        repeats: bool = False,
        choices: Sequence[str] = (),
        offers: Offer | None = None,
    ) -> None:
        self.usage = usage
        self.help = help
        self.name, _, self.placeholder = usage.partition(" ")
        # What stands for a value.
        self.word = self.placeholder or self.name
        self.is_rest = self.name == "--"
        self.is_flag = self.name.startswith("--") and not self.is_rest
        self.key = (self.placeholder if self.is_rest else self.name.lstrip("-")).lower().replace("-", "_")
        self.kind: Kind = "switch" if self.is_flag and not self.placeholder else kind
        self.required = required
        self.repeats = repeats or self.is_rest
        self.choices = choices
        self.offers = offers or _OFFERS.get(self.word)

    def convert(self, text: str) -> object:
        """The value that `text` stands for."""
        if self.kind == "word":
            return text
        if self.kind != "text" and not text.strip():
            raise self._wrong("can't be empty")
        if self.kind == "path":
            return text
        text = from_argument(text, self.name)
        if self.choices:
            return check_choice(text, self.name, self.choices)
        if self.kind == "count":
            if not (text.isascii() and text.isdigit() and len(text) < 18):
                raise self._wrong(f"must be a whole number, not {quoted(text)}")
            return int(text)
        if self.kind == "duration":
            try:
                return parse_duration(text)
            except ValueError:
                raise self._wrong(
                    f"must be 0 or have a unit (500ms, 30s, 5m, 7d), not {quoted(text)}"
                ) from None
        return text

    def _wrong(self, why: str) -> CodedError:
        return CodedError("usage-error", f"{self.name} {why}")


class Command:
    """A leaf command. `run` returns its payload, or None if it `streams` through `Call.emit`.

    `examples` are complete command lines, for `--help` and an error's `help`. `effect` says
    what a run may do to the world. `limited` adds `--limit`. `exclusive` lists sets of arguments of
    which at most one may be given, and `one_of` sets of which exactly one must be.
    Only a command that is declared `confined` may run with `--confined`, and so without a prompt,
    `unless` it is given one of those flags.

    `frontend` names a module of `frontends` that takes over once `run` has returned None: its
    `serve(call)` has the standard streams to itself.
    """

    def __init__(
        self,
        summary: str,
        run: Callable[[Call], Payload | None],
        *,
        shape: Shape,
        effect: Effect,
        examples: Sequence[str],
        args: Sequence[Arg] = (),
        limited: bool = False,
        streams: bool = False,
        confined: bool = False,
        unless: str = "",
        exclusive: Sequence[str] = (),
        one_of: Sequence[str] = (),
        frontend: str | None = None,
    ) -> None:
        self.summary = summary
        self.run = run
        self.shape = shape
        self.effect = effect
        self.streams = streams
        self.confined = confined
        self._unconfined_flags = unless.split()
        self.frontend = frontend
        self.examples = examples
        self.args = [*args, LIMIT] if limited else list(args)
        self.exclusive = [names.split() for names in (*exclusive, *one_of)]
        self.one_of = [names.split() for names in one_of]

    def unconfined_among(self, flags: Iterable[str]) -> list[str]:
        """Those of the flags that can't go with `--confined`."""
        return [flag for flag in flags if flag in self._unconfined_flags]


DEFAULT_LIMIT = 50
LIMIT = Arg("--limit N", f"Rows to show (default {DEFAULT_LIMIT}, 0 for all)", "count")

OUTPUT_FLAGS = (
    Arg("--format FORMAT", "toon (default), json or text", choices=FORMATS),
    Arg("--fields A,B", "Show these fields"),
    Arg("--full", "Don't cut long values"),
)

"""Turns argv into a command's path and values, from its declaration. Pure.

argparse is not used: it takes a user's text for a flag when it starts with `-`, drops a value
that is `--`, and costs a third of the time that a send may add to Python's own start.
"""

from __future__ import annotations

from cyberlegion.commands import Program
from cyberlegion.commands.declare import Arg
from cyberlegion.contract.errors import CodedError, quoted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

_HELP = ("--help", "-h")


class ParsedLine:
    """What a command line asks for. It is filled in as far as parsing gets, so that an error can
    still be printed in the chosen format. `path` may stop at a group."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.path = ""
        self.values: dict[str, Any] = {}
        self.wants_help = False
        self.wants_version = False
        self.faults: list[CodedError] = []
        # The verbs and flags that don't exist, as they were typed.
        self.unknown: list[str] = []
        # The arguments that do exist, and were given a wrong value or none.
        self.refused: list[Arg] = []
        self.has_spare_words = False

    @property
    def at_group(self) -> bool:
        return self.path in self.program.groups

    def parse(self, argv: Sequence[str]) -> None:
        words = self._take_verbs(list(argv))
        self._take_arguments(words, [] if self.at_group else self.program.load(self.path).args)
        if self.wants_help or self.wants_version:
            return
        if self.faults:
            raise self.faults[0]
        if self.at_group:
            raise CodedError("missing-argument", f"`{self.path}` needs a verb: {', '.join(self.verbs())}")

    def verbs(self) -> list[str]:
        program = self.program
        if self.path:
            return program.groups[self.path]
        return list(dict.fromkeys([*(path.split()[0] for path in program.paths), *program.aliases]))

    def _take_verbs(self, words: list[str]) -> list[str]:
        """Set `path`, and return the other words. Global flags may stand before and between verbs."""
        takes_value = {arg.name for arg in self.program.flags if arg.kind != "switch"}
        others: list[str] = []
        while words and words[0] != "--" and (not self.path or self.at_group):
            word = words.pop(0)
            if word.startswith("-"):
                others += [word, words.pop(0)] if word in takes_value and words else [word]
            elif word in self.verbs():
                self.path = f"{self.path} {word}" if self.path else self.program.aliases.get(word, word)
            elif word == "help" and not self.path:
                self.wants_help = True
            else:
                self._take_arguments(others, [])
                self.unknown.append(word)
                self._fault("usage-error", f"unknown command {quoted(word)}; try {', '.join(self.verbs())}")
                return words
        return others + words

    def _take_arguments(self, words: list[str], args: Sequence[Arg]) -> None:
        flags = {arg.name: arg for arg in (*args, *self.program.flags) if arg.is_flag}
        slots = [arg for arg in args if not arg.is_flag and not arg.is_rest]
        while words:
            word = words.pop(0)
            name, equals, attached = word.partition("=")
            if word == "--":
                slots = [arg for arg in args if arg.is_rest] or slots
                while words:
                    self._fill(slots, words.pop(0))
            elif name in flags:
                self._take_flag(flags, flags[name], attached if equals else None, words)
            elif word in _HELP:
                self.wants_help = True
            elif word == "--version" and not self.path:
                self.wants_version = True
            elif _looks_like_flag(word, text_expected=bool(slots) and slots[0].kind == "text"):
                self.unknown.append(word)
                where = f"{self.program.name} {self.path}".strip()
                self._fault(
                    "unknown-flag", f"`{where}` has no flag {quoted(name)}; it takes {', '.join(flags)}"
                )
            else:
                self._fill(slots, word)

    def _take_flag(self, flags: dict[str, Arg], arg: Arg, value: str | None, words: list[str]) -> None:
        if arg.kind == "switch":
            if value is not None:
                self._fault("usage-error", f"{arg.name} takes no value", arg)
            self.values[arg.key] = True
        elif value is not None:
            self.store(arg, value)
        elif words and _may_be_value(words[0], arg, flags):
            self.store(arg, words.pop(0))
        else:
            self._fault("missing-argument", f"{arg.name} needs a value: {arg.name}={arg.placeholder}", arg)

    def _fill(self, slots: list[Arg], word: str) -> None:
        if not slots:
            self.has_spare_words = True
            fix = "put its flag before it" if " " in word else "quote text that has spaces, or name its flag"
            self._fault("usage-error", f"unexpected argument {quoted(word)}; {fix}")
        else:
            self.store(slots[0] if slots[0].repeats else slots.pop(0), word)

    def store(self, arg: Arg, text: str) -> None:
        try:
            value = arg.convert(text)
        except CodedError as fault:
            self._fault(fault.code, fault.message, arg)
            return
        if arg.repeats:
            self.values.setdefault(arg.key, []).append(value)
        elif self.values.setdefault(arg.key, value) != value:
            self._fault("usage-error", f"{arg.name} was given twice, with different values", arg)

    def _fault(self, code: str, message: str, *about: Arg) -> None:
        self.faults.append(CodedError(code, message))
        self.refused += about


def _may_be_value(word: str, arg: Arg, flags: dict[str, Arg]) -> bool:
    """An unset shell variable leaves a flag followed by the next flag, which must not become its text."""
    if arg.kind != "text":
        return not word.startswith("--")
    return word.partition("=")[0] not in flags or any(character.isspace() for character in word)


def _looks_like_flag(word: str, *, text_expected: bool) -> bool:
    if not text_expected:
        return word.startswith("-") and word != "-"
    return word.startswith("--") and word.partition("=")[0][2:].replace("-", "").isalnum() and " " not in word

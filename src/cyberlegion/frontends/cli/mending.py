"""The `help` for a command line that does not parse: the same line, mended.

Only spelling is guessed. A command that destroys something is never offered with part of what was typed left
out, since that part may have been meant to hold it back.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from difflib import get_close_matches

from cyberlegion.commands import Program, retrying
from cyberlegion.commands.call import Call, carry
from cyberlegion.commands.declare import Arg
from cyberlegion.contract.errors import CodedError
from cyberlegion.frontends.cli.parser import ParsedLine
from cyberlegion.frontends.cli.usage import examples


class _Lenient(ParsedLine):
    """Takes a misspelt choice for the nearest one, and a bare number for that many seconds."""

    def store(self, arg: Arg, text: str) -> None:
        if arg.choices:
            text = _nearest(text, arg.choices) or text
        elif arg.kind == "duration" and text.isdigit() and self.program.load(self.path).effect != "destroy":
            text += "s"
        super().store(arg, text)


def steps(program: Program, argv: Sequence[str]) -> list[str]:
    line = _respelt(program, list(argv))
    return [carry(program, line.values, step) for step in _steps(line)]


def _steps(line: ParsedLine) -> list[str]:
    program = line.program
    if line.at_group:
        return list(dict.fromkeys([*_views(program, line.path), *examples(program, line.path)]))[:3]
    if not line.path:
        return [program.name, *examples(program, "")]
    command = program.load(line.path)
    holds_back = bool(line.faults) and command.effect == "destroy"
    call = Call(program, line.path, {} if holds_back else line.values, print)
    # Spare words are most likely the rest of a text that was not quoted.
    cut = [arg for arg in command.args if line.has_spare_words and arg.kind == "text" and call.has(arg.key)]
    mended = retrying.completed(call, {arg.key: retrying.placeholder(arg) for arg in cut})
    return list(dict.fromkeys([*mended, *command.examples]))[:2]


def _respelt(program: Program, argv: list[str]) -> _Lenient:
    """Each round corrects one verb or flag."""
    tried = set()
    while True:
        line = _Lenient(program)
        with suppress(CodedError):
            line.parse(argv)
        word = next((word for word in line.unknown if word not in tried and _correction(line, word)), None)
        if word is None:
            return line
        tried.add(word)
        at = argv.index(word)
        argv[at : at + 1] = _correction(line, word)


def _correction(line: ParsedLine, word: str) -> list[str]:
    program = line.program
    if word.startswith("-"):
        own = [] if line.at_group else program.load(line.path).args
        name, equals, value = word.partition("=")
        flag = _nearest(name.lstrip("-"), (arg.name[2:] for arg in (*own, *program.flags) if arg.is_flag))
        return [f"--{flag}{equals}{value}"] if flag else []
    # A verb without its group, such as `close` for `unit close`.
    groups = [group for group, verbs in program.groups.items() if word in verbs and not line.path]
    if groups:
        return [groups[0], word]
    verb = _nearest(word, line.verbs())
    return [verb] if verb else []


def _nearest(word: str, known: Iterable[str]) -> str | None:
    names = list(known)
    # difflib makes too much of two swapped letters in a short word.
    swapped = [name for name in names if sorted(name) == sorted(word)]
    return next(iter(swapped or get_close_matches(word.lower(), names, n=1, cutoff=0.75)), None)


def _views(program: Program, group: str) -> list[str]:
    """The first of the group's commands that only looks, and needs no argument."""
    for verb in program.groups[group]:
        call = Call(program, f"{group} {verb}", {}, print)
        if call.command.effect == "read" and not retrying.lacking(call):
            return [call.again()]
    return []

"""The `help` for a command line that does not parse: the same line, mended.

Only spelling is guessed. What was typed may have been meant to hold the command back, as `--dry-run` or
`--access readonly` is. So unless the command only looks, what can't be mended is not dropped: it leaves a
placeholder, and the line does not run until the caller has decided.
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

ANY_FLAG = "--FLAG"
# These get past a guard, so only the caller writes them.
_NEVER_GUESSED = ("--force", "--apply", "--no-check")


class _Lenient(ParsedLine):
    """Takes a misspelt choice for the nearest one, and notes which value the first spare word followed."""

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.before_spare: Arg | None = None

    def store(self, arg: Arg, text: str) -> None:
        if not (self.has_spare_words or self.unknown):
            self.before_spare = arg
        begun = [choice for choice in arg.choices if text.startswith(choice)]
        super().store(arg, _nearest(text, arg.choices) or next(iter(begun), text))


def steps(program: Program, argv: Sequence[str]) -> list[str]:
    line, verb_is_unsure = _respelt(program, list(argv))
    for arg in line.refused:
        if arg.kind == "switch":
            line.values.pop(arg.key, None)
        elif arg.repeats:
            line.values.setdefault(arg.key, []).append(arg.word)
        else:
            line.values[arg.key] = arg.word
    return [carry(program, line.values, step) for step in _steps(line, verb_is_unsure)]


def _steps(line: _Lenient, verb_is_unsure: bool) -> list[str]:
    program = line.program
    if line.at_group:
        return list(dict.fromkeys([*_views(program, line.path), *examples(program, line.path)]))[:3]
    if not line.path:
        return [program.name, *examples(program, "")]
    command = program.load(line.path)
    # `unit clone scout` must not become `unit close scout`.
    values = {} if verb_is_unsure and command.effect == "destroy" else line.values
    call = Call(program, line.path, values, print)
    cut = _cut(line) if values else {}
    # Spare words are the rest of a value that was not quoted, or a value that lacks its flag.
    stray = line.has_spare_words and (line.unknown or not (cut or retrying.lacking(call)))
    unclear = stray or line.unknown or any(arg.kind == "switch" for arg in line.refused)
    flags = [ANY_FLAG, *(["VALUE"] if stray else [])] if unclear and command.effect != "read" else []
    return list(dict.fromkeys([retrying.completed(call, cut, *flags), *command.examples]))[:2]


def _cut(line: _Lenient) -> dict[str, object]:
    """A placeholder for the value that spare words followed, as in `--allow npm test`."""
    arg = line.before_spare
    if not (arg and line.has_spare_words) or line.unknown or arg.choices or arg.kind in ("count", "duration"):
        return {}
    return {arg.key: [*line.values.get(arg.key, [])[:-1], arg.word] if arg.repeats else arg.word}


def _respelt(program: Program, argv: list[str]) -> tuple[_Lenient, bool]:
    """Each round corrects one verb or flag. Also whether a verb needed more than its letters reordered."""
    tried = set()
    verb_is_unsure = False
    while True:
        line = _Lenient(program)
        with suppress(CodedError):
            line.parse(argv)
        word = next((word for word in line.unknown if word not in tried and _correction(line, word)), None)
        if word is None:
            return line, verb_is_unsure
        tried.add(word)
        at, correction = argv.index(word), _correction(line, word)
        verb_is_unsure |= not word.startswith("-") and sorted(correction[-1]) != sorted(word)
        argv[at : at + 1] = correction


def _correction(line: ParsedLine, word: str) -> list[str]:
    program = line.program
    if word.startswith("-"):
        own = [] if line.at_group else program.load(line.path).args
        name, equals, value = word.partition("=")
        flag = _nearest(name.lstrip("-"), (arg.name[2:] for arg in (*own, *program.flags) if arg.is_flag))
        return [f"--{flag}{equals}{value}"] if flag and f"--{flag}" not in _NEVER_GUESSED else []
    # A verb without its group, such as `close` for `unit close`. `list` could be nearly any group's.
    groups = [group for group, verbs in program.groups.items() if word in verbs and not line.path]
    if groups:
        return [groups[0], word] if len(groups) <= 2 else []
    verb = _nearest(word, line.verbs())
    return [verb] if verb else []


def _nearest(word: str, known: Iterable[str]) -> str | None:
    """It has the same first letter, so that `no-commit` is not taken for `commit`, nor `plan` for `land`."""
    word = word.lower()
    names = [name for name in known if name[:1] == word[:1]]
    # difflib makes too much of two swapped letters in a short word.
    swapped = [name for name in names if sorted(name) == sorted(word)]
    begun = [name for name in names if len(word) > 2 and name.startswith(word)]
    found = swapped or (begun if len(begun) == 1 else get_close_matches(word, names, n=1, cutoff=0.75))
    return next(iter(found), None)


def _views(program: Program, group: str) -> list[str]:
    """The first of the group's commands that only looks, and needs no argument."""
    for verb in program.groups[group]:
        call = Call(program, f"{group} {verb}", {}, print)
        if call.command.effect == "read" and not retrying.lacking(call):
            return [call.again()]
    return []

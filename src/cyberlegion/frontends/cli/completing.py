"""Answers a shell's Tab from the declarations, with the real parser deciding what the word is for.

The answer's first line is `words`, `files` or `folders`. bash then gets its replies, quoted. zsh and
fish quote for themselves, and get the start of the word that stays, then `candidate<TAB>description`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from cyberlegion.commands import Program
from cyberlegion.commands.completion.offers import SOURCES, Candidates
from cyberlegion.commands.declare import Arg
from cyberlegion.contract.errors import CodedError
from cyberlegion.frontends.cli import quoting
from cyberlegion.frontends.cli.parser import ParsedLine
from cyberlegion.frontends.text_layout import inert

# Stands in for the word at the cursor. No real argument can hold a NUL.
_CURSOR = "\0"
_LONGEST_DESCRIPTION = 70
_BREAKS = str.maketrans("", "", "\n\t")


class Answer(NamedTuple):
    """`lead` is what comes before each candidate in its word, such as `--to=`."""

    candidates: Candidates
    lead: str = ""
    kind: str = "words"


class _Probe(ParsedLine):
    """Finds the argument that would be given the word at the cursor."""

    target: Arg | None = None

    def store(self, arg: Arg, text: str) -> None:
        if text == _CURSOR:
            self.target = arg
        else:
            super().store(arg, text)


def reply(program: Program, argv: Sequence[str]) -> str:
    """`argv` is `bash LINE REPLACED`, or another shell's name and the words up to the cursor."""
    try:
        return "\n".join(_for_bash(program, *argv[1:]) if argv[0] == "bash" else _listed(program, argv[1:]))
    except Exception:
        # With no multiplexer or a damaged hub there is nothing to offer. Running the command says why.
        return "words"


def _for_bash(program: Program, line: str, replaced: str) -> list[str]:
    *before, word = quoting.split(line).words
    answer = complete(program, before[1:], word)
    # Readline replaces only what follows an open quote, or the last `=` or `:`.
    kept = quoting.split(line.removesuffix(replaced))
    matches = [whole for name in answer.candidates if (whole := answer.lead + name).startswith(word)]
    return [answer.kind, *(quoting.for_readline(each[len(kept.words[-1]) :], kept.quote) for each in matches)]


def _listed(program: Program, words: Sequence[str]) -> list[str]:
    answer = complete(program, words[:-1], quoting.split(words[-1]).words[-1])
    lines = [answer.kind, answer.lead]
    for name, about in answer.candidates.items():
        lines.append(f"{name}\t{inert(' '.join(about.split()))[:_LONGEST_DESCRIPTION]}".rstrip("\t"))
    return lines


def complete(program: Program, before: Sequence[str], word: str) -> Answer:
    """What may stand where `word` does, whether or not it starts the same."""
    request, probe = _parsed(program, before), _parsed(program, [*before, _CURSOR])
    if (probe.target and probe.target.is_flag) or "--" in before:
        return _values(request, probe.target, word)
    name, equals, value = word.partition("=")
    flags = _flags(request)
    if equals and name in flags:
        answer = _values(request, flags[name], value)
        return answer._replace(lead=f"{name}={answer.lead}")
    if not word.startswith("-"):
        if request.at_group or not request.path:
            return Answer({verb: _summary(request, verb) for verb in request.verbs()})
        if probe.target:
            return _values(request, probe.target, word)
    unused = {name: arg.help for name, arg in flags.items() if arg.repeats or arg.key not in request.values}
    return Answer({**unused, "--help": "Show the usage", **({} if request.path else {"--version": ""})})


def _parsed(program: Program, words: Sequence[str]) -> _Probe:
    request = _Probe(program)
    try:
        request.parse(words)
    except CodedError:
        pass  # The line is unfinished.
    return request


def _flags(request: ParsedLine) -> dict[str, Arg]:
    own = [] if request.at_group else request.program.load(request.path).args
    return {arg.name: arg for arg in (*own, *request.program.flags) if arg.is_flag}


def _summary(request: ParsedLine, verb: str) -> str:
    program, path = request.program, f"{request.path} {verb}".strip()
    if path in program.groups:
        return ", ".join(program.groups[path])
    return program.load(program.aliases.get(path, path)).summary


def _values(request: ParsedLine, arg: Arg | None, word: str) -> Answer:
    if arg is None:
        return Answer({})
    if arg.kind == "path" or arg.is_rest:
        return Answer({}, kind="folders" if arg.placeholder == "DIR" else "files")
    if arg.key == "fields":
        chosen = word.split(",")[:-1]
        fields = request.program.load(request.path).shape.picked_from.fields
        return Answer({name: "" for name in fields if name not in chosen}, word[: word.rfind(",") + 1])
    found = SOURCES[arg.offers](request.values) if arg.offers else dict.fromkeys(arg.choices, "")
    # A name with a control character in it can't be put on a command line safely.
    return Answer({name: about for name, about in found.items() if inert(name) == name.translate(_BREAKS)})

"""The command line of both programs: parse, run, print.

stdout gets a payload or an error, never both, and never a traceback.
"""

from __future__ import annotations

import os
import sys

from cyberlegion import __version__
from cyberlegion.commands import Program
from cyberlegion.commands.call import Call, carry
from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.render import failure, render
from cyberlegion.frontends.cli.parser import ParsedLine

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from cyberlegion.contract.shape import Payload


class _NoReader(Exception):
    """stdout is closed or full, so there is nobody to tell."""


def main(program: Program, argv: Sequence[str]) -> int:
    try:
        if argv and argv[0] == "__complete":
            from cyberlegion.frontends.cli.completing import reply

            _print(reply(program, argv[1:]))
            return 0
        return _answer(ParsedLine(program), argv)
    except _NoReader:
        return 1


def _answer(request: ParsedLine, argv: Sequence[str]) -> int:
    call = None
    try:
        _parse(request, argv)
        if request.wants_version or request.wants_help:
            from cyberlegion.frontends.cli.usage import help_text

            _print(help_text(request.program, request.path) if request.wants_help else __version__)
            return 0
        call = _call(request)
        call.run(_hand_over if call.command.frontend else None)
        return call.exit_status
    except _NoReader:
        raise
    except (Exception, KeyboardInterrupt) as cause:
        error = coded(cause, request.program, request.values)
    if call and call.printed and not call.command.streams:
        print(f"{error.code}: {error.message}", file=sys.stderr)
    else:
        _print(formatted(failure(error), request.values.get("format", "toon")))
    return error.exit_status


def _call(request: ParsedLine) -> Call:
    kind = Call
    if request.values.get("format") == "text":
        from cyberlegion.frontends.cli.people import PersonsCall

        kind = PersonsCall
    return kind(request.program, request.path, request.values, lambda shown: _show(request, shown))


def _hand_over(call: Call) -> None:
    from cyberlegion.contract.installation import load_whole

    load_whole()
    __import__(f"cyberlegion.frontends.{call.command.frontend}", fromlist=["serve"]).serve(call)


def _parse(request: ParsedLine, argv: Sequence[str]) -> None:
    try:
        request.parse(argv)
    except CodedError as error:
        from cyberlegion.frontends.cli import mending

        error.help = mending.steps(request.program, argv)
        raise


def coded(cause: BaseException, program: Program, values: Mapping[str, object]) -> CodedError:
    """Whatever ended a call, as the error to show for it."""
    if isinstance(cause, CodedError):
        return cause
    home = [carry(program, values, program.name)]
    if isinstance(cause, KeyboardInterrupt):
        return CodedError("interrupted", "stopped by Ctrl-C", home)
    if os.environ.get("CYBERLEGION_DEBUG"):
        sys.excepthook(type(cause), cause, cause.__traceback__)
    message = f"a fault in {program.name} ({type(cause).__name__}); set CYBERLEGION_DEBUG=1 and report it"
    return CodedError("internal-error", message, home)


def formatted(payload: Payload, format: str, *, raw: str | None = None, fit: bool = False) -> str:
    """The text to print, without a final newline. `fit` cuts a table for people to the terminal's width."""
    if format == "text":
        from cyberlegion.frontends.text_layout import for_people

        return for_people(payload, raw, fit=fit)
    return render(payload, format)


def _show(request: ParsedLine, payload: Payload) -> None:
    format = request.values.get("format", "toon")
    command = request.program.load(request.path)
    if command.shape.bare and format == "toon":
        format = "text"
    fit = command.shape.is_preview and not request.values.get("full")
    text = formatted(payload, format, raw=command.shape.raw, fit=fit)
    # A blank line keeps the records of a stream apart; in JSON each is one line already.
    _print(text + "\n" if command.streams and format != "json" else text)


def _print(text: str) -> None:
    # Python leaves sys.stdout unset when descriptor 1 was closed, and the number may since have been reused.
    if sys.stdout is None:
        raise _NoReader
    data = memoryview(f"{text}\n".encode("utf-8", "replace"))
    try:
        while data:
            try:
                data = data[os.write(1, data) :]
            except BlockingIOError:
                import select

                select.select([], [1], [])
    except OSError:
        raise _NoReader from None

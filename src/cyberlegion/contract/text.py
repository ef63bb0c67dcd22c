"""The one place where bytes from a person or a file become text, and where a caller's values are checked.

Input is UTF-8, or UTF-8 or UTF-16 with a BOM. Anything else is named, never mangled. A limit is
enforced before the input has been read whole.
"""

from __future__ import annotations

import os

from cyberlegion.contract.errors import CodedError, quoted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import BinaryIO

MIB = 1024 * 1024


def read_file(path: str, limit: int) -> str:
    """The text of a file of at most `limit` bytes, with its line ends made LF.

    Only a regular file is opened: a pipe or a terminal could keep us waiting for ever.
    """
    if os.path.exists(path) and not os.path.isfile(path):
        kind = "a folder" if os.path.isdir(path) else "a pipe, socket or device"
        raise CodedError("path-not-found", f"can't read {path}: it is {kind}; use a regular file")
    try:
        with open(path, "rb") as file:
            return read_stream(file, limit, path).replace("\r\n", "\n")
    except OSError as error:
        raise _unreadable(path, error) from None


def read_body(path: str, limit: int) -> str:
    """Text to pass on, from a file or from stdin (`-`).

    CRLF becomes LF only where every line ends in it: in a mix, such as a patch to a DOS file, it is content.
    """
    name = "stdin" if path == "-" else path
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            text = read_stream(file, limit, name)
    except OSError as error:
        raise _unreadable(name, error) from None
    return text.replace("\r\n", "\n") if text.count("\r\n") == text.count("\n") else text


def read_stream(stream: BinaryIO, limit: int, name: str) -> str:
    """The text of a stream of at most `limit` bytes, line ends untouched."""
    data = stream.read(limit + 1)
    if len(data) > limit:
        raise too_large(name, limit)
    return decode(data, name)


def decode(data: bytes, name: str) -> str:
    utf16 = data[:2] in (b"\xff\xfe", b"\xfe\xff")
    try:
        text = data.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise _not_text(name, f"byte {error.start} is not valid {'UTF-16' if utf16 else 'UTF-8'}") from None
    if "\0" in text:
        raise _not_text(name, "it holds NUL bytes, as binary files and UTF-16 without a BOM do")
    return text


def from_argument(value: str, name: str) -> str:
    """A command-line argument as UTF-8 text, whatever the locale."""
    if value.isascii():
        return value
    try:
        return os.fsencode(value).decode("utf-8")
    except UnicodeError:
        raise _not_text(name, "it is not valid UTF-8") from None


def check_word(value: object, name: str) -> str:
    """Text for the system, such as an argument or a path. It need not be UTF-8."""
    if not isinstance(value, str):
        raise wrong_type(name, "text", value)
    if "\0" in value:
        raise CodedError("invalid-text", f"{name} can't be read as text: it holds NUL")
    try:
        value.encode("utf-8", "surrogateescape")
    except UnicodeError:
        raise _not_text(name, "it is not valid UTF-8") from None
    return value


def check_text(value: object, name: str) -> str:
    """Text to store or show, which may be empty."""
    text = check_word(value, name)
    try:
        text.encode("utf-8")
    except UnicodeError:
        raise _not_text(name, "it is not valid UTF-8") from None
    return text


def check_filled(**values: str | None) -> None:
    """Each is text that is not blank, or None for one that was not given."""
    for name, value in values.items():
        if value is not None and not check_text(value, name).strip():
            raise CodedError("usage-error", f"{name} can't be empty")


def check_path(**values: str | None) -> None:
    """As `check_filled`, for names that need not be UTF-8."""
    for name, value in values.items():
        if value is not None and not check_word(value, name).strip():
            raise CodedError("usage-error", f"{name} can't be empty")


def check_choice(value: str | None, name: str, choices: Sequence[str]) -> str | None:
    """The choice that `value` names, in any case; None if it was not given."""
    if value is None:
        return None
    if check_text(value, name).lower() not in choices:
        raise CodedError("usage-error", f"{name} must be one of {', '.join(choices)}, not {quoted(value)}")
    return value.lower()


def check_count(value: int | None, name: str) -> int | None:
    """How many to take; None for all, which 0 means too."""
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, int) or not 0 <= value < 10**17:
        raise CodedError("usage-error", f"{name} must be a whole number, or 0 for all")
    return value or None


def wrong_type(name: str, expected: str, value: object) -> CodedError:
    return CodedError("usage-error", f"{name} must be {expected}, not {type(value).__name__}")


def too_large(name: str, limit: int) -> CodedError:
    return CodedError("too-large", f"{name} is over the limit of {limit // MIB} MiB; shorten it")


def reason(error: OSError) -> str:
    """Why the system refused, in words fit for the middle of a message."""
    return (error.strerror or "refused by the system").lower()


def _unreadable(name: str, error: OSError) -> CodedError:
    return CodedError("path-not-found", f"can't read {name}: {reason(error)}")


def _not_text(name: str, cause: str) -> CodedError:
    return CodedError("invalid-text", f"{name} can't be read as text: {cause}; save it as UTF-8")

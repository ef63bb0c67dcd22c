"""Rewriting a JSON file that a person also edits.

A write happens all at once or not at all, and keeps the file's encoding, line ends, indentation, mode
and symlink.
"""

from __future__ import annotations

import codecs
import fcntl
import json
import os
import re
import sys
from contextlib import suppress

_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def formatted_like(old: str, document: object) -> str:
    indent = re.search(r"\n([ \t]+)\S", old[:4096])
    text = json.dumps(document, indent=indent[1] if indent else 2, ensure_ascii=False)
    return f"{text}\n" if not old or old.endswith("\n") else text


def encoded_like(old: bytes, text: str, *, keep_line_ends: bool = False) -> bytes:
    bom, encoding = next((pair for pair in _BOMS.items() if old.startswith(pair[0])), (b"", "utf-8"))
    if "\r\n".encode(encoding) in old and not keep_line_ends:
        text = text.replace("\n", "\r\n")
    # A lone surrogate can only have come from an escape, and goes back as one.
    return bom + text.encode(encoding, "backslashreplace")


def decoded(old: bytes) -> str:
    """The text of a file that is about to be replaced, good enough to copy its layout from."""
    return old.decode(next((name for bom, name in _BOMS.items() if old.startswith(bom)), "utf-8"), "replace")


def sync(descriptor: int) -> None:
    """As `os.fsync`, which on macOS stops at the drive's cache."""
    if sys.platform == "darwin":
        # A network disk may refuse this.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def write(path: str, data: bytes, *, replace: bool = True) -> None:
    """Raises OSError. Without `replace` that is FileExistsError if the file is there, however lately."""
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".draft-{os.urandom(8).hex()}")
    os.makedirs(os.path.dirname(target), exist_ok=True)
    try:
        with open(draft, "xb") as file:
            if replace and os.path.exists(target):
                os.fchmod(file.fileno(), os.stat(target).st_mode & 0o7777)
            file.write(data)
            file.flush()
            sync(file.fileno())
        (os.replace if replace else _create)(draft, target)
    finally:
        if os.path.lexists(draft):
            os.unlink(draft)


def _create(draft: str, target: str) -> None:
    try:
        os.link(draft, target)
    except OSError:
        # Some file systems have no hard links. Claiming the name first is as exclusive.
        open(target, "xb").close()
        os.replace(draft, target)


def syntax_fault(text: str, error: json.JSONDecodeError) -> tuple[str, str]:
    """What is wrong with some JSON and how to mend it, in words for the person who typed it."""
    before, after = text[: error.pos].rstrip(), text[error.pos :]
    line = error.lineno
    if before.endswith(",") and after[:1] in ("}", "]"):
        line, cause, fix = before.count("\n") + 1, "a trailing comma", "remove it"
    elif re.match(r",\s*[}\]]", after):
        cause, fix = "a trailing comma", "remove it"
    elif after.startswith(("//", "/*", "#")):
        cause, fix = "a comment", "JSON has none, so remove it"
    elif after.startswith("```"):
        cause, fix = "a Markdown code fence", "remove it, and the one that closes it"
    elif after.startswith(("'", "“", "”", "‘", "’")):
        cause, fix = f"the quote mark {after[0]}", 'use a plain "'
    elif "escape" in error.msg:
        cause, fix = "a lone backslash", "double it"
    elif "control character" in error.msg:
        cause, fix = "a tab or line end inside a string", r"close the string, or write \t or \n"
    elif not after or "Unterminated" in error.msg:
        cause, fix = "the end of the file too early", "close every string and bracket"
    elif "Extra data" in error.msg:
        cause, fix = "more text after its end", "remove it"
    elif after[0].isspace() or not after[0].isprintable():
        cause, fix = f"the invisible character U+{ord(after[0]):04X}", "remove it"
    else:
        wanted = {"','": "a comma or closing bracket", "':'": "a colon", "property": 'a key in "quotes"'}
        missing = next((what for sign, what in wanted.items() if sign in error.msg), "a value")
        cause, fix = f"something else where {missing} belongs (column {error.colno})", "correct that"
    return f"line {line} has {cause}", fix

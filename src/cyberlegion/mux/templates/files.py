"""A template's file as JSON, in and out.

A write happens all at once or not at all, and keeps the file's encoding, line ends, indentation, mode
and symlink.
"""

from __future__ import annotations

import codecs
import json
import os
import re
from collections import Counter
from typing import Any

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.text import MIB, read_file, reason, too_large
from cyberlegion.mux.templates.faults import TOP, Fault, invalid

LIMIT = MIB
_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class JsonObject(dict[str, Any]):
    """`repeated` holds the keys that were written more than once, which a plain dict would hide."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        counts = Counter(key for key, _ in pairs) if len(self) < len(pairs) else {}
        self.repeated = [key for key, count in counts.items() if count > 1]


def read(path: str) -> Any:
    return parse(read_file(path, LIMIT), path)


def parse(text: str, path: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=JsonObject)
    except json.JSONDecodeError as error:
        fault = _syntax_fault(text, error)
    except RecursionError:
        fault = Fault(TOP, "it is nested too deeply", "use a flat list of `panes`")
    except ValueError:
        fault = Fault(TOP, "it holds a number with thousands of digits", "shorten it")
    raise invalid(path, [fault])


def write(path: str, document: object, *, replace: bool) -> None:
    """Without `replace`, raises FileExistsError if the file is there, even if it only just appeared."""
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".cyber-mux-{os.urandom(8).hex()}")
    try:
        old = b""
        if existed := replace and os.path.exists(target):
            if not os.path.isfile(target):
                raise _unwritable(path, "it is not a regular file")
            # Opening it for writing is what respects a read-only file.
            with open(target, "r+b") as file:
                old = file.read(LIMIT)
        data = _encoded_like(old, document)
        if len(data) > LIMIT:
            raise too_large(path, LIMIT)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        with open(draft, "xb") as file:
            if existed:
                os.fchmod(file.fileno(), os.stat(target).st_mode & 0o7777)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        (os.replace if replace else _create)(draft, target)
    except OSError as error:
        if isinstance(error, FileExistsError) and os.path.lexists(target):
            raise
        raise _unwritable(path, reason(error)) from None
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


def _encoded_like(old: bytes, document: object) -> bytes:
    bom, encoding = next((pair for pair in _BOMS.items() if old.startswith(pair[0])), (b"", "utf-8"))
    before = old.decode(encoding, "replace")
    indent = re.search(r"\n([ \t]+)\S", before[:4096])
    text = json.dumps(document, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
    return bom + text.replace("\n", "\r\n" if "\r\n" in before else "\n").encode(encoding)


def _unwritable(path: str, cause: str) -> CodedError:
    return CodedError("path-not-found", f"can't write {path}: {cause}")


def _syntax_fault(text: str, error: json.JSONDecodeError) -> Fault:
    before, after = text[: error.pos].rstrip(), text[error.pos :]
    line = error.lineno
    if not text.strip():
        return Fault(TOP, "it is empty", 'write at least {"name": "one", "panes": [{}]}')
    if before.endswith(",") and after[:1] in ("}", "]"):
        line, cause, fix = before.count("\n") + 1, "a trailing comma", "remove it"
    elif re.match(r",\s*[}\]]", after):
        cause, fix = "a trailing comma", "remove it"
    elif after.startswith(("//", "/*", "#")):
        cause, fix = "a comment", "JSON has none, so move it to `description`"
    elif after.startswith(("'", "“", "”", "‘", "’")):
        cause, fix = f"the quote mark {after[0]}", 'use a plain "'
    elif "escape" in error.msg:
        cause, fix = "a lone backslash", "double it"
    elif "control character" in error.msg:
        cause, fix = "a tab or line end inside a string", r"close the string, or write \t or \n"
    elif not after or "Unterminated" in error.msg:
        cause, fix = "the end of the file too early", "close every string and bracket"
    elif "Extra data" in error.msg:
        cause, fix = "more text after the template", "remove it"
    elif after[0].isspace() or not after[0].isprintable():
        cause, fix = f"the invisible character U+{ord(after[0]):04X}", "remove it"
    else:
        wanted = {"','": "a comma or closing bracket", "':'": "a colon", "property": 'a key in "quotes"'}
        missing = next((what for sign, what in wanted.items() if sign in error.msg), "a value")
        cause, fix = f"something else where {missing} belongs (column {error.colno})", "correct that"
    return Fault(TOP, f"line {line} has {cause}", fix)

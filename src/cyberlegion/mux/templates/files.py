"""A template's file as JSON, in and out."""

from __future__ import annotations

import json
import os
from collections import Counter
from typing import Any

from cyberlegion.contract import rewriting
from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.text import MIB, read_file, reason, too_large
from cyberlegion.mux.templates.faults import TOP, Fault, invalid

LIMIT = MIB
_EMPTY = Fault(TOP, "it is empty", 'write at least {"name": "one", "panes": [{}]}')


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
        fault = Fault(TOP, *rewriting.syntax_fault(text, error)) if text.strip() else _EMPTY
    except RecursionError:
        fault = Fault(TOP, "it is nested too deeply", "use a flat list of `panes`")
    except ValueError:
        fault = Fault(TOP, "it holds a number with thousands of digits", "shorten it")
    raise invalid(path, [fault])


def write(path: str, document: object, *, replace: bool) -> None:
    """Without `replace`, raises FileExistsError if the file is there, even if it only just appeared."""
    try:
        old = b""
        if replace and os.path.exists(path):
            if not os.path.isfile(path):
                raise _unwritable(path, "it is not a regular file")
            # Opening it for writing is what respects a read-only file.
            with open(path, "r+b") as file:
                old = file.read(LIMIT)
        data = rewriting.encoded_like(old, rewriting.formatted_like(rewriting.decoded(old), document))
        if len(data) > LIMIT:
            raise too_large(path, LIMIT)
        rewriting.write(path, data, replace=replace)
    except OSError as error:
        if isinstance(error, FileExistsError) and os.path.exists(path):
            raise
        raise _unwritable(path, reason(error)) from None


def _unwritable(path: str, cause: str) -> CodedError:
    return CodedError("path-not-found", f"can't write {path}: {cause}")

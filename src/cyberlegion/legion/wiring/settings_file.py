"""A user's settings file, changed without losing anything of theirs.

What its harness could not read, or could read in two ways (a repeated key), is refused untouched.
"""

from __future__ import annotations

import json
import math
import os
from typing import Any

from cyberlegion.contract import jsonc, rewriting
from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.contract.text import MIB, decode, read_file, reason
from cyberlegion.legion.harnesses.wiring import SIGNATURES

_LIMIT = 16 * MIB


class SettingsFile:
    """`text` is None while the file does not exist. Its line ends are LF, unless the file mixes them."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._target = os.path.realpath(path)
        self.text: str | None = None
        self._raw = b""
        self._mixes_line_ends = False
        if os.path.exists(path):
            if not os.path.isfile(path):
                raise self.invalid("it is not a regular file")
            self.text = read_file(path, _LIMIT)
            with open(path, "rb") as file:
                self._raw = file.read()
            exact = decode(self._raw, path)
            self._mixes_line_ends = 0 < exact.count("\r\n") < exact.count("\n")
            if self._mixes_line_ends:
                self.text = exact

    def parse(self, text: str | None, *, comments: bool) -> dict[str, Any]:
        """The settings in this file's text, as it is or as it would be."""
        if not (text and text.strip()):
            return {}
        if comments:
            text = jsonc.without_comments(text)
        try:
            settings = json.loads(text, object_pairs_hook=self._object, parse_float=self._number)
        except json.JSONDecodeError as error:
            raise self.invalid("; ".join(rewriting.syntax_fault(text, error)), line=error.lineno) from None
        except (RecursionError, ValueError):
            raise self.invalid("it is nested too deeply, or holds too long a number") from None
        if not isinstance(settings, dict):
            raise self.invalid("it must hold one object, in { }")
        return settings

    def check_writable(self) -> None:
        folder = os.path.dirname(self._target)
        while not os.path.lexists(folder):
            folder = os.path.dirname(folder)
        if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
            raise self._unwritable(f"{folder} is not a folder that can be written")
        if self.text is not None and not os.access(self._target, os.W_OK):
            raise self._unwritable("it is read-only")

    def write(self, text: str | None) -> None:
        """None removes the file."""
        try:
            if SettingsFile(self.path).text != self.text:
                raise self.invalid("another program changed it just now; run this again")
            if text is None:
                os.unlink(self.path)
            else:
                data = rewriting.encoded_like(self._raw, text, keep_line_ends=self._mixes_line_ends)
                rewriting.write(self.path, data)
        except OSError as error:
            raise self._unwritable(reason(error)) from None

    def invalid(self, cause: str, **where: object) -> CodedError:
        message = f"{self.path} was left untouched: {cause}"
        return CodedError("invalid-config", message, details={"file": self.path, **where})

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if found.setdefault(key, value) != value:
                raise self.invalid(f"the key {quoted(key)} is given twice; keep one")
        return found

    def _number(self, text: str) -> float:
        if not math.isfinite(float(text)):
            raise self.invalid(f"the number {quoted(text)} is too large")
        return float(text)

    def _unwritable(self, cause: str) -> CodedError:
        return CodedError("invalid-config", f"can't write {self.path}: {cause}", details={"file": self.path})


def holds_ours(path: str) -> bool:
    """Goes by the text, since a file that we would refuse to rewrite may still work for its harness."""
    try:
        text = SettingsFile(path).text or ""
    except CodedError:
        return False
    return any(signature in text for signature in SIGNATURES)

"""A user's settings file, changed without losing anything of theirs.

What can't be written back faithfully (comments, a repeated key) is refused untouched. A write keeps
the file's encoding, line ends, indentation, mode and symlink, and happens all at once or not at all.
"""

from __future__ import annotations

import codecs
import json
import math
import os
import re
import tempfile
from typing import Any

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.contract.text import MIB, read_file, reason

_LIMIT = 16 * MIB
_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class SettingsFile:
    """`text` is None while the file does not exist."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._target = os.path.realpath(path)
        self.text: str | None = None
        self._raw = b""
        if os.path.exists(path):
            if not os.path.isfile(path):
                raise self.invalid("it is not a regular file")
            self.text = read_file(path, _LIMIT)
            with open(path, "rb") as file:
                self._raw = file.read()

    def parse(self) -> dict[str, Any]:
        if not (self.text and self.text.strip()):
            return {}
        try:
            settings = json.loads(self.text, object_pairs_hook=self._object, parse_float=self._number)
        except json.JSONDecodeError as error:
            raise self.invalid(_syntax_fault(self.text, error), line=error.lineno) from None
        except (RecursionError, ValueError):
            raise self.invalid("it is nested too deeply, or holds too long a number") from None
        if not isinstance(settings, dict):
            raise self.invalid("it must hold one object, in { }")
        return settings

    def formatted(self, settings: dict[str, Any]) -> str:
        indent = re.search(r"^([ \t]+)\S", self.text or "", re.MULTILINE)
        text = json.dumps(settings, indent=indent[1] if indent else 2, ensure_ascii=False)
        return text + "\n" * (not self.text or self.text.endswith("\n"))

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
            if text is None:
                os.unlink(self.path)
            else:
                self._replace(self._encode(text))
        except OSError as error:
            raise self._unwritable(reason(error)) from None

    def invalid(self, cause: str, **where: object) -> CodedError:
        message = f"{self.path} was left untouched: {cause}"
        return CodedError("invalid-config", message, details={"file": self.path, **where})

    def _encode(self, text: str) -> bytes:
        bom, encoding = next(
            (pair for pair in _BOMS.items() if self._raw.startswith(pair[0])), (b"", "utf-8")
        )
        if "\r\n".encode(encoding) in self._raw:
            text = text.replace("\n", "\r\n")
        # A lone surrogate can only have come from an escape, and goes back as one.
        return bom + text.encode(encoding, "backslashreplace")

    def _replace(self, data: bytes) -> None:
        folder = os.path.dirname(self._target)
        os.makedirs(folder, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(dir=folder, prefix=".cyberlegion-")
        try:
            with open(descriptor, "wb") as file:
                file.write(data)
                os.fchmod(descriptor, 0o644 if self.text is None else os.stat(self._target).st_mode & 0o7777)
                file.flush()
                os.fsync(descriptor)
            if SettingsFile(self.path).text != self.text:
                raise self.invalid("another program changed it just now; run this again")
            os.replace(draft, self._target)
        except BaseException:
            os.unlink(draft)
            raise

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


def _syntax_fault(text: str, error: json.JSONDecodeError) -> str:
    before, after = text[: error.pos].rstrip(), text[error.pos :]
    if (before.endswith(",") and after[:1] in ("}", "]")) or re.match(r",\s*[}\]]", after):
        return f"there is a trailing comma at or before line {error.lineno}; remove it"
    if after.startswith(("//", "/*", "#")):
        return f"line {error.lineno} has a comment, which rewriting the file would lose; remove it"
    return f"it is not valid JSON at line {error.lineno}, column {error.colno}; correct that"

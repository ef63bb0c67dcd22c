"""Reading a hook's payload, whatever its size and however slowly it comes."""

from __future__ import annotations

import json
import os
import re
import select
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_KEPT = 256 * 1024
_PATIENCE = 2.0


def read(descriptor: int) -> dict[str, Any]:
    """Reads to the end, so that the harness never writes to a closed pipe, but keeps only the start."""
    data = b""
    deadline = time.monotonic() + _PATIENCE
    while (left := deadline - time.monotonic()) > 0 and select.select([descriptor], [], [], left)[0]:
        if not (chunk := os.read(descriptor, 1 << 20)):
            break
        data += chunk[: _KEPT - len(data)]
    text = data.decode("utf-8", "replace").removeprefix("\ufeff")
    try:
        payload = json.loads(text)
    except (ValueError, RecursionError):
        # The keys that we need are plain strings, and come before a tool's input and output.
        pairs = re.findall(r'"(\w+)":\s*"([^"\\]*)"', text.partition('"tool_input"')[0][:4096])
        return dict(reversed(pairs))
    return payload if isinstance(payload, dict) else {}

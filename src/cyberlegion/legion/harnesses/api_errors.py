"""What a model API's refusal means, for the harnesses that pass it on with little judgement of their own."""

from __future__ import annotations

import json
import re
from typing import Any

from cyberlegion.legion.harnesses.failures import Cause, cause_of_status
from cyberlegion.legion.harnesses.transcripts import value_at

_WORDS = {
    Cause.LOGIN: r"api_key_invalid|api key not valid",
    # Not "billing" or "quota" alone: Google's ordinary 429 says "check your plan and billing details".
    Cause.BILLING: r"insufficient_quota|credit balance is too low|billing_disabled|spend(ing)? cap\b",
    Cause.USAGE_LIMIT: r"usage_limit_reached",
    Cause.CONTEXT_FULL: r"context_length_exceeded|context window|prompt is too long|input token count",
}


def cause_of(status: object, answer: str) -> Cause | None:
    """`answer` is as much of the response's body as the harness kept."""
    if isinstance(status, int) and 400 <= status < 500:
        for cause, pattern in _WORDS.items():
            if re.search(pattern, answer.lower()):
                return cause
    return cause_of_status(status)


def error_in(answer: str) -> dict[str, Any]:
    """The `error` of the JSON body that `answer` starts with. Empty if there is none."""
    try:
        body, _ = json.JSONDecoder().raw_decode(answer)
    except (ValueError, RecursionError):
        return {}
    error = value_at(body, "error")
    return error if isinstance(error, dict) else {}

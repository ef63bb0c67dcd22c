"""What a model API's refusal means, for the harnesses that pass it on with little judgement of their own."""

from __future__ import annotations

import json
import re
from typing import Any

from cyberlegion.legion.harnesses.failures import Cause
from cyberlegion.legion.harnesses.transcripts import value_at

# Not "billing" or "quota" alone: Google's ordinary 429 says "check your plan and billing details".
_BILLING = r"insufficient_quota|credit balance is too low|billing_disabled|spend(ing)? cap\b"
_CONTEXT = r"context_length_exceeded|context window|prompt is too long|exceeds the maximum number of tokens"
_LOGIN = r"api_key_invalid|api key not valid"
_USAGE = r"usage_limit_reached"


def cause_of(status: object, answer: str) -> Cause | None:
    """`answer` is as much of the response's body as the harness kept."""
    if not isinstance(status, int) or not 400 <= status < 600:
        return None
    if status >= 500 or status == 408:
        return Cause.SERVER_ERROR
    answer = answer.lower()
    if status == 401 or re.search(_LOGIN, answer):
        return Cause.LOGIN
    if status == 402 or re.search(_BILLING, answer):
        return Cause.BILLING
    if status == 429:
        return Cause.USAGE_LIMIT if re.search(_USAGE, answer) else Cause.RATE_LIMIT
    return Cause.CONTEXT_FULL if re.search(_CONTEXT, answer) else None


def error_in(answer: str) -> dict[str, Any]:
    """The `error` of the JSON body that `answer` starts with. Empty if there is none."""
    try:
        body, _ = json.JSONDecoder().raw_decode(answer)
    except (ValueError, RecursionError):
        return {}
    error = value_at(body, "error")
    return error if isinstance(error, dict) else {}

"""How each API refuses a request. These imitate the vendors' answers; none came from a vendor's server."""

import time
from typing import NamedTuple

from tests.support.protocols import anthropic, chat_completions, gemini, responses

KINDS = ("429", "500", "usage-limit", "401", "no-credit", "context-full")
FIVE_HOURS = 5 * 3600
RETRY_SOON = {"retry-after": "1"}


class Refusal(NamedTuple):
    status: int
    body: dict
    headers: dict


def refusal(protocol, kind, resets_at):
    """`resets_at` is when a usage limit lifts, in whole seconds since the epoch."""
    shapes = {anthropic: _anthropic, chat_completions: _openai, responses: _openai, gemini: _gemini}
    return shapes[protocol](resets_at)[kind]


def _anthropic(resets_at):
    def error(status, name, message, headers=()):
        return Refusal(status, {"type": "error", "error": {"type": name, "message": message}}, dict(headers))

    window = "seven_day" if resets_at - time.time() > FIVE_HOURS else "five_hour"
    limit = {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": str(resets_at),
        "anthropic-ratelimit-unified-representative-claim": window,
    }
    return {
        "429": error(429, "rate_limit_error", "Rate limit exceeded", RETRY_SOON),
        "500": error(500, "api_error", "Internal server error"),
        "usage-limit": error(429, "rate_limit_error", "Usage limit reached", limit),
        "401": error(401, "authentication_error", "invalid x-api-key"),
        "no-credit": error(
            400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API."
        ),
        "context-full": error(
            400, "invalid_request_error", "prompt is too long: 1000500 tokens > 1000000 maximum"
        ),
    }


def _openai(resets_at):
    def error(status, name, message, headers=(), **more):
        body = {"error": {"type": name, "code": name, "message": message, **more}}
        return Refusal(status, body, dict(headers))

    limit = {
        "x-codex-primary-used-percent": "100",
        "x-codex-primary-window-minutes": "300",
        "x-codex-primary-reset-at": str(resets_at),
    }
    return {
        "429": error(429, "rate_limit_exceeded", "Rate limit exceeded", RETRY_SOON),
        "500": error(500, "server_error", "Internal server error"),
        "usage-limit": error(
            429, "usage_limit_reached", "Usage limit reached", limit, plan_type="plus", resets_at=resets_at
        ),
        "401": error(401, "invalid_api_key", "Incorrect API key"),
        "no-credit": error(
            429, "insufficient_quota", "You exceeded your current quota, please check your plan and billing."
        ),
        "context-full": error(
            400, "context_length_exceeded", "Your input exceeds the context window of this model."
        ),
    }


def _gemini(resets_at):
    def error(status, name, message, *details):
        body = {"error": {"code": status, "status": name, "message": message, "details": details}}
        return Refusal(status, body, {})

    def detail(name, **fields):
        return {"@type": f"type.googleapis.com/google.rpc.{name}", **fields}

    daily = detail("QuotaFailure", violations=[{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}])
    too_long = "The input token count (1048900) exceeds the maximum number of tokens allowed (1048576)."
    return {
        # Told to wait for under 30 s, Gemini CLI retries for ever, as it does after a 500.
        "429": error(429, "RESOURCE_EXHAUSTED", "Rate limit exceeded", detail("RetryInfo", retryDelay="45s")),
        "500": error(500, "INTERNAL", "Internal server error"),
        "usage-limit": error(429, "RESOURCE_EXHAUSTED", "You exceeded your daily quota", daily),
        "401": error(401, "UNAUTHENTICATED", "Incorrect API key"),
        "no-credit": error(
            403,
            "PERMISSION_DENIED",
            "This API method requires billing to be enabled.",
            detail("ErrorInfo", reason="BILLING_DISABLED", domain="googleapis.com"),
        ),
        "context-full": error(400, "INVALID_ARGUMENT", too_long),
    }

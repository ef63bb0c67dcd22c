"""Checking messages against herdr's own schema, which is kept beside the checkout and may be absent."""

import functools
import json
from pathlib import Path

SHARED = Path(__file__).parents[3].parent / "shared"
FILE = SHARED / "data/herdr/herdr-api.schema.json"


def request_faults(request):
    return _faults("request", request.get("method"), request)


def reply_faults(reply):
    if "error" in reply:
        return _faults("error_response", None, reply)
    return _faults("success_response", reply["result"]["type"], reply)


def _faults(kind, tag, message):
    if not FILE.exists():
        return []
    return [
        f"{fault.json_path}: {fault.message[:200]}" for fault in _validator(kind, tag).iter_errors(message)
    ]


@functools.cache
def _validator(kind, tag):
    """Only the alternative with that tag can match, and trying all the others would be most of the cost."""
    from jsonschema import Draft202012Validator

    document = json.loads(FILE.read_text())
    part = document["schemas"][kind]
    if tag is not None:
        union, field = (part, "method") if kind == "request" else (part["$defs"]["ResponseResult"], "type")
        union["oneOf"] = [one for one in union["oneOf"] if one["properties"][field]["const"] == tag] or [
            False
        ]
    return Draft202012Validator({**document, "$ref": f"#/schemas/{kind}"})

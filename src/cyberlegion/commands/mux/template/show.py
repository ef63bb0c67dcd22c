"""`template show`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.mux.template import lookup
from cyberlegion.contract.shape import Payload, record
from cyberlegion.mux.templates import files, reading


def run(call: Call) -> Payload:
    path = lookup.path(call)
    document = files.read(path)
    template = reading.understand(document, path)
    if call["desugar"]:
        return template.as_document()
    return {reading.folded(key): value for key, value in document.items() if "$" not in key}


COMMAND = Command(
    "Print a template. With --format json, the output is itself a template",
    run,
    shape=record("name description arrange root panes tabs", prose="description"),
    effect="read",
    args=[*lookup.ARGS, Arg("--desugar", "Show flat lists as the splits that they stand for")],
    one_of=lookup.ONE_OF,
    examples=["cyber-mux template show dev", "cyber-mux template show --file dev.json --desugar"],
)

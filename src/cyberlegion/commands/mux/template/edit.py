"""`template edit`. It never prompts, and writes only a template that is valid."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.mux.template import lookup
from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload, record
from cyberlegion.mux.templates import editing, files, reading


def run(call: Call) -> Payload:
    path = lookup.path(call)
    document = files.read(path)
    before = repr(document)
    try:
        editing.change(document, call["set"])
        template = reading.understand(document, path)
    except CodedError as error:
        if call["set"]:
            error.message = f"nothing was changed: {error.message}"
            error.help = [call.again(set=[])]
        raise
    if changed := repr(document) != before:
        files.write(path, document, replace=True)
    panes = lookup.panes(template)
    if not call["set"]:
        call.suggest(call.again(set=[f"{panes[0]['pane']}.command=<command>"]))
    return {"name": template.name, "path": path, "changed": changed, "panes": panes}


COMMAND = Command(
    "Change values in a template. Without --set, list its panes and their addresses",
    run,
    shape=record("name path changed panes", panes=lookup.PANES),
    effect="write",
    args=[
        *lookup.ARGS,
        Arg(
            "--set PATH=VALUE",
            "A pane's label or number, then .command, .dir, .label or .env.NAME; no VALUE unsets",
            "text",
            repeats=True,
        ),
    ],
    one_of=lookup.ONE_OF,
    examples=[
        "cyber-mux template edit dev",
        "cyber-mux template edit dev --set 'server.command=npm start' --set 2.env.PORT=3000",
    ],
)

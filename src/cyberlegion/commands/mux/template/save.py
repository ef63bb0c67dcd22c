"""`template save`."""

from __future__ import annotations

import os

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.mux.pane_arguments import whereabouts
from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload, record
from cyberlegion.mux import locators, reaching, repository
from cyberlegion.mux.backends import is_in_pane
from cyberlegion.mux.backends.base import Backend
from cyberlegion.mux.panes import Pane
from cyberlegion.mux.templates import Template, catalog, files, reading
from cyberlegion.mux.templates.capturing import Capture


def run(call: Call) -> Payload:
    source = call["to"] or ("repo" if repository.locate(call.cwd) else "user")
    path = catalog.place_for(call["name"], source, call.cwd, os.environ)
    capture = Capture(*_anchor(call), call.cwd, workspace=call["workspace"])
    document = Template(call["name"], None, capture.tabs, path).as_document()
    template = reading.understand(document, path)
    try:
        files.write(path, document, replace=call["force"])
    except FileExistsError:
        message = f"{path} is already there; choose another name, or replace it and its commands with --force"
        raise CodedError("template-exists", message, retries=[{"name": "NAME"}, {"force": True}]) from None

    warnings = capture.warnings
    nearest = next(
        (each for each in catalog.scan(call.cwd, os.environ)[0] if each.name == template.name), None
    )
    if nearest and nearest.path != path:
        warnings.append(f"here, {nearest.path} shadows it")
    if capture.tabs_left_out:
        warnings.append(f"only this tab was captured; the workspace has {capture.tabs_left_out} more")
        call.suggest(call.again(workspace=True, force=True))
    counts = {"tabs": len(template.tabs), "panes": len(template.panes)}
    return {"name": template.name, "path": path, **counts, **({"warnings": warnings} if warnings else {})}


def _anchor(call: Call) -> tuple[Backend, Pane]:
    here = whereabouts(call)
    # First, since having no multiplexer at all is the better explanation.
    backend = reaching.for_panes(here)
    locator = call["from"] or (here.pane if is_in_pane(here) else None)
    if not locator:
        raise CodedError(
            "missing-argument", "this is not running in a pane, so --from is needed", ["cyber-mux list"]
        )
    return backend, locators.require(backend.panes(), locator)


COMMAND = Command(
    "Save a tab's geometry, labels and folders as a template. Commands are not captured",
    run,
    shape=record("name path tabs panes warnings"),
    effect="write",
    args=[
        Arg("NAME", "The template's name", required=True),
        Arg("--from PANE", "A pane of the tab to capture (default: this one)"),
        Arg("--workspace", "Capture every tab of the workspace"),
        Arg("--to PLACE", "repo (default in a repository) or user", choices=catalog.SOURCES),
        Arg("--force", "Replace a template of that name"),
    ],
    examples=[
        "cyber-mux template save dev",
        "cyber-mux template save dev --from editor --workspace --to user",
    ],
)

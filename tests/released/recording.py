"""A pytest plugin for `snapshot.py`: notes what a release declares, and what its own contract test sees."""

import json
import os
from pathlib import Path

import pytest
import surface

DECLARED = {name: part() for name, part in surface.PARTS.items()}
PAYLOADS = {}


@pytest.fixture(autouse=True)
def record_json(request, monkeypatch):
    run = request.module.World.run

    def recorded(world, name, arguments, format, flags):
        status, output = run(world, name, arguments, format, flags)
        if format == "json":
            works = arguments == request.module.case_of(name).works and status == 0
            PAYLOADS[name if works else f"{name} (failing)"] = surface.outline(json.loads(output))
        return status, output

    monkeypatch.setattr(request.module.World, "run", recorded)


def pytest_sessionfinish():
    found = {"version": surface.cyberlegion.__version__, **DECLARED, "payloads": PAYLOADS}
    Path(os.environ["SNAPSHOT"]).write_text(json.dumps(found))

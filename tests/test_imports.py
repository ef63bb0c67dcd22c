"""Every call is a fresh process, so the commands that agents run all day load nothing heavy.

And no module imports itself by way of others.
"""

import graphlib
import sys

import grimp
import pytest

from tests.support.confinement import behind
from tests.support.mail import seed

HEAVY = {
    *("dataclasses", "logging", "subprocess", "importlib.metadata", "typing", "contextlib", "argparse"),
    *("psutil", "yaml", "tomllib", "toon_format", "mcp", "textual", "nats"),
}


def imported(report):
    """The modules that `-X importtime` lists after Python's own start, which ends with `site`."""
    names = [line.rpartition("|")[2].strip() for line in report.splitlines()]
    return set(names[names.index("site") + 1 :])


@pytest.mark.parametrize("format", ["toon", "json"])
def test_send_inbox_and_ack_load_no_heavy_module(lead, ann, format):
    [message] = seed(lead, ["a body that is long enough to be cut in a list " * 5])
    caller = behind(lead, sys.executable, "-X", "importtime")

    for args in (["send", "--to", "ann", "--body", "é"], ["inbox"], ["ack", message]):
        done = caller.run("--confined", "mail", *args, "--format", format)
        loaded = imported(done.stderr)
        assert (done.returncode, "_sqlite3" in loaded) == (0, True), done.stdout
        assert loaded & HEAVY == set(), args


def test_no_imports_form_a_cycle_even_inside_functions():
    graph = grimp.build_graph("cyberlegion", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}

    assert "cyberlegion.mux.backends.herdr" in imports["cyberlegion.mux.backends"]
    # Raises CycleError, which lists the modules of the cycle.
    graphlib.TopologicalSorter(imports).prepare()

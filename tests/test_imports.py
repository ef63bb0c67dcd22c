"""Every call is a fresh process, so the commands that agents run all day load nothing heavy."""

import sys

import pytest

from tests.support.confinement import behind
from tests.support.mail import seed

HEAVY = {
    *("dataclasses", "logging", "subprocess", "importlib.metadata", "typing", "contextlib", "argparse"),
    *("psutil", "yaml", "tomlkit", "toon_format", "mcp", "textual", "nats"),
}
# Elsewhere than on Linux, only psutil can tell who the caller is.
LIGHT_HERE = sys.platform == "linux"


def imported(report):
    """The modules that `-X importtime` lists after Python's own start, which ends with `site`."""
    names = [line.rpartition("|")[2].strip() for line in report.splitlines()]
    return set(names[names.index("site") + 1 :])


@pytest.mark.skipif(not LIGHT_HERE, reason="identifying the caller needs psutil on this system")
@pytest.mark.parametrize("format", ["toon", "json"])
def test_send_inbox_and_ack_load_no_heavy_module(lead, ann, format):
    [message] = seed(lead, ["a body that is long enough to be cut in a list " * 5])
    caller = behind(lead, sys.executable, "-X", "importtime")

    for args in (["send", "--to", "ann", "--body", "é"], ["inbox"], ["ack", message]):
        done = caller.run("--confined", "mail", *args, "--format", format)
        loaded = imported(done.stderr)
        assert (done.returncode, "sqlite3" in loaded) == (0, True), done.stdout
        assert loaded & HEAVY == set(), args

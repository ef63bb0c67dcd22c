"""The `rig` fixture, and what a test that uses it shows when it fails."""

import os

import pytest

from tests.support.rig import Rig, why_unavailable
from tests.support.system import require_linux, unavailable

RIG = pytest.StashKey[Rig]()
# These take ten times as long to start as the other two. They run only with THOROUGH=1, which
# `.ci/run` sets for the tests marked `essential`.
SLOW = ("copilot", "gemini", "opencode")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if "rig" in item.fixturenames and not item.get_closest_marker("essential"):
            item.add_marker("lengthy")

    def is_optional(item):
        if item.get_closest_marker("thorough"):
            return True
        harness = item.callspec.params.get("harness") if hasattr(item, "callspec") else None
        return "rig" in item.fixturenames and harness in SLOW

    if not os.environ.get("THOROUGH"):
        config.hook.pytest_deselected(items=list(filter(is_optional, items)))
        items[:] = [item for item in items if not is_optional(item)]


@pytest.fixture
def rig(request, tmp_path_factory):
    """A Rig that can drive the test's `harness` parameter, or without one, Claude Code and Codex."""
    require_linux("network namespaces")
    parameters = request.node.callspec.params if hasattr(request.node, "callspec") else {}
    if reason := why_unavailable([parameters["harness"]] if "harness" in parameters else ["claude", "codex"]):
        unavailable(reason)

    # A short name leaves room for the sockets that harnesses keep under HOME.
    rig = request.node.stash[RIG] = Rig(tmp_path_factory.mktemp("rig"))
    yield rig
    rig.close()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.when != "teardown" and RIG in item.stash:
        try:
            report.sections.extend(item.stash[RIG].report())
        except Exception as error:  # Raised from a hook, it would end the whole run.
            report.sections.append(("rig", f"could not read every pane: {error}"))
    return report

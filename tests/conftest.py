"""Fixtures for running the real commands on a scratch hub."""

import os
import signal

import pytest
from hypothesis import settings

from cyberlegion.legion.wake import notifier_start
from tests.support import notifiers, repositories
from tests.support.cli import Cli, scratch_env
from tests.support.tmux import DefaultServer, TmuxServer

# A run under nohup or in the background ignores some signals, and so would every program that it starts.
# A handler is not inherited, and leaves the run itself as deaf as it was meant to be.
for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ, signal.SIGTTIN, signal.SIGTTOU}:
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, signal.default_int_handler if number == signal.SIGINT else lambda *_: None)

# A socket's path is limited to 103 bytes on a Mac, where the usual temporary folder takes half of them.
os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", "/tmp")

pytest.register_assert_rewrite("tests.mux.backend_suite")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(config, items):
    if not (os.environ.get("LENGTHY") or os.environ.get("THOROUGH")):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("lengthy")])
        items[:] = [item for item in items if not item.get_closest_marker("lengthy")]


@pytest.fixture
def tmp_path(tmp_path_factory):
    """Not named after its test, as pytest's is, so that there is room for a socket below it."""
    return tmp_path_factory.mktemp("t")


@pytest.fixture(scope="session")
def _notifiers(tmp_path_factory):
    strays = notifiers.Strays(tmp_path_factory.getbasetemp())
    yield strays
    strays.end_all()


@pytest.fixture(autouse=True)
def _no_stray_notifier(request, _notifiers):
    """The tests' own process starts none, since that would have the real environment, and its `notify`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(notifier_start, "start", lambda hub: None)
        folder = request.getfixturevalue("tmp_path") if "tmp_path" in request.fixturenames else None
        yield
    if folder:
        _notifiers.end_after(folder)


@pytest.fixture
def legion(tmp_path):
    """`cyberlegion` outside any multiplexer or repository, with no identity."""
    (tmp_path / "cwd").mkdir(exist_ok=True)
    return Cli("cyberlegion", scratch_env(tmp_path), tmp_path / "cwd")


@pytest.fixture
def repo(request, tmp_path):
    """A plain repository, or under `every_repository` each kind in turn."""
    return repositories.build(getattr(request, "param", "plain"), tmp_path / "shop")


@pytest.fixture
def tmux(tmp_path):
    (tmp_path / "tmux").mkdir()
    server = TmuxServer(tmp_path / "tmux")
    yield server
    server.stop()


@pytest.fixture
def host(legion):
    """The default tmux server of a caller that has `host.env`, which is private and not yet started."""
    with DefaultServer(legion.env) as server:
        yield server


@pytest.fixture
def lead(legion, tmux, repo):
    """`cyberlegion` as the unit `lead`, which sits in a tmux pane and a repository."""
    cli = legion.but(cwd=repo, **tmux.env_of(tmux.first_pane))
    cli.id = cli.json("unit", "register", "--handle", "lead")["id"]
    return cli


@pytest.fixture
def ann(legion):
    return legion.registered("ann")


@pytest.fixture
def bob(legion):
    return legion.registered("bob")

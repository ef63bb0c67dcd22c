import pytest

from tests.released.promises import RELEASES
from tests.support.released import Installation, extract, has_commit
from tests.support.system import unavailable


@pytest.fixture(scope="session")
def old_tree(tmp_path_factory):
    """The source of 0.1.0."""
    commit = RELEASES["0.1.0"]["commit"]
    if not has_commit(commit):
        unavailable(f"this checkout lacks 0.1.0 (commit {commit[:7]}); `git fetch --unshallow` gets it")
    return extract(commit, tmp_path_factory.mktemp("source"))


@pytest.fixture(scope="session")
def old(old_tree, tmp_path_factory):
    """An installation of 0.1.0 that stays one."""
    return Installation(tmp_path_factory.mktemp("old"), old_tree)


@pytest.fixture
def installation(old_tree, tmp_path):
    """An installation of 0.1.0 for the test to upgrade."""
    return Installation(tmp_path / "venv", old_tree)

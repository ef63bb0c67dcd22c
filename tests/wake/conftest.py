import pytest

from tests.wake.stage import Stage


@pytest.fixture
def stage(legion, tmp_path, request):
    stage = Stage(legion, tmp_path, lambda: request.getfixturevalue("tmux"))
    yield stage
    stage.end()

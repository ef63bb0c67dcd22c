import pytest

from tests.running.plans import Plan


@pytest.fixture
def plan(lead, tmux, tmp_path):
    made = Plan(lead, tmux, tmp_path)
    yield made
    made.end()

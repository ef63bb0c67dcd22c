"""A definition's model reaches only a harness that it can mean something to."""

from types import SimpleNamespace

import pytest

from cyberlegion.legion import harnesses
from cyberlegion.legion.agents.definition import Definition
from cyberlegion.legion.lifecycle.recipe import Recipe, left_out

PERSON = SimpleNamespace(caller=SimpleNamespace(agent=None))


@pytest.mark.parametrize(
    ("model", "meant_for", "kept_by"),
    [
        ("sonnet", None, "claude"),
        ("Opus[1m]", None, "claude"),
        ("claude-sonnet-4-5", None, "claude copilot cursor"),
        ("gpt-5", None, "codex copilot cursor"),
        ("gemini-2.5-pro", None, "copilot cursor gemini"),
        ("local/qwen", None, "claude codex copilot cursor gemini opencode"),
        ("sonnet", "codex", "codex"),
    ],
)
def test_elsewhere_it_is_left_out_with_a_warning(model, meant_for, kept_by):
    definition = Definition(name="reviewer", model=model, harness=meant_for, path="reviewer.md")
    for harness in harnesses.NAMES:
        recipe = Recipe.of(definition, PERSON, harness=harness)
        expected = (model, 0) if harness in kept_by.split() else (None, 1)
        assert (recipe.model, len(left_out(definition, recipe))) == expected, harness
        chosen = Recipe.of(definition, PERSON, harness=harness, model="sonnet")
        assert (chosen.model, left_out(definition, chosen)) == ("sonnet", [])

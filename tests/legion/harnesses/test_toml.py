"""What we write for Codex and Gemini, TOML reads back."""

import tomllib

from cyberlegion.legion.harnesses import toml


def test_any_text_comes_back_as_a_key_or_a_value():
    text = "".join(map(chr, range(0x100))) + "\u2028🙂\\u007f"
    value = {"plain": [text, True, 3], text: {"a.b": ""}}
    assert tomllib.loads(f"it={toml.inline(value)}") == {"it": value}

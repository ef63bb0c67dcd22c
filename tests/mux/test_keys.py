import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.keys import parse


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("ENTER", ("enter", False, False)),
        ("Esc", ("escape", False, False)),
        ("Shift+Tab", ("shift+tab", False, False)),
        ("A", ("A", False, False)),
        ("+", ("+", False, False)),
        ("Ctrl+C", ("c", True, False)),
        ("c-m", ("m", True, False)),
        ("M--", ("-", False, True)),
        ("alt+ctrl+Left", ("left", True, True)),
    ],
)
def test_spellings(written, meant):
    (key,) = parse([written])
    assert (key.name, key.ctrl, key.alt) == meant


@pytest.mark.parametrize("written", ["", "Entr", "f13", "ctrl+", "ctrl+enter", "ctrl+é", "shift+enter", "\n"])
def test_an_unknown_key_lists_the_valid_ones(written):
    with pytest.raises(CodedError, match=r"enter, escape.*f1 to f12") as caught:
        parse(["a", written])
    assert caught.value.code == "usage-error"

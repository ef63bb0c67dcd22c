"""herdr's key names, and the bytes that a terminal sends for them."""

_MODIFIERS = {"shift": 1, "alt": 2, "option": 2, "meta": 2, "ctrl": 4, "control": 4}
_MODIFIERS |= {"cmd": 8, "command": 8, "super": 8, "hyper": 16}
_CHARACTERS = {"enter": "\r", "return": "\r", "esc": "\x1b", "escape": "\x1b", "tab": "\t", "space": " "}
_CHARACTERS |= {"backspace": "\x7f", "bs": "\x7f", "minus": "-", "comma": ",", "period": ".", "slash": "/"}
_CHARACTERS |= {"backslash": "\\", "quote": "'", "double_quote": '"', "semicolon": ";", "colon": ":"}
_CHARACTERS |= {"percent": "%", "ampersand": "&", "backtick": "`", "plus": "+"}
_LETTERED = {"up": "A", "down": "B", "right": "C", "left": "D", "f1": "P", "f2": "Q", "f3": "R", "f4": "S"}
_NUMBERED = {f"f{key}": code for key, code in enumerate((15, 17, 18, 19, 20, 21, 23, 24), start=5)}


def encode(key, application_keys):
    """None for a name that herdr does not know, such as Home, Delete or `C-d`."""
    *modifiers, name = ("ctrl+c" if key.lower() == "c-c" else key).split("+")
    if any(modifier.lower() not in _MODIFIERS for modifier in modifiers):
        return None
    held = sum({_MODIFIERS[modifier.lower()] for modifier in modifiers})
    word = name.lower()
    if word in _LETTERED:
        plain = "\x1bO" if application_keys or word.startswith("f") else "\x1b["
        return (f"\x1b[1;{held + 1}" if held else plain) + _LETTERED[word]
    if word in _NUMBERED:
        return f"\x1b[{_NUMBERED[word]}{f';{held + 1}' if held else ''}~"
    if word not in _CHARACTERS and (len(name) != 1 or name.isspace()):
        return None
    character = _CHARACTERS.get(word, name)
    if held & 1:
        character = "\x1b[Z" if word == "tab" else character.upper()
    if held & 4 and len(character) == 1 and (character == " " or "@" <= character <= "z"):
        character = chr(ord(character) & 0x1F)
    return "\x1b" * bool(held & 2) + character

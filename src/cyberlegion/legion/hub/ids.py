"""Ids and thread tokens: 12 characters, about 60 random bits, so hubs can be merged.

The first character is a letter, so that no format or shell takes one for a number or a flag.
"""

import os

_LETTERS = "abcdefghijkmnopqrstuvwxyz"
_ALPHABET = _LETTERS + "23456789"


def mint() -> str:
    number, first = divmod(int.from_bytes(os.urandom(16)), len(_LETTERS))
    token = _LETTERS[first]
    for _ in range(11):
        number, digit = divmod(number, len(_ALPHABET))
        token += _ALPHABET[digit]
    return token

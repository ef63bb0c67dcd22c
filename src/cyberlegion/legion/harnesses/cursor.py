from cyberlegion.legion.harnesses.base import Harness


class Cursor(Harness):
    name = "cursor"


HARNESS = Cursor()

from cyberlegion.legion.harnesses.base import Harness


class Copilot(Harness):
    name = "copilot"


HARNESS = Copilot()

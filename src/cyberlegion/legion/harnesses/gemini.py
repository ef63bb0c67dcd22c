from cyberlegion.legion.harnesses.base import Harness


class Gemini(Harness):
    name = "gemini"


HARNESS = Gemini()

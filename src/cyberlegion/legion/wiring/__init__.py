"""Wiring a harness up: giving it our hooks and skills, and taking them out again."""

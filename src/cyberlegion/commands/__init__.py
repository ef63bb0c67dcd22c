"""Private. What can be asked: one declaration and a short `run` for each command."""

"""Showing a tmux pane to a person who is not on its server.

`hosts` says how each multiplexer starts a program, `viewer` is that program, and `showing` starts it.
"""

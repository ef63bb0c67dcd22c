"""Coding agents as a team: panes, worktrees and mail."""

__version__ = "0.1.0"

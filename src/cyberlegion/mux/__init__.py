"""Private. Panes and worktrees. Nothing here knows who or what runs in them."""

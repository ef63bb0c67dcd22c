"""`cyber-mux worktree`."""

"""The landing queue: work reaches a branch only as a commit that passed its check."""

"""Looking after a hub: checking, backing up, clearing out and merging."""

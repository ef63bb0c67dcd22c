"""Setting a harness up: merging our hooks into its settings, and taking them out again."""

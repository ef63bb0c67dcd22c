"""Agent definitions: Markdown files that say which harness, model and instructions a unit gets."""

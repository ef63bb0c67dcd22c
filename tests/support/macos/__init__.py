"""Stands in for macOS on Linux, so that the product's own code for it runs. See docs/testing.md."""

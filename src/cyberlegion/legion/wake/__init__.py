"""Waking: how a stored message comes to its recipient's attention."""

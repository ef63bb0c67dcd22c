"""Ringing."""

# What every way of waking says. It holds nothing of any sender's.
SENTENCE = "You have cyberlegion mail. Check your inbox."
